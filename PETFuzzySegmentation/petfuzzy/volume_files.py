"""Reads NIfTI, NRRD and MetaImage files, and refuses those that are not whole."""

import math
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from . import limits, nifti
from .errors import PetFuzzyError
from .geometry import Grid
from .volumes import grid_of

_READERS = {".nrrd": "NrrdImageIO", ".nhdr": "NrrdImageIO", ".mha": "MetaImageIO", ".mhd": "MetaImageIO"}


@dataclass(frozen=True, eq=False)
class Volume:
    array: np.ndarray  # [slice, row, column], and then [layer] if there are several
    grid: Grid
    fields: dict[str, str]


def read_volume(path: Path, dtype: type | None = None) -> Volume:
    """Only the layers of a Slicer segmentation may give a voxel several values."""
    if not path.is_file() or not (nifti.is_nifti(path) or path.suffix.lower() in _READERS):
        raise PetFuzzyError(f"{path.name} is not a NIfTI (.nii, .nii.gz), NRRD or MetaImage file.")
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(_READERS.get(path.suffix.lower(), "NiftiImageIO"))
    try:
        reader.ReadImageInformation()
        fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.isascii()}
        grid = _checked_grid(reader, path, layered="Segment0_ID" in fields)
        if nifti.is_nifti(path):
            array, fields = nifti.read_voxels(path, grid.shape)
        else:
            _check_compressed_data(path)
            if dtype is np.float32:
                reader.SetOutputPixelType(sitk.sitkFloat32)
            array = sitk.GetArrayFromImage(reader.Execute())
    except (RuntimeError, OSError, zlib.error) as error:
        raise PetFuzzyError(f"{path.name} is damaged or cut short, or cannot be opened.") from error
    with np.errstate(over="ignore"):
        return Volume(array.astype(dtype or array.dtype, copy=False), grid, fields)


def _checked_grid(reader: sitk.ImageFileReader, path: Path, layered: bool) -> Grid:
    size, components = reader.GetSize(), reader.GetNumberOfComponents()
    limits.require_within(math.prod(size) * components, limits.VOXELS, f"voxels in {path.name}")
    if len(size) != 3:
        raise PetFuzzyError(f"{path.name} has {len(size)} dimensions, but a three-dimensional image is needed.")
    if (components > 1 and not layered) or "complex" in sitk.GetPixelIDValueAsString(reader.GetPixelID()):
        raise PetFuzzyError(f"{path.name} has several values in each voxel (colour, vectors or frames), not one.")
    return grid_of(reader)


def _check_compressed_data(path: Path) -> None:
    """ITK stops before the checksum of a NRRD, and goes on after a MetaImage has failed to decompress."""
    with path.open("rb") as stream:
        lines = []
        for line in iter(stream.readline, b""):
            lines.append(b"".join(line.lower().split()))
            if not lines[-1] or lines[-1].startswith(b"elementdatafile"):
                break
        if {b"encoding:gzip", b"encoding:gz", b"compresseddata=true"}.isdisjoint(lines):
            return
        inflater = zlib.decompressobj(32 + zlib.MAX_WBITS)  # gzip or zlib
        detached = lines[-1] not in (b"", b"elementdatafile=local") or any(b"datafile:" in each for each in lines)
        while not detached and not inflater.eof:
            block = stream.read(1 << 14)
            if not block:
                raise zlib.error("The stream has no end.")
            inflater.decompress(block)
