"""Opening the DICOM objects that are not images: structure sets and registrations."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pydicom
from pydicom import Dataset
from pydicom.dataelem import RawDataElement

from .. import limits
from ..dicom.header import parsing
from ..errors import PetFuzzyError

_UNDEFINED_LENGTH = 0xFFFFFFFF


@contextmanager
def tolerating_invalid_values() -> Iterator[None]:
    """Keep pydicom from warning of invalid values: they must be copied as they are, and may identify the patient."""
    with warnings.catch_warnings(action="ignore"), pydicom.config.disable_value_validation():
        yield


@contextmanager
def opened(path: Path, sop_class_uid: str, what: str) -> Iterator[Dataset]:
    """Yield the object in a file. pydicom parses on use, so any failure inside the block is reported as damage."""
    if path.is_dir():
        raise PetFuzzyError(f"{path.name} is a folder. Name the file that holds the {what}.")
    with parsing(path), tolerating_invalid_values():
        limits.require_within(path.stat().st_size, limits.STRUCTURE_SET_BYTES, f"bytes in {path.name}")
        dataset = pydicom.dcmread(path, force=True, stop_before_pixels=True)
        if dataset.get("SOPClassUID") != sop_class_uid:
            raise PetFuzzyError(f"{path.name} is not a DICOM {what}, or is damaged.")
        last = dataset.get_item(max(dataset.keys()))
        if isinstance(last, RawDataElement) and last.length not in (len(last.value or b""), _UNDEFINED_LENGTH):
            raise EOFError
        yield dataset
