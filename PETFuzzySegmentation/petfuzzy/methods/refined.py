"""The default method: FCM-SW says which voxels may be lesion, and a fit of the blurred shape places the edge."""

from dataclasses import dataclass

import numpy as np

from ..clustering.cmeans import MAX_CLUSTERS, fcm_sw
from ..steps.edge import Edge, fit_edge
from ..steps.fit import Fit
from ..steps.reference import reference_edge
from ..steps.region import Region
from .base import Method, parameter
from .fuzzy import FAMILY, convergence_doubts, isolated, lesion_membership

TRIM_SHARE = 0.6  # of the way from background to lesion, in log uptake
KNOWN_BLUR_SD = 0.07  # of the blur's logarithm, where a profile or a larger focus gives it
UNRESOLVED = 1.4  # a lesion with a radius under this many widths of the blur cannot show that blur
# How far the true edge may lie from the fitted one: a multiple of the fit's own deviation, and a floor for the model's.
RANGE_SDS, RANGE_FLOOR_MM = 1.5, 0.5
ROUNDING, ROUNDING_FROM_MM, ROUNDING_MAX_MM = 0.4, 20, 14  # mm of smoothing per mm of radius


@dataclass(frozen=True)
class Parameters:
    clusters: int = parameter(4, "Number of clusters with which FCM-SW trims the region", 2, MAX_CLUSTERS)
    fwhm_mm: float = parameter(0.0, "The image's blur in mm; 0 takes it from the profile or the image", 0, 30)


def run(region: Region, given: Parameters) -> Fit:
    # On log uptake, a hot spot does not draw the clusters away from the rest of the tumour.
    log = np.log(np.maximum(isolated(region), max(0.5 * region.background, 0.01 * region.maximum)))
    clustering = fcm_sw(log, region.grid.spacing, given.clusters, diffusion_steps=3, tolerance=1e-2)
    # It only trims: left to grow the region, it runs into warm organs.
    start = region.extent & (lesion_membership(clustering, TRIM_SHARE) >= 0.5)
    edge = _edge(region, start if start.any() else region.extent, given.fwhm_mm)
    findings = {"fwhm_mm": round(edge.fwhm_mm, 2), "background": region.background}
    # A large tumour's faint margins are ragged on PET but not in the patient.
    rounding = min(ROUNDING * (edge.radius_mm - ROUNDING_FROM_MM), ROUNDING_MAX_MM)
    spread = min(edge.slope * float(np.hypot(RANGE_SDS * edge.size_sd_mm, RANGE_FLOOR_MM)), 0.35)
    return Fit(
        region,
        edge.membership,
        findings,
        convergence_doubts(clustering),
        own_grid=edge.grid,
        spread=spread,
        rounding_mm=rounding if rounding >= 2 else 0.0,
    )


def _edge(region: Region, start: np.ndarray, fwhm_mm: float) -> Edge:
    if fwhm_mm or region.guidance.profile:
        return fit_edge(region, start, fwhm_mm or region.fwhm_mm, KNOWN_BLUR_SD)
    edge = fit_edge(region, start, region.fwhm_mm)
    # Motion and a soft edge can make another focus look more blurred than the scanner is, but never less.
    if (
        edge.radius_mm < UNRESOLVED * region.fwhm_mm
        and (other := reference_edge(region))
        and other.fwhm_mm < edge.fwhm_mm
    ):
        return fit_edge(region, start, other.fwhm_mm, float(np.hypot(other.blur_sd, KNOWN_BLUR_SD)))
    return edge


METHOD = Method("fcm-sw-refined", FAMILY, "FCM-SW with an edge fitted between voxels. The default.", run, Parameters)
