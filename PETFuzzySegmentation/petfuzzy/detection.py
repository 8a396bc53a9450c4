"""Proposes every focus of uptake over a threshold."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import ndimage

from . import progress
from .delineation import delineate
from .errors import PetFuzzyError
from .image import PetImage
from .lesion import PALETTE, Lesion

MAX_FOCI = 300


def find_lesions(pet: PetImage, threshold: float, min_volume_ml: float = 0.3, **settings: Any) -> list[Lesion]:
    """Outline every focus with at least `min_volume_ml` above `threshold` (in the image's unit), hottest first.

    Normal organs are proposed like anything else. `settings` are those of `delineate`.
    """
    labels, _ = ndimage.label(pet.array >= threshold)
    seeds = []
    for number, window in enumerate(ndimage.find_objects(labels), 1):
        inside = labels[window] == number
        if inside.sum() * pet.grid.voxel_ml >= min_volume_ml:
            values = np.where(inside, pet.array[window], -np.inf)
            index = np.unravel_index(values.argmax(), values.shape)
            seeds.append((values[index], tuple(pet.grid.crop(window).to_patient(index))))
    if len(seeds) > MAX_FOCI:
        raise PetFuzzyError(f"There are {len(seeds)} foci over {threshold:g}; the limit is {MAX_FOCI}. Raise it.")
    found: list[Lesion] = []
    for _, seed in progress.track(sorted(seeds, reverse=True), "Finding lesions"):
        if not any(lesion.contains(seed) for lesion in found):
            lesion = delineate(pet, seed, name=f"GTV{len(found) + 1}", **settings)
            found.append(replace(lesion, color=PALETTE[len(found) % len(PALETTE)]))
    return found
