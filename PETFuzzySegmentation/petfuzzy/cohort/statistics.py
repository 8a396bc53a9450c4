"""Agreement over a cohort: the survey's regression and Bland–Altman analysis."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class PairedStatistics:
    """Measured against reference values. What too few or constant values leave undefined is None."""

    count: int
    slope: float | None
    intercept: float | None
    r_squared: float | None
    bias: float  # the mean of measured minus reference
    lower_limit: float | None  # of agreement: the bias ∓ 1.96 standard deviations
    upper_limit: float | None


def paired_statistics(measured: ArrayLike, reference: ArrayLike) -> PairedStatistics:
    y, x = np.asarray(measured, float), np.asarray(reference, float)
    slope = intercept = r_squared = lower = upper = None
    bias = float(np.mean(y - x))
    if len(x) > 1:
        spread = 1.96 * float(np.std(y - x, ddof=1))
        lower, upper = bias - spread, bias + spread
    if len(x) > 2 and np.ptp(x) > 1e-6 * np.abs(x).max() and np.ptp(y):
        slope, intercept = (float(value) for value in np.polyfit(x, y, 1))
        r_squared = float(np.corrcoef(x, y)[0, 1] ** 2)
    return PairedStatistics(len(x), slope, intercept, r_squared, bias, lower, upper)
