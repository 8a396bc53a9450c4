"""FCM, FCM-S and FCM-SW (Belhassen & Zaidi 2010) on arrays."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..errors import PetFuzzyError
from .bic import clusters_by_bic
from .diffusion import STEPS, diffuse, neighbourhood_weight
from .samples import Samples
from .solver import memberships, solve
from .wavelet import B3, detail_plane, scale_for, wavelet_weight

LAMBDA, TAU = 3.0, 0.36  # the paper's weight and threshold of the wavelet plane
TOLERANCE = 1e-3
MAX_ITERATIONS = 300
MAX_CLUSTERS = 16


@dataclass(frozen=True, eq=False)
class Clustering:
    centers: np.ndarray  # (clusters,), ascending, in the array's unit
    membership: np.ndarray = field(repr=False)  # (clusters, *array.shape), float32, summing to 1 over the clusters
    iterations: int
    converged: bool  # False if the iterations ran out first
    scale_mm: float | None = None  # of the wavelet plane

    @cached_property
    def labels(self) -> np.ndarray:
        """Each voxel's likeliest cluster, 0 being the lowest."""
        return self.membership.argmax(0).astype(np.uint8)


def fcm(
    array: ArrayLike, clusters: int | None = None, *, tolerance: float = TOLERANCE, max_iterations: int = MAX_ITERATIONS
) -> Clustering:
    """Plain fuzzy C-means on the values of an array of any shape.

    `clusters` is chosen by BIC if None. Iteration stops once no membership changes by `tolerance`.
    """
    x, low, span = _normalised(array)
    return _cluster(Samples(x.ravel()), x.shape, low, span, clusters, tolerance, max_iterations)


def fcm_s(
    array: ArrayLike,
    spacing: ArrayLike,
    clusters: int | None = None,
    *,
    diffusion_steps: int = STEPS,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> Clustering:
    """FCM that also sees the diffused image, and so resists noise. It is `fcm_sw` with `strength` 0."""
    options = {"diffusion_steps": diffusion_steps, "tolerance": tolerance, "max_iterations": max_iterations}
    return fcm_sw(array, spacing, clusters, strength=0, **options)  # type: ignore[arg-type]


def fcm_sw(
    array: ArrayLike,
    spacing: ArrayLike,
    clusters: int | None = None,
    *,
    diffusion_steps: int = STEPS,
    wavelet: str = B3,
    scale_mm: float | None = None,
    strength: float = LAMBDA,
    threshold: float = TAU,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> Clustering:
    """FCM that also sees the diffused image and one à trous wavelet plane, which evens out a lesion's inside.

    `array` is three-dimensional and `spacing` its voxel size in mm, in array order. `scale_mm` picks the wavelet
    plane; if None it follows the lesion size that plain FCM finds. `strength` (the paper's λ) is the plane's weight,
    and it counts only where it is above `threshold` (τ) times its maximum. Scaling the array changes no membership.
    """
    x, low, span = _normalised(array)
    spacing = np.asarray(spacing, float)
    if x.ndim != 3 or spacing.shape != (3,) or not (np.isfinite(spacing) & (spacing > 0)).all():
        raise PetFuzzyError("FCM-SW needs a three-dimensional array and three voxel sizes above zero.")
    filtered = diffuse(x, spacing, diffusion_steps)
    alpha = neighbourhood_weight(filtered, float(x.std()))
    change = filtered - x
    y, r = (x + alpha * change).ravel(), (alpha * (1 - alpha) * change * change).ravel()
    del filtered, alpha, change
    if not strength:
        return _cluster(Samples(y, r), x.shape, low, span, clusters, tolerance, max_iterations)
    scale_mm = scale_mm or scale_for(_lesion_voxels(x) * spacing.prod() / 1000)
    w = detail_plane(x, spacing, scale_mm, wavelet).ravel()
    voxels = Samples(y, r, wavelet_weight(w, strength, threshold), w)
    return _cluster(voxels, x.shape, low, span, clusters, tolerance, max_iterations, scale_mm)


def _normalised(array: ArrayLike) -> tuple[np.ndarray, float, float]:
    """The array mapped onto 0 to 1, with its minimum and range."""
    values = np.asarray(array)
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    if not np.isfinite([low, high]).all():
        raise PetFuzzyError("The image has voxels that are not numbers (NaN or infinite).")
    if low == high:
        raise PetFuzzyError("The image is constant, so there is nothing to cluster.")
    return ((values - low) / (high - low)).astype(np.float32, copy=False), low, high - low


def _lesion_voxels(x: np.ndarray) -> float:
    """The first, rough pass: how many voxels lie over a third of the way up plain FCM's centres."""
    histogram = Samples(x.ravel()).grouped(256)
    v = solve(histogram, 3, 1e-2, 100).v
    return float(np.count_nonzero(x > v[0] + (v[-1] - v[0]) / 3))


def _cluster(
    voxels: Samples,
    shape: tuple[int, ...],
    low: float,
    span: float,
    clusters: int | None,
    tolerance: float,
    max_iterations: int,
    scale_mm: float | None = None,
) -> Clustering:
    clusters = clusters_by_bic(voxels) if clusters is None else clusters
    if clusters not in range(2, MAX_CLUSTERS + 1):
        raise PetFuzzyError(f"The number of clusters must be a whole number from 2 to {MAX_CLUSTERS}.")
    solution = solve(voxels.grouped(), int(clusters), tolerance, max_iterations)
    membership = memberships(voxels, solution.v, solution.t).reshape(-1, *shape)
    return Clustering(
        low + span * solution.v.astype(float), membership, solution.iterations, solution.converged, scale_mm
    )
