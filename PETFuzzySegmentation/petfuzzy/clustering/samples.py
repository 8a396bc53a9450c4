"""The voxels as the solver sees them, and their grouping into far fewer weighted samples."""

from dataclasses import dataclass

import numpy as np

INTENSITY_BINS = 2048
RESIDUAL_BINS = 24


@dataclass(frozen=True, eq=False)
class Samples:
    """Flat float32 arrays. Sample k is at the squared distance (y − v)² + r + β (w − t)² from the cluster (v, t).

    That is the distance in the paper's Eq. 21, with y = (1 − α) x + α xf and r = α (1 − α) (x − xf)². Plain FCM has
    only y; FCM-S adds r; FCM-SW adds β and w.
    """

    y: np.ndarray
    r: np.ndarray | None = None
    beta: np.ndarray | None = None
    w: np.ndarray | None = None
    count: np.ndarray | None = None  # how many voxels each sample stands for; None is one each

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, part: slice) -> "Samples":
        optional = (None if a is None else a[part] for a in (self.r, self.beta, self.w, self.count))
        return Samples(self.y[part], *optional)

    def grouped(self, bins: int = INTENSITY_BINS) -> "Samples":
        """Merge voxels of nearly equal y and r into their mean. `y` lies between 0 and 1.

        The error is of second order in the bin width. The few voxels with β > 0 stay as they are.
        """
        # Bins narrow towards zero, where nearly all of a PET's voxels are.
        keys = (np.sqrt(np.abs(self.y)) * np.float32(bins - 1)).astype(np.intp)
        if self.r is not None:
            keys //= 4
            keys *= RESIDUAL_BINS
            keys += (np.sqrt(np.sqrt(self.r / (self.r.max() or 1))) * np.float32(RESIDUAL_BINS - 1)).astype(np.intp)
        if self.beta is not None:
            single = np.flatnonzero(self.beta)
            keys[single] = keys.max() + 1 + np.arange(len(single))
        count = np.bincount(keys)
        used = np.flatnonzero(count)

        def mean(values: np.ndarray) -> np.ndarray:
            return (np.bincount(keys, values)[used] / count[used]).astype(np.float32)

        r, beta, w = (None if a is None else mean(a) for a in (self.r, self.beta, self.w))
        return Samples(mean(self.y), r, beta, w, count[used].astype(np.float32))
