"""Runs the pipeline over a table of scans."""
