"""The one solver of FCM, FCM-S and FCM-SW, with the paper's fuzziness m = 2."""

from dataclasses import dataclass

import numpy as np

from .. import progress
from .samples import Samples

_BLOCK = 16384  # samples at a time, so that the temporaries stay in the cache
_TINY = np.float32(1e-20)  # a voxel may equal a centre


@dataclass(frozen=True, eq=False)
class Solution:
    v: np.ndarray  # intensity centres, ascending
    t: np.ndarray  # wavelet centres
    iterations: int
    converged: bool


def means_start(samples: Samples, clusters: int) -> np.ndarray:
    """The paper's start, as a cluster number for each sample: peel off what lies below the mean, again and again."""
    assert samples.count is not None
    labels = np.zeros(len(samples), np.intp)
    for cluster in range(1, clusters):
        rest = labels == cluster - 1
        if len(values := samples.y[rest]) < 2:
            break
        labels[rest] += values >= np.average(values, weights=samples.count[rest])
    return labels


def memberships(samples: Samples, v: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Eq. 21–23: (clusters, samples) memberships, inversely proportional to the squared distances."""
    result = np.empty((len(v), len(samples)), np.float32)
    for start in range(0, len(samples), _BLOCK):
        part, u = samples[start : start + _BLOCK], result[:, start : start + _BLOCK]
        np.subtract(part.y, v[:, None], out=u)
        u *= u
        u += _TINY if part.r is None else part.r + _TINY
        if part.beta is not None and part.w is not None and part.beta.any():
            u += part.beta * (part.w - t[:, None]) ** 2
        np.divide(1, u, out=u)
        u *= 1 / u.sum(0)
    return result


def solve(samples: Samples, clusters: int, tolerance: float, max_iterations: int) -> Solution:
    """Alternate Eq. 16 and Eq. 21 on grouped samples until no membership changes by more than `tolerance`."""
    assert samples.count is not None
    w = np.zeros_like(samples.y) if samples.w is None else samples.w
    moments = np.column_stack([samples.count, samples.count * samples.y, samples.count * w])
    u = (means_start(samples, clusters) == np.arange(clusters)[:, None]).astype(np.float32)
    # Where the start runs out of voxels, the clusters left over are spread across the intensities.
    centres = np.column_stack([np.linspace(0, 1, clusters + 2)[1:-1], np.zeros(clusters)]).astype(np.float32)
    converged, iteration = False, 0
    while not converged and iteration < max_iterations:
        progress.report("Clustering")
        sums = (u * u) @ moments
        np.divide(sums[:, 1:], sums[:, :1], out=centres, where=sums[:, :1] > 1e-12)
        previous, u = u, memberships(samples, centres[:, 0], centres[:, 1])
        previous -= u
        converged, iteration = bool(np.abs(previous).max() < tolerance), iteration + 1
    v, t = centres[np.argsort(centres[:, 0])].T
    return Solution(v, t, iteration, converged)
