"""Checks on a PET's values, whatever file they came from."""

import numpy as np

from .errors import PetFuzzyError


def require_usable(array: np.ndarray, all_frames: np.ndarray | None = None) -> None:
    low, high = array.min(), array.max()  # a NaN spreads to both, and no second array is needed to find it
    if not np.isfinite([low, high] if all_frames is None or len(all_frames) == 1 else np.ptp(all_frames)).all():
        raise PetFuzzyError("The PET has voxels that are not numbers (NaN or infinite).")
    if low == high:
        raise PetFuzzyError(f"The PET is constant: every voxel is {low:g}.")


def suv_doubts(array: np.ndarray) -> tuple[str, ...]:
    """A note if no patient could have these SUVs, as when values were converted twice or not at all."""
    sample = array[:, ::2, ::2]
    if sample.mean() > 100:
        return (f"The mean SUV is {sample.mean():.0f}, which is not plausible. Check the unit, weight and dose.",)
    if sample.max() < 0.05 and len(array) > 1:
        return (f"The highest SUV is {array.max():.2g}, which is not plausible. Check the unit, weight and dose.",)
    return ()
