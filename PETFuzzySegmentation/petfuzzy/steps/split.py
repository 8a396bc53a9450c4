"""Tells a lesion from the neighbours that touch it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csgraph

from ..geometry import Point, bounding_window, highest_voxel, sphere_radius_mm
from .basins import FACE_AREA, Basins
from .shapes import grown, hollows
from .view import View

DIP = 0.05  # two peaks are one hill unless their saddle lies this share below the lower one
DIP_NOISE = 1.5  # and this many deviations of the noise
NECK = 1.3  # balls of radius r that touch are joined, once blurred, by a neck narrower than this × √(r × FWHM)
SPECK = 0.5  # a hill whose radius is under this many widths of the blur is no body of its own
VIEW_BLUR_MM = 4.5  # what the view's smoothing and voxels add to the scanner's blur
MINOR = 0.1  # a share of the volume that is not worth a second look


def neighbours(view: View, mask: np.ndarray, level: float, clicks: Sequence[Point], fwhm_mm: float) -> np.ndarray:
    """The parts of a level set that hang on the clicked parts by a narrow neck, with the slopes around them."""
    box = bounding_window(mask, 2)
    hills, inside = _Hills(view.cropped(box), mask[box]), mask[box]
    body = hills.bodies(level, fwhm_mm)[hills.basins.labels]
    own = np.array([body[hills.voxel_near(click)] for click in clicks])
    if np.isin(body[inside], own).mean() < 1 - MINOR:
        # The pieces of a thin rim round one core are one lesion.
        walls = np.unique(body[grown(hollows(inside)) & inside])
        own = np.union1d(own, walls) if np.isin(own, walls).any() else own
    kept = np.isin(body, own)
    result = np.zeros_like(mask)
    result[box] = (inside & ~kept) | (grown(inside & ~kept, 2) & ~grown(kept))
    return result


def claimed(view: View, mask: np.ndarray, kept: Sequence[Point], excluded: Sequence[Point]) -> np.ndarray:
    """The voxels that belong to the `excluded` clicks. The border follows a valley if there is one, or lies halfway."""
    hills = _Hills(view, mask)
    hill = hills.numbers[hills.basins.labels]
    ours = {hill[hills.voxel_near(point)] for point in kept}
    apart = [point for point in excluded if mask[view.voxel_near(point)] and hill[view.voxel_near(point)] not in ours]
    taken = np.zeros_like(mask)
    if apart:
        # Every other hill goes with the click that it reaches over the highest saddle.
        sets, numbers = DisjointSet([*hills.numbers.tolist(), "ours", "theirs"]), hills.numbers.tolist()
        for side, members in (("ours", ours), ("theirs", [hill[view.voxel_near(point)] for point in apart])):
            for member in members:
                sets.merge(side, int(member))
        for a, b, _ in hills.basins.passes:
            if {sets[numbers[a]], sets[numbers[b]]} != {sets["ours"], sets["theirs"]}:
                sets.merge(numbers[a], numbers[b])
        taken = np.array([sets.connected(number, "theirs") for number in numbers])[hills.basins.labels]
        taken |= grown(taken, 2) & ~grown(mask & ~taken)
    if within := [point for point in excluded if point not in apart]:
        taken |= view.grid.distances_to(within) < view.grid.distances_to(kept)
    return taken


@dataclass(frozen=True, eq=False)
class _Hills:
    view: View
    mask: np.ndarray

    @cached_property
    def basins(self) -> Basins:
        return Basins.of(self.view.sharp, self.mask, self.view.grid.spacing)

    def voxel_near(self, point: Point) -> tuple[int, ...]:
        """The nearest voxel of the mask."""
        if self.mask[voxel := self.view.voxel_near(point)]:
            return voxel
        return highest_voxel(np.where(self.mask, -self.view.grid.distances_to(point), -np.inf))

    @cached_property
    def numbers(self) -> np.ndarray:
        """For each basin, and last for the outside, a number shared by those that no real valley divides."""
        parent, peaks = list(range(self.basins.count + 1)), self.basins.peaks.tolist()

        def top(basin: int) -> int:
            while parent[basin] != basin:
                parent[basin] = parent[parent[basin]]
                basin = parent[basin]
            return basin

        for a, b, saddle in self.basins.passes:
            low, high = sorted((top(a), top(b)), key=peaks.__getitem__)
            if peaks[low] - saddle < max(DIP * peaks[low], DIP_NOISE * self.view.sharp_noise * abs(saddle) ** 0.5):
                parent[low] = high
        return np.array([top(basin) for basin in range(len(parent))])

    def bodies(self, level: float, fwhm_mm: float) -> np.ndarray:
        """As `numbers`, but also shared by hills that meet, above `level`, more widely than touching balls would."""
        faces, body = self.basins.faces, self.numbers
        count = len(body)
        basin_ml = np.bincount(self.basins.labels[self.view.sharp >= level], minlength=count) * self.view.grid.voxel_ml
        first, second = faces.first, faces.second
        area = np.where(faces.height >= level, faces.area / FACE_AREA, 1e-6)
        while (apart := body[first] != body[second]).any():
            first, second, area = first[apart], second[apart], area[apart]
            radius = sphere_radius_mm(1) * np.bincount(body, basin_ml, count) ** (1 / 3) + 1e-6
            a, b = body[first], body[second]
            smaller = np.where((radius[a] < radius[b]) | (radius[a] == radius[b]) & (a < b), a, b)
            contact = sparse.csr_array((area, (smaller, a + b - smaller)), (count, count)).tocoo()
            small, large = radius[contact.row], radius[contact.col]
            touching = NECK * np.sqrt(np.hypot(fwhm_mm, VIEW_BLUR_MM) * 2 * small * large / (small + large))
            width = np.sqrt(contact.data / np.pi) / np.minimum(touching, small)
            width[small < SPECK * fwhm_mm] += 1
            # Each joins only its closest partner in a round, so that a speck between two bodies does not bridge them.
            widest = np.zeros(count)
            np.maximum.at(widest, contact.row, width)
            joined = (width >= 1) & (width == widest[contact.row])
            if not joined.any():
                break
            links = sparse.csr_array((width[joined], (contact.row[joined], contact.col[joined])), (count, count))
            body = csgraph.connected_components(links, directed=False)[1][body]
        return body
