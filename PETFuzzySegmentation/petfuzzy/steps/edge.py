"""Places a lesion's edge between voxels, by fitting a blurred shape to the image.

The model is image = outside + contrast × (m + skew × m (1 − m)), where m is the shape under the scanner's blur.
`outside` and `contrast` vary smoothly from place to place. The skew is there because iterative reconstruction gives
a hot edge a shorter foot than shoulder.
"""

from dataclasses import dataclass, field

import numpy as np

from .. import progress
from ..geometry import Grid, sphere_radius_mm
from ..sampling import resample
from .gaussian import FWHM_PER_SIGMA, Blur
from .region import Region
from .surface import Surface

ROUNDS = 8
FIXED_ROUNDS = 2  # blur and skew wait until the shape is near its place
SHAPE_VOXELS = 80_000
IMAGE_VOXELS = 250_000
# Lengths, in widths of the blur.
SMOOTHING = 0.38
INSIDE_REACH = 0.55
OUTSIDE_REACH = 0.8
SMALLEST_RADIUS = 0.65  # below about this, size and uptake cannot be told apart, and the fit keeps to the larger size
SMALLEST_RADIUS_MM = 4.0
UNIFORM_RADII = (1.0, 2.1)
# What is believed before the fit, and how firmly.
BLUR_SD = 0.2  # of its logarithm
BLUR_LIMIT = 1.5
SKEW, SKEW_SD, SKEW_RANGE = -0.32, 0.07, (-0.5, 0.1)
UNEVEN = 0.1  # of the contrast: the texture of a lesion that a smooth level does not follow
DIMMEST = 0.6  # of the typical contrast; a dimmer fringe is surroundings


@dataclass(frozen=True, eq=False)
class Edge:
    grid: Grid
    membership: np.ndarray = field(repr=False)
    slope: float  # of the membership across the edge, per mm
    radius_mm: float  # of a ball of the same volume
    fwhm_mm: float
    blur_sd: float  # of its logarithm, after the fit
    size_sd_mm: float  # of the surface's mean position


def fit_edge(region: Region, start: np.ndarray, fwhm_mm: float, blur_sd: float = BLUR_SD) -> Edge:
    """`start` marks the region's voxels that may be lesion, generously. `fwhm_mm` is the first guess at the blur."""
    model = _Model(region, start, fwhm_mm, blur_sd)
    for done in range(ROUNDS):
        progress.report("Fitting the edge", done / ROUNDS)
        model.improve(free_blur=done >= FIXED_ROUNDS)
    surface = model.surface
    size_sd, blur_sd = np.sqrt(model.covariance.diagonal()[:2]).tolist()
    membership = np.clip(surface.height + 0.5, 0, 1)
    return Edge(
        surface.grid,
        membership,
        float(surface.slope),
        surface.radius_mm,
        fwhm_mm * float(np.exp(model.blur)),
        blur_sd,
        size_sd,
    )


class _Model:
    def __init__(self, region: Region, start: np.ndarray, fwhm_mm: float, blur_sd: float) -> None:
        self.fwhm_mm, self.blur_sd = fwhm_mm, blur_sd
        self.first_sigma = fwhm_mm * np.array(region.blur_axes) / FWHM_PER_SIGMA
        scan, box_mm3 = region.grid, 1000 * region.grid.voxel_ml * region.grid.size
        radius = sphere_radius_mm(np.count_nonzero(start) * scan.voxel_ml)
        fine = scan.respaced(max(min(radius / 8, 0.3 * fwhm_mm), (box_mm3 / SHAPE_VOXELS) ** (1 / 3)))
        self.grid, image, known = scan, region.values / np.float32(region.maximum), region.allowed
        if scan.size > IMAGE_VOXELS:  # a large lesion in fine voxels loses nothing by coarser ones
            self.grid = scan.respaced(np.maximum(scan.spacing, (box_mm3 / IMAGE_VOXELS) ** (1 / 3)))
            binning = 0.4 * self.grid.spacing
            image = Blur.of(scan, binning, self.grid)(image)
            start, known = (resample(mask, scan, self.grid, None) >= 0.5 for mask in (start, known))
            self.first_sigma = np.hypot(self.first_sigma, binning)
            self.fwhm_mm = fwhm_mm = FWHM_PER_SIGMA * float(self.first_sigma.mean())
        self.image, self.known = image, known
        self.start = start
        # Uptake that goes on past a box or a neighbour's border is part of the shape, or the cut would be rounded.
        beyond = ~known & (image > np.quantile(image[start], 0.15))
        inside = np.clip(2 * resample(start | beyond, self.grid, fine, None) - 0.5, 0, 1)
        self.surface = Surface(fine, inside, resample(known, self.grid, fine, None), SMOOTHING * fwhm_mm)
        self.background = max(region.background / region.maximum, 1e-3)
        self.variance = max(region.noise / region.maximum, 1e-4) ** 2 / self.background  # at uptake 1
        self.near_inside = Blur.of(self.grid, INSIDE_REACH * fwhm_mm)
        self.near_outside = Blur.of(self.grid, OUTSIDE_REACH * fwhm_mm)
        self.onto_shape = Blur.of(self.grid, self.first_sigma, fine)
        self.contrast = np.zeros_like(image)
        self.blur = 0.0  # the logarithm of the blur, over the first guess
        height = max(float(image[start].mean()) - self.background, 0)
        self.skew = self.expected_skew = SKEW * height / (height + self.background)
        self.covariance = np.eye(5)

    def improve(self, free_blur: bool) -> None:
        surface, seen = self.surface, self._seen(self.blur)
        plain = seen(surface.inside)
        bend = plain * (1 - plain)
        share = plain + np.float32(self.skew) * bend
        outside = self._fit_levels(plain, share)
        expected = outside + self.contrast * share
        residual = self.image - expected

        # Size, blur and uptake trade against each other, so they take one Gauss–Newton step together.
        band = (plain > 0.01) & self.known
        wider = (self._seen(self.blur + 0.05)(surface.inside) - plain) / 0.05
        contrast = self.contrast[band].astype(float)
        slopes = [contrast * change[band] for change in (seen(surface.growth()), wider, bend, share)]
        columns = np.stack([*slopes, np.ones_like(contrast)])
        variances = self.variance * expected[band].clip(0.3 * self.background) + (UNEVEN * slopes[3]) ** 2 + 1e-6
        change = self._step(columns, residual[band], variances, free_blur)
        self.blur += change[1]
        self.skew = float(np.clip(self.skew + change[2], *SKEW_RANGE))

        # What is left says where the surface should move. A plane edge that is 1 mm off leaves 1 / (2 σ √π).
        residual[band] -= change @ columns
        weights = self.contrast * self.known
        damping = np.float32(self.variance * self.background + 1e-6)
        local = self.onto_shape(residual * weights) / (self.onto_shape(self.contrast * weights) + damping)
        local *= np.float32(2 * np.sqrt(np.pi) * self.first_sigma.mean() * np.exp(self.blur))
        most = min(0.25 * surface.radius_mm, surface.smoothing_mm)
        surface.move(local, float(np.clip(change[0], -most, most)))

    def _seen(self, blur: float) -> Blur:
        """From the shape's voxels to the image's. The shape's own voxels have blurred it a little already."""
        size = self.surface.voxel_mm
        variance = (self.first_sigma * np.exp(blur)) ** 2 - size**2 / 12
        return Blur.of(self.surface.grid, np.sqrt(np.maximum(variance, 0.16 * size**2)), self.grid)

    def _fit_levels(self, plain: np.ndarray, share: np.ndarray) -> np.ndarray:
        """Update the local contrast, and return the local outside level."""
        clear = self.known * np.maximum(1 - 5 * plain, 0)
        outside = self.near_outside.mean(self.image - self.contrast * share, clear, self.background)
        weights = self.known * plain * share
        contrast = self.near_inside(weights * (self.image - outside)) / (
            self.near_inside(weights * share) + np.float32(1e-9)
        )
        typical = np.median(contrast[self.start & (plain >= 0.5 * plain[self.start].max())])
        # In a small lesion a slope of contrast cannot be told from a shift, so there the contrast is uniform.
        freedom = np.interp(self.surface.radius_mm / self.fwhm_mm, UNIFORM_RADII, (0, 1))
        contrast = typical + np.float32(freedom) * (contrast - typical)
        self.contrast = np.maximum(contrast, np.float32(max(DIMMEST * typical, 1e-3)))
        return outside

    def _step(self, columns: np.ndarray, residual: np.ndarray, variances: np.ndarray, free_blur: bool) -> np.ndarray:
        """The likeliest change of size (mm), blur, skew, contrast and outside level."""
        weighted = columns / variances
        normal, pull = weighted @ columns.T, weighted @ residual
        explained = pull @ np.linalg.lstsq(normal, pull)[0]
        misfit = max(float(residual @ (residual / variances) - explained) / len(residual), 1e-6)
        # Voxels within one width of the blur are not independent evidence.
        evidence = min(1000 * self.grid.voxel_ml / self.fwhm_mm**3, 1) / misfit
        radius = max(self.surface.radius_mm, 1.0)
        smallness = (max(SMALLEST_RADIUS * self.fwhm_mm, SMALLEST_RADIUS_MM) / radius) ** 3
        firmness = np.array([(3 * smallness / radius) ** 2, self.blur_sd**-2, SKEW_SD**-2, 0, 0]) + 0.01
        believed = np.array([radius / 3, -self.blur, self.expected_skew - self.skew, 0, 0])
        believed[0] *= 1 - 0.01 / firmness[0]
        self.covariance = np.linalg.inv(evidence * normal + np.diag(firmness))
        change = self.covariance @ (evidence * pull + firmness * believed)
        limit = np.log(BLUR_LIMIT)
        allowed = {1: np.clip(self.blur + change[1], -limit, limit) - self.blur} if free_blur else {1: 0.0, 2: 0.0}
        # The other unknowns follow those that are held.
        held = list(allowed)
        missed = np.array(list(allowed.values())) - change[held]
        return change + self.covariance[:, held] @ np.linalg.solve(self.covariance[np.ix_(held, held)], missed)
