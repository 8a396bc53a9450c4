"""A method's answer, and the shared way from there to a lesion."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import ndimage

from ..errors import PetFuzzyError
from ..geometry import Grid
from ..lesion import EDGE, Lesion
from ..provenance import Doubt, Provenance
from ..sampling import resample
from .region import Region


@dataclass(frozen=True, eq=False)
class Fit:
    """How much each voxel belongs to the lesion. It can be contoured again and again without being redone.

    A method returns its raw `membership`, from 0 to 1 with the edge at 0.5, or boolean. Keeping the clicked
    component, leaving out neighbours, filling a core and placing the edge between voxels all happen in `lesion`.
    """

    region: Region
    membership: np.ndarray = field(repr=False)  # on `grid`
    findings: Mapping[str, Any] = field(default_factory=dict)  # JSON values, recorded with the lesion
    doubts: tuple[Doubt, ...] = ()
    # A prescribed threshold: whole original voxels, not split from neighbours, and no core unless asked for.
    exact: bool = False
    refinement: tuple[int, ...] = (1, 1, 1)  # how many parts each of the region's voxels is cut into
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def grid(self) -> Grid:
        return self.region.grid.refine(self.refinement)

    def lesion(self, tightness: float = 0.0, core: bool | None = None, **details: Any) -> Lesion:
        """Contour the fit. `tightness` runs from -1 (looser) to 1; `core` says whether a cold core is included."""
        region = self.region
        values = np.where(region.permitted if self.exact else region.allowed, self.membership, 0) - 0.3 * tightness
        labels = ndimage.label(values >= EDGE)[0]
        overlap = np.bincount(labels[region.extent], minlength=2)[1:]
        if not overlap.any():
            raise PetFuzzyError("The method found nothing at the click.")
        mask = labels == overlap.argmax() + 1
        if not self.exact if core is None else core:
            mask = ndimage.binary_fill_holes(mask)
        details |= {"space": region.pet.space, "provenance": self.provenance, "doubts": region.doubts + self.doubts}
        if self.exact:
            return Lesion.from_mask(mask, region.grid, **details)
        values = np.where(mask == (values >= EDGE), values, mask)
        lattice = region.grid.lattice()
        return Lesion.from_field(resample(values, self.grid, lattice, outside=None), lattice, **details)
