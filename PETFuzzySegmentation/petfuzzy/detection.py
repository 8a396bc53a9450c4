"""Proposes every focus of uptake over a threshold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from . import progress
from .delineation import apart_from, delineate
from .errors import NoFocus, PetFuzzyError
from .geometry import Grid, Point, highest_voxel
from .image import PetImage
from .lesion import PALETTE, Lesion
from .provenance import Doubt, Provenance
from .steps.shapes import grown

MAX_FOCI = 300


@dataclass(frozen=True, eq=False)
class _Focus:
    """Connected voxels over the threshold."""

    grid: Grid
    values: np.ndarray  # −∞ at the box's other voxels

    @property
    def mask(self) -> np.ndarray:
        return np.isfinite(self.values)

    @property
    def hottest(self) -> Point:
        x, y, z = self.grid.to_patient(highest_voxel(self.values)).tolist()
        return x, y, z


def find_lesions(pet: PetImage, threshold: float, min_volume_ml: float = 0.3, **settings: Any) -> list[Lesion]:
    """Outline every focus with at least `min_volume_ml` above `threshold` (in the image's unit), hottest first.

    Normal organs are proposed like anything else. `settings` are those of `delineate`.
    """
    pending = _foci(pet.array, pet.array >= threshold, pet.grid, min_volume_ml)
    found: list[Lesion] = []
    while pending:
        if len(found) + len(pending) > MAX_FOCI:
            raise PetFuzzyError(f"There are more than {MAX_FOCI} foci over {threshold:g}. Raise the threshold.")
        progress.report("Finding lesions", len(found) / (len(found) + len(pending)))
        focus = max(pending, key=lambda focus: focus.values.max())
        pending.remove(focus)
        if not (lesion := next((lesion for lesion in found if lesion.contains(focus.hottest)), None)):
            lesion = _outlined(pet, focus, found, settings)
            found.append(replace(lesion, name=f"GTV{len(found) + 1}", color=PALETTE[len(found) % len(PALETTE)]))
        # Touching nodes are one focus. What the contour leaves of it counts if it has a peak, not just a slope.
        rest = focus.mask & ~grown(lesion.mask_on(focus.grid))
        peaks = focus.values == ndimage.maximum_filter(focus.values, 3)
        peaks &= focus.values < focus.values.max()
        pending += _foci(focus.values, ndimage.binary_propagation(rest & peaks, mask=rest), focus.grid, min_volume_ml)
    return found


def _foci(values: np.ndarray, mask: np.ndarray, grid: Grid, min_volume_ml: float) -> list[_Focus]:
    labels, _ = ndimage.label(mask)
    return [
        _Focus(grid.crop(window), np.where(inside, values[window], -np.inf))
        for number, window in enumerate(ndimage.find_objects(labels), 1)
        if (inside := labels[window] == number).sum() * grid.voxel_ml >= min_volume_ml
    ]


def _outlined(pet: PetImage, focus: _Focus, found: list[Lesion], settings: dict[str, Any]) -> Lesion:
    try:
        seeds = [(x, y, z) for other in found if other.provenance.seed for x, y, z in [other.provenance.seed]]
        return apart_from(seeds, delineate(pet, focus.hottest, **settings), pet, **settings)
    except NoFocus:
        doubt = Doubt("threshold-only", "The focus hardly stands out, so its contour is simply the threshold's.")
        return Lesion.from_mask(
            focus.mask, focus.grid, space=pet.space, provenance=Provenance("threshold"), doubts=(doubt,)
        )
