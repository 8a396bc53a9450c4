"""Fuzzy C-means and the filters of FCM-SW, on plain arrays."""
