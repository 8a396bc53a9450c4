"""Finds the region of a click."""

import numpy as np
from scipy import ndimage

from ..errors import PetFuzzyError
from ..geometry import Point, bounding_window
from ..guidance import Guidance
from ..image import PetImage
from .region import Region, permitted_voxels


def find_region(pet: PetImage, seed: Point, guidance: Guidance) -> Region:
    if pet.grid.voxel_at(seed) is None:
        raise PetFuzzyError("The click lies outside the image.")
    window = pet.grid.window_around(seed, 100)
    grid = pet.grid.crop(window)
    smooth = ndimage.gaussian_filter(pet.array[window].astype(np.float32), 2 / grid.spacing)
    near = grid.window_around(seed, 5)
    peak = smooth[near].max()
    background = float(np.median(smooth[smooth > 0.02 * peak])) if peak > 0 else 0.0
    labels = ndimage.label((smooth > background + 0.4 * (peak - background)) & permitted_voxels(grid, guidance))[0]
    label = labels[near].ravel()[smooth[near].argmax()]
    if not label or peak <= 1.2 * background:
        raise PetFuzzyError("There is no focal uptake at the click.")
    box = bounding_window(labels == label, np.ceil(12 / grid.spacing))
    extent, foreign = labels[box] == label, (labels[box] != label) & (labels[box] > 0)
    window = tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(window, box, strict=True))
    return Region(pet, guidance, window, seed, extent, foreign, background, 0.15 * background, 7.0)
