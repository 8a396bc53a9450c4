"""FCM, FCM-S and FCM-SW of Belhassen & Zaidi (2010), with one rule that turns their clusters into a lesion."""

from dataclasses import dataclass

import numpy as np

from ..clustering.cmeans import MAX_CLUSTERS, MAX_ITERATIONS, Clustering, fcm, fcm_s, fcm_sw
from ..clustering.wavelet import B3
from ..provenance import Doubt
from ..steps.convergence import unsettled
from ..steps.fit import Fit
from ..steps.region import Region
from .base import Method, parameter

FAMILY = "Fuzzy clustering"
EDGE_SHARE = 0.42  # a blurred edge is at half height if straight, and a little lower round a convex lesion


@dataclass(frozen=True)
class FcmParameters:
    clusters: int = parameter(0, "Number of clusters; 0 chooses it by BIC", 0, MAX_CLUSTERS)
    rule: str = parameter(
        "levels", "Which clusters are lesion: by their level, or the top one alone", choices=("levels", "top")
    )
    max_iterations: int = parameter(MAX_ITERATIONS, "Iterations after which the solver gives up", 1, 10_000)


@dataclass(frozen=True)
class FcmSParameters(FcmParameters):
    diffusion_steps: int = parameter(10, "Steps of edge-preserving diffusion", 0, 200)


@dataclass(frozen=True)
class FcmSwParameters(FcmSParameters):
    wavelet: str = parameter(B3, "b3, or a PyWavelets name such as db2 or bior2.2")
    scale_mm: float = parameter(0.0, "Scale of the wavelet plane in mm; 0 follows the lesion's size", 0, 200)
    strength: float = parameter(3.0, "Weight λ of the wavelet plane", 0, 100)
    threshold: float = parameter(0.36, "Share τ of the plane's maximum below which it is ignored", 0, 1)


def isolated(region: Region) -> np.ndarray:
    """The region's voxels without the neighbours and the air that would each claim a cluster."""
    values = np.maximum(region.values, np.float32(region.background - 2 * region.noise))
    values[~region.allowed] = region.background
    return values


def lesion_membership(clustering: Clustering, share: float = EDGE_SHARE) -> np.ndarray:
    """Each cluster counts as lesion by its height between the lowest cluster and the lesion's inside.

    The inside is the mean of the clusters over a third of the way up, and a cluster `share` of the way there counts
    half. So the rim's cluster is shared out, and the contour hardly depends on how many clusters there are.
    """
    heights = clustering.centers - clustering.centers[0]
    upper = heights > heights[-1] / 3
    inside = np.average(heights[upper], weights=clustering.membership[upper].sum((1, 2, 3)) + 1e-9)
    weights = np.clip(0.5 + (heights / inside - share) / (2 * share), 0, 1)
    return np.tensordot(weights.astype(np.float32), clustering.membership, 1)


def convergence_doubts(clustering: Clustering) -> tuple[Doubt, ...]:
    return () if clustering.converged else unsettled(clustering.iterations)


def _fit(region: Region, clustering: Clustering, rule: str) -> Fit:
    top = clustering.labels == len(clustering.centers) - 1 if rule == "top" else None
    findings = {"clusters": len(clustering.centers), "centers": clustering.centers.tolist()}
    findings |= {"iterations": clustering.iterations} | (
        {"scale_mm": clustering.scale_mm} if clustering.scale_mm else {}
    )
    return Fit(region, lesion_membership(clustering) if top is None else top, findings, convergence_doubts(clustering))


def _run_fcm(region: Region, given: FcmParameters) -> Fit:
    return _fit(region, fcm(isolated(region), given.clusters or None, max_iterations=given.max_iterations), given.rule)


def _run_fcm_s(region: Region, given: FcmSParameters) -> Fit:
    options = {"diffusion_steps": given.diffusion_steps, "max_iterations": given.max_iterations}
    return _fit(region, fcm_s(isolated(region), region.grid.spacing, given.clusters or None, **options), given.rule)


def _run_fcm_sw(region: Region, given: FcmSwParameters) -> Fit:
    options = {key: value for key, value in vars(given).items() if key not in ("clusters", "rule")}
    return _fit(region, fcm_sw(isolated(region), region.grid.spacing, given.clusters or None, **options), given.rule)


METHODS = (
    Method(
        "fcm-sw",
        FAMILY,
        "Fuzzy C-means with diffusion and a wavelet plane, as published.",
        _run_fcm_sw,
        FcmSwParameters,
    ),
    Method("fcm-s", FAMILY, "Fuzzy C-means with diffusion, which resists noise.", _run_fcm_s, FcmSParameters),
    Method("fcm", FAMILY, "Plain fuzzy C-means on the voxel values.", _run_fcm, FcmParameters),
)
