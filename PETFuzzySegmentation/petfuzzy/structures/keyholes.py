"""Tells holes from outlines, and joins each hole to its outline by a channel of no width."""

from collections.abc import Sequence

import numpy as np

from .polygons import area, edges, without_repeats


def arrange(rings: Sequence[np.ndarray], keyholes: bool) -> list[np.ndarray]:
    """Rings that cross nowhere, with outlines anticlockwise and holes clockwise, joined if `keyholes`.

    Rings are taken from right to left, and each looks to the right from its rightmost point. The first edge that it
    sees tells whether it lies in a solid, and a channel that ends on that edge can cross no other.
    """
    done: list[np.ndarray] = []
    for ring in sorted(rings, key=lambda ring: -ring[:, 0].max()):
        wall = _wall_to_the_right(ring[ring[:, 0].argmax()], done)
        if (area(ring) > 0) != (wall is None):
            ring = ring[::-1]
        if wall is None or not keyholes:
            done.append(ring)
            continue
        owner, edge, mouth = wall
        hole = np.roll(ring, -ring[:, 0].argmax(), 0)
        before, after = np.split(done[owner], [edge + 1])
        done[owner] = without_repeats(np.vstack([before, mouth, hole, hole[0], mouth, after]))
    return done


def _wall_to_the_right(point: np.ndarray, rings: list[np.ndarray]) -> tuple[int, int, np.ndarray] | None:
    """The ring, the edge and the place where a ray from `point` leaves the solid; None if it is not in one."""
    if not rings:
        return None
    a, b = edges(rings)
    y = point[1] + 1e-7  # just past the vertices, which often lie level with one another
    level = np.flatnonzero((a[:, 1] < y) != (b[:, 1] < y))
    a, b = a[level], b[level]
    x = a[:, 0] + (y - a[:, 1]) * (b[:, 0] - a[:, 0]) / (b[:, 1] - a[:, 1])
    if not (x > point[0]).any():
        return None
    nearest = np.where(x > point[0], x, np.inf).argmin()
    if b[nearest, 1] < y:  # the solid lies to the left of every edge, so a falling edge enters it
        return None
    starts = np.cumsum([0, *map(len, rings)])
    owner = int(np.searchsorted(starts, level[nearest], "right")) - 1
    mouth = np.array([np.interp(point[1], *np.array([a[nearest], b[nearest]]).T[::-1]), point[1]])
    return owner, int(level[nearest] - starts[owner]), mouth
