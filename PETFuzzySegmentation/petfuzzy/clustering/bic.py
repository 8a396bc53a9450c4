"""Chooses the number of clusters by the Bayesian information criterion."""

import numpy as np

from .samples import Samples
from .solver import memberships, solve

CANDIDATES = range(2, 8)  # the paper's largest count is 7
_BINS = 256


def clusters_by_bic(voxels: Samples) -> int:
    """The count whose plain FCM partition, read as a mixture of Gaussians, has the lowest BIC."""
    histogram = Samples(voxels.y).grouped(_BINS)
    return min(CANDIDATES, key=lambda clusters: _bic(histogram, clusters))


def _bic(histogram: Samples, clusters: int) -> float:
    assert histogram.count is not None
    solution = solve(histogram, clusters, tolerance=1e-2, max_iterations=100)
    labels = memberships(histogram, solution.v, solution.t).argmax(0)
    y, count = histogram.y.astype(float), histogram.count.astype(float)
    likelihood = np.full_like(y, 1e-300)
    for members in (labels == cluster for cluster in np.unique(labels)):
        mean = np.average(y[members], weights=count[members])
        # No cluster is taken to be narrower than a bin, or one of equal voxels would be infinitely likely.
        variance = np.average((y[members] - mean) ** 2, weights=count[members]) + _BINS**-2 / 12
        share = count[members].sum() / count.sum()
        likelihood += share * np.exp(-((y - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
    return float(-2 * count @ np.log(likelihood) + (3 * clusters - 1) * np.log(count.sum()))
