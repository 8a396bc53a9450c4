"""What the sections of the panel share."""

from collections.abc import Callable
from typing import Any

import qt
import slicer

from petfuzzy.comparison import Comparison
from petfuzzy.errors import PetFuzzyError

from ..application.feedback import confirm
from ..i18n import tr as _
from ..scene import mip
from ..scene.lesions import Row
from ..scene.logic import SceneLogic
from ..scene.scan import Scan
from .pointer import Pointer

WINDOW_KEY, OPACITY_KEY, FOLDER_KEY = (f"PETFuzzySegmentation/{name}" for name in ("SuvWindow", "Opacity", "Folder"))


class Workspace:
    def __init__(self, logic: SceneLogic, requestRefresh: Callable[..., None]) -> None:
        self.logic = logic
        self.requestRefresh = requestRefresh
        self.pointer = Pointer()
        self.isBusy = False
        self.selectedId: str | None = None
        self.comparison: Comparison | None = None
        # As of the last refresh. `scan` is None while there is no usable PET, and `problem` then says why.
        self.scan: Scan | None = None
        self.problem = ""
        self.rows: list[Row] = []

    @property
    def selected(self) -> Row | None:
        return next((row for row in self.rows if row.segment.id == self.selectedId), None)

    def requireSelected(self) -> Row:
        """As it is now, not as of the last refresh."""
        return self.logic.lesions.row(self.selectedId or "")

    def mayDiscardEdits(self, row: Row) -> bool:
        question = _("{name} was edited by hand. Discard those edits and outline it again?")
        isEdited = row.lesion and row.lesion.provenance.edited
        return not isEdited or confirm(question.format(name=row.segment.name))

    @property
    def suvWindow(self) -> float:
        return slicer.util.settingsValue(WINDOW_KEY, 8.0, converter=float)

    @property
    def opacity(self) -> float:
        return slicer.util.settingsValue(OPACITY_KEY, 0.5, converter=float)

    def fuse(self) -> None:
        self.logic.views.fuse(self.suvWindow, self.opacity)

    def fitViews(self) -> None:
        """To the CT, and then to the selected lesion's slices."""
        with self.logic.views.clippedToBackground():
            slicer.util.resetSliceViews()
        if (row := self.selected) and row.lesion:
            self.logic.views.jumpTo(row.lesion)

    def rotate(self, isOn: bool) -> None:
        if view := slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLViewNode"):
            mip.rotate(view, isOn)

    def read(self) -> None:
        """Bring `scan` and `rows` up to date with the scene."""
        self.scan, self.rows, self.problem = None, [], ""
        try:
            self.scan = self.logic.session.scan() if self.logic.session.petNode else None
            self.rows = self.logic.lesions.measured() if self.scan else []
        except PetFuzzyError as error:
            self.problem = str(error)
        if not self.selected:
            self.selectedId = self.rows[-1].segment.id if self.rows else None


def remember(key: str, value: Any) -> None:
    qt.QSettings().setValue(key, value)
