"""Arrays and grids to and from SimpleITK, and so to and from NRRD, NIfTI and MetaImage files."""

import locale
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .errors import PetFuzzyError
from .files import atomic_file
from .geometry import Grid


def itk_name(path: Path) -> str:
    """A path as ITK needs it: in UTF-8, which the C library on Windows has to be told."""
    if sys.platform == "win32":
        locale.setlocale(locale.LC_CTYPE, ".UTF8")
    try:
        return str(path).encode().decode()
    except UnicodeError:  # SimpleITK would end the process
        raise PetFuzzyError(f"The path of {path.name!a} is not valid Unicode. Rename the file or its folder.") from None


def grid_of(image: "sitk.Image | sitk.ImageFileReader") -> Grid:
    steps = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return Grid(image.GetSize()[::-1], np.array(image.GetOrigin()), steps.T[::-1])


def to_sitk(array: np.ndarray, grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(array.view(np.uint8) if array.dtype == bool else array)
    image.SetOrigin(grid.origin.tolist())
    image.SetSpacing(grid.spacing[::-1].tolist())
    image.SetDirection((grid.steps / grid.spacing[:, None])[::-1].T.ravel().tolist())
    return image


def write_volume(path: Path, array: np.ndarray, grid: Grid, header: Mapping[str, str], overwrite: bool) -> None:
    """Write in the format that the name's ending gives. NRRD and MetaImage keep the `header` fields."""
    image = to_sitk(array, grid)
    for key, value in header.items():
        image.SetMetaData(key, value)
    with atomic_file(path, overwrite) as scratch:
        try:
            sitk.WriteImage(image, itk_name(scratch), useCompression=True, compressionLevel=1)
        except RuntimeError as error:
            raise PetFuzzyError(
                f"Cannot write {path.name}. The name must end in .nrrd, .nii, .nii.gz or .mha, and the disk have room."
            ) from error
