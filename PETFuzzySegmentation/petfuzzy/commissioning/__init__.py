"""Evaluates delineation on a site's own scanner, from scans of the NEMA IQ phantom."""

from .outputs import write_commissioning
from .study import Commissioning, commission

__all__ = ["Commissioning", "commission", "write_commissioning"]
