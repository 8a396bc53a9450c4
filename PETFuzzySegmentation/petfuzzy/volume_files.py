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
        present = math.inf if nifti.is_nifti(path) else _data_bytes(path)
        reader.ReadImageInformation()
        fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.isascii()}
        grid = _checked_grid(reader, path, layered="Segment0_ID" in fields)
        if nifti.is_nifti(path):
            array, fields = nifti.read_voxels(path, grid.shape)
        else:
            width = sitk.Image([1, 1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
            if present < grid.size * reader.GetNumberOfComponents() * width:
                raise EOFError
            if dtype is np.float32:
                reader.SetOutputPixelType(sitk.sitkFloat32)
            array = sitk.GetArrayFromImage(reader.Execute())
    except (RuntimeError, OSError, EOFError, zlib.error) as error:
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


def _data_bytes(path: Path) -> float:
    """How much data follows a NRRD or MetaImage header, once inflated; infinite if it is in another file.

    ITK stops before the checksum of a NRRD, and goes on after a MetaImage has failed to inflate.
    """
    with path.open("rb") as stream:
        lines = []
        while line := stream.readline(1 << 20):
            lines.append(b"".join(line.lower().split()))
            if lines[-1].startswith((b"elementdatafile=", b"datafile:")) and not lines[-1].endswith(b"=local"):
                return math.inf
            if lines[-1] == (b"" if lines[0].startswith(b"nrrd") else b"elementdatafile=local"):
                break
        else:
            raise EOFError
        if {b"encoding:gzip", b"encoding:gz", b"compresseddata=true"}.isdisjoint(lines):
            is_binary = b"encoding:raw" in lines or b"binarydata=true" in lines
            return path.stat().st_size - stream.tell() if is_binary else math.inf
        size, inflater = 0, zlib.decompressobj(32 + zlib.MAX_WBITS)  # gzip or zlib
        while not inflater.eof:
            block = stream.read(1 << 14)
            if not block:
                raise EOFError
            size += len(inflater.decompress(block))
            limits.require_within(size / 8, limits.VOXELS, f"voxels in {path.name}")
        return size
