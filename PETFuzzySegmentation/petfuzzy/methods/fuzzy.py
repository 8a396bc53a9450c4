"""FCM, FCM-S and FCM-SW of Belhassen & Zaidi (2010)."""

from .base import Method

FAMILY = "Fuzzy clustering"
METHODS: tuple[Method, ...] = ()
