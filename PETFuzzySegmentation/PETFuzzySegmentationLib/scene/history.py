"""Undo and redo for one segmentation."""

from collections.abc import Sequence

from .segments import Segment, Segments
from .shapes import isSameLattice, latticeOf

DEPTH = 50


class History:
    """States share the shapes that did not change. Whatever was changed elsewhere, as by hand, is a step too."""

    def __init__(self, segments: Segments) -> None:
        self._segments = segments
        self._states = [segments.read()]
        self._position = 0
        self._lattice = latticeOf(segments.node)

    def commit(self, wanted: Sequence[Segment], amend: bool = False) -> None:
        """Write the segments as a new step or, with `amend`, as a correction of the last one."""
        amend = not self._notice() and amend and self._position > 0
        self._segments.write(wanted)
        if amend:
            self._position -= 1
            del self._states[self._position + 1 :]
        self._notice()

    def canGo(self, steps: int) -> bool:
        """-1 is undo and 1 is redo."""
        self._notice()
        return 0 <= self._position + steps < len(self._states)

    def go(self, steps: int) -> None:
        if self.canGo(steps):
            self._position += steps
            self._segments.write(self._states[self._position])
            self._states[self._position] = self._segments.read()

    def _notice(self) -> bool:
        now, before = self._segments.read(), self._lattice
        self._lattice = latticeOf(self._segments.node)
        if before and self._lattice and not isSameLattice(before, self._lattice):
            self._states, self._position = [now], 0  # hardened: the earlier steps lie in other coordinates
        if now == self._states[self._position]:
            return False
        self._states = [*self._states[: self._position + 1], now][-DEPTH:]
        self._position = len(self._states) - 1
        return True
