"""The part of the scan around one click, with what every method wants to know about it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..geometry import Grid, Index, Window
from ..guidance import Guidance
from ..image import PetImage
from ..provenance import Doubt


@dataclass(frozen=True, eq=False)
class Region:
    """A box of the scan that holds the lesion and a margin of its surroundings. Arrays cover that box."""

    pet: PetImage
    guidance: Guidance
    window: Window
    seed: tuple[float, ...]  # the click, LPS mm
    extent: np.ndarray = field(repr=False)  # bool: a rough outline of the lesion's uptake
    foreign: np.ndarray = field(repr=False)  # bool: what belongs to neighbouring uptake, not to lesion or background
    background: float  # uptake around the lesion
    noise: float  # standard deviation of the background
    fwhm_mm: float  # the image's blur
    doubts: tuple[Doubt, ...] = ()
    has_larger: bool = False  # whether `Guidance.step` has somewhere to go
    has_smaller: bool = False

    @cached_property
    def grid(self) -> Grid:
        return self.pet.grid.crop(self.window)

    @cached_property
    def values(self) -> np.ndarray:
        """The original voxels, float32 and finite. Do not write to it."""
        return np.ascontiguousarray(self.pet.array[self.window], np.float32)

    @cached_property
    def hottest(self) -> Index:
        """The lesion's hottest voxel, which unlike the click does not depend on the user's hand."""
        flat = np.where(self.extent, self.values, -np.inf).argmax()
        return tuple(int(i) for i in np.unravel_index(flat, self.extent.shape))

    @property
    def maximum(self) -> float:
        return float(self.values[self.hottest])

    @cached_property
    def permitted(self) -> np.ndarray:
        """The voxels that the user's box and shapes to avoid leave open."""
        return permitted_voxels(self.grid, self.guidance)

    @cached_property
    def allowed(self) -> np.ndarray:
        """The voxels that are lesion or background: those to take statistics from."""
        return self.permitted & ~self.foreign

    def widened(self, margin_mm: float) -> "Region":
        """The same region in a larger box, as far as the scan reaches."""
        window = self.pet.grid.window_around(self.grid.corners(), margin_mm)
        pads = [(old.start - new.start, new.stop - old.stop) for old, new in zip(self.window, window, strict=True)]
        return replace(self, window=window, extent=np.pad(self.extent, pads), foreign=np.pad(self.foreign, pads))


def permitted_voxels(grid: Grid, guidance: Guidance) -> np.ndarray:
    """The voxels of `grid` whose centres lie in the user's box and in no shape to avoid."""
    permitted = np.ones(grid.shape, bool)
    if guidance.box:
        indices = np.ogrid[tuple(slice(n) for n in grid.shape)]
        for axis, (low, high) in enumerate(np.sort(guidance.box, axis=0).T):
            along = sum(i * step for i, step in zip(indices, grid.steps[:, axis], strict=True) if step)
            permitted &= (along >= low - grid.origin[axis]) & (along <= high - grid.origin[axis])
    for shape in guidance.avoid:
        permitted &= ~shape.mask_on(grid)
    return permitted
