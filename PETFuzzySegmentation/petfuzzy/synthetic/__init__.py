"""A made-up PET/CT study in DICOM, for the demo, for Slicer's sample data and for tests."""

from .study import KnownLesion, Study, write_study
from .writer import write_series

__all__ = ["KnownLesion", "Study", "write_series", "write_study"]
