"""One-click tumour delineation on PET. Coordinates are LPS, in mm; arrays are [slice, row, column]."""

from importlib import import_module
from typing import Any

from .version import __version__

# Public names load on first use, so that the command line and Slicer start without NumPy, SciPy or pydicom.
_MODULE_OF = {
    "Grid": "geometry",
    "Guidance": "guidance",
    "Image": "image",
    "Lesion": "lesion",
    "METHODS": "methods",
    "PetFuzzyError": "errors",
    "PetImage": "image",
    "ScannerProfile": "profile",
    "SuvOverrides": "dicom.suv",
    "compare_methods": "comparison",
    "delineate": "delineation",
    "delineate_all": "delineation",
    "fcm": "clustering.cmeans",
    "fcm_s": "clustering.cmeans",
    "fcm_sw": "clustering.cmeans",
    "find_lesions": "detection",
    "fit": "delineation",
    "measure": "measurements",
    "Registration": "structures.registration",
    "read_registration": "structures.registration",
    "read_rtstruct": "structures.rtstruct_reader",
    "write_rtstruct": "structures.rtstruct_writer",
    "read_ct": "reading",
    "read_mask": "reading",
    "read_masks": "reading",
    "read_pet": "reading",
    "read_series": "dicom.scan",
    "write_pet": "reading",
    "commission": "commissioning",
    "write_commissioning": "commissioning",
    "write_report": "report",
    "read_cohort": "cohort.table",
    "run_batch": "cohort.batch",
}
__all__ = ["__version__"]
__all__ += list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
