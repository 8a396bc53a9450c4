"""Fits the constants of the signal-to-background threshold: percent of the maximum = a + b / SBR."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .quality import PhantomScan

SMALLEST_MM = 17  # in smaller spheres the threshold depends more on size than on contrast
CONTRAST_SPAN = 1.5  # scans must differ by this factor in contrast for both constants to be fitted


@dataclass(frozen=True)
class ThresholdPoint:
    """The threshold that gives one sphere its true volume."""

    scan: int  # counted from 0
    diameter_mm: float
    sbr: float  # the sphere's maximum over the background
    percent: float  # of that maximum

    @property
    def is_fitted(self) -> bool:
        return self.diameter_mm >= SMALLEST_MM


@dataclass(frozen=True)
class SbrFit:
    a: float
    b: float
    points: tuple[ThresholdPoint, ...]
    tied: bool  # whether b was held at 100 − a


def fit_sbr(scans: Sequence[PhantomScan]) -> SbrFit:
    points = tuple(point for number, scan in enumerate(scans) for point in _points(number, scan))
    x, y = np.array([(1 / point.sbr, point.percent) for point in points if point.is_fitted]).T
    ratios = [scan.measured_ratio for scan in scans]
    if max(ratios) >= CONTRAST_SPAN * min(ratios):
        b, a = np.polyfit(x, y, 1)
        return SbrFit(float(a), float(b), points, tied=False)
    # At one contrast a free line would follow the spheres' sizes, and go wild at any other. But a scanner that is
    # linear needs a fixed share a of the way from background to maximum, which is the line with b = 100 − a.
    a = float((1 - x) @ (y - 100 * x) / ((1 - x) @ (1 - x)))
    return SbrFit(a, 100 - a, points, tied=True)


def _points(number: int, scan: PhantomScan) -> list[ThresholdPoint]:
    points = []
    for sphere in scan.hot_spheres:
        _, values = sphere.voxels(scan.pet, margin_mm=scan.fwhm_mm / 2 + scan.pet.grid.spacing.max() / 2)
        falling = np.sort(values)[::-1]
        threshold = np.interp(sphere.volume_ml / scan.pet.grid.voxel_ml - 0.5, np.arange(len(falling)), falling)
        top = float(falling[0])
        points.append(ThresholdPoint(number, sphere.diameter_mm, top / scan.background, 100 * float(threshold) / top))
    return points
