"""Everything about the selected lesion: its name, its edge, its guidance and editing it by hand."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import qt
import slicer

from petfuzzy.errors import PetFuzzyError

from ..application.feedback import requireMethods
from ..i18n import tr as _
from ..scene.outlining import GUIDANCE, Recipe
from ..scene.segments import OFFERED_NAMES
from .editor import EditorVisit
from .lesions import doubtsOf
from .panel import Panel, figure, show

ROI_TYPES = ("GTV", "CTV", "PTV", "ORGAN", "AVOIDANCE", "EXTERNAL", "CONTROL")
BOX_MARGIN_MM = 8
_MARKS = {"include": ((60, 230, 90), "+"), "exclude": ((90, 160, 255), "−")}


class SelectedPanel(Panel):
    FORM = "Selected"

    def setup(self) -> None:
        ui = self.ui
        self._editor = EditorVisit()
        self._isSameDrag = False
        self._boxFor: tuple[str, Any] | None = None  # the lesion and the corners that the box in the views shows
        self._mapFor: Any = None
        self._shownName: tuple[str, str] | None = None
        ui.nameBox.addItems(list(OFFERED_NAMES))
        ui.nameBox.setCompleter(None)
        self.on(ui.nameBox, "activated(int)", self._rename)
        self.on(ui.nameBox.lineEdit(), "editingFinished()", self._rename)
        self.on(ui.typeBox, "activated(int)", lambda: self.logic.outliner.retype(self._id(), ui.typeBox.currentText))
        self.onClick(ui.deleteButton, lambda: self.logic.outliner.delete(self._id()))
        self.onClick(ui.editButton, self._edit)
        self.on(ui.tightnessSlider, "valueChanged(int)", self._tighten)
        self.on(ui.tightnessSlider, "sliderReleased()", self._endDrag)
        self.onClick(ui.smallerButton, lambda: self._step(-1))
        self.onClick(ui.largerButton, lambda: self._step(1))
        self.onPointer(ui.includeButton, lambda path: self._addPoint("include", path[0]))
        self.onPointer(ui.excludeButton, lambda path: self._addPoint("exclude", path[0]))
        self.onPointer(ui.splitButton, lambda path: self._split(path[0]))
        self.onClick(ui.boxButton, self._toggleBox)
        self.onClick(ui.coreBox, lambda: self._change(lambda recipe: replace(recipe, core=ui.coreBox.checked)))
        self.onClick(ui.membershipBox, self._toggleMembership)
        self.onClick(ui.resetButton, lambda: self._change(_unguided))

    def reset(self) -> None:
        super().reset()
        self.ui.membershipBox.checked = False
        self._boxFor = self._mapFor = self._shownName = None

    def leave(self) -> None:
        if self.ui.membershipBox.checked and self.workspace.scan:
            self.workspace.fuse()
        self.logic.views.remove("box", *_MARKS)
        self.reset()

    def cleanup(self) -> None:
        super().cleanup()
        self._editor.end()

    def refresh(self) -> None:
        ui, row = self.ui, self.workspace.selected
        self._editor.end()
        self.widget.setVisible(row is not None)
        try:
            recipe = self.logic.outliner.recipe(row.segment.id) if row else None
        except PetFuzzyError:
            recipe = None
        self._showGuidance(recipe)
        if row is None:
            return
        if self._shownName != (row.segment.id, row.segment.name):  # otherwise the user may be typing
            self._shownName = row.segment.id, row.segment.name
            ui.nameBox.setEditText(row.segment.name)
        ui.typeBox.clear()
        ui.typeBox.addItems(list(dict.fromkeys([*ROI_TYPES, row.segment.roiType])))
        ui.typeBox.setCurrentText(row.segment.roiType)
        facts = []
        if row.lesion and (span := row.lesion.volume_range_ml):
            facts.append(_("Plausible volume: {low} to {high} ml.").format(low=figure(span[0]), high=figure(span[1])))
        if not isinstance(row.measured, str) and row.measured.sul_peak:
            facts.append(_("SULpeak {value}.").format(value=figure(row.measured.sul_peak)))
        if row.lesion and (voters := row.lesion.provenance.findings.get("voters")):
            facts.append(_("Voters: {methods}.").format(methods=", ".join(voters)))
        show(ui.doubts, "\n".join(filter(None, [" ".join(facts), doubtsOf(row)])))
        ui.rerunBox.setVisible(recipe is not None)
        if recipe:
            fit = self.logic.outliner.keptFit(recipe)  # after reopening a scene, only running it again would tell
            ui.smallerButton.enabled = not fit or fit.region.has_smaller
            ui.largerButton.enabled = not fit or fit.region.has_larger
            ui.coreBox.checked = not (fit and fit.exact) if recipe.core is None else recipe.core
            ui.tightnessSlider.value = round(recipe.tightness * ui.tightnessSlider.maximum)
            # The question about hand edits cannot be asked in the middle of a drag.
            ui.tightnessSlider.tracking = not row.required().provenance.edited

    def _id(self) -> str:
        return self.workspace.requireSelected().segment.id

    def _rename(self) -> None:
        shown, self._shownName = self._shownName, None
        self.ui.nameBox.clearFocus()  # or it would go on taking the shortcuts
        if shown and self.ui.nameBox.currentText != shown[1]:
            self.logic.outliner.rename(shown[0], self.ui.nameBox.currentText)

    def _edit(self) -> None:
        segmentId, shown = self._id(), self.session.scan().shown
        # Slicer gives no progress of its own, and cannot be interrupted.
        self.say(_("Opening Segment Editor. With lesions far apart, this takes some seconds."))
        slicer.app.processEvents(qt.QEventLoop.ExcludeUserInputEvents)
        self.logic.outliner.makeRoomToEdit(self.session.segments().read())
        self._editor.begin(self.session.segmentationNode, segmentId, shown)

    def _change(self, changed: Callable[[Recipe], Recipe], amend: bool = False) -> None:
        row = self.workspace.requireSelected()
        recipe = changed(self.logic.outliner.recipe(row.segment.id))
        if self.workspace.mayDiscardEdits(row):
            requireMethods([recipe.method])
            self.logic.outliner.rerun(row.segment.id, recipe, amend)

    def _tighten(self) -> None:
        slider = self.ui.tightnessSlider
        self._change(lambda recipe: replace(recipe, tightness=slider.value / slider.maximum), self._isSameDrag)
        self._isSameDrag = slider.sliderDown

    def _endDrag(self) -> None:
        self._isSameDrag = False

    def _step(self, direction: int) -> None:
        def stepped(recipe: Recipe) -> Recipe:
            region = self.logic.outliner.fit(recipe).region
            if not (region.has_larger if direction > 0 else region.has_smaller):
                raise PetFuzzyError(_("There is no other plausible region in that direction."))
            return recipe.withSettings(step=recipe.settings.get("step", 0) + direction)

        self._change(stepped)

    def _addPoint(self, kind: str, ras: Sequence[float]) -> None:
        before = self.workspace.requireSelected().segment
        self._change(lambda recipe: recipe.withPoints(kind, self.logic.outliner.pointAt(ras)))
        if self.workspace.requireSelected().segment.shape == before.shape:
            self.say(_("The contour is unchanged by that click."))

    def _split(self, ras: Sequence[float]) -> None:
        if self.workspace.mayDiscardEdits(self.workspace.requireSelected()):
            self.workspace.selectedId = self.logic.outliner.split(self._id(), ras)
        self.workspace.pointer.stop()

    def _toggleBox(self) -> None:
        self.workspace.pointer.stop()  # it would take the clicks that are meant for the handles
        corners = self.workspace.requireSelected().required().grid.corners()
        box = [corners.min(0) - BOX_MARGIN_MM, corners.max(0) + BOX_MARGIN_MM] if self.ui.boxButton.checked else []
        self._change(lambda recipe: recipe.withSettings(box=np.array(box).tolist()))

    def _boxMoved(self) -> None:
        self._boxFor = None
        self._change(lambda recipe: recipe.withSettings(box=self.logic.views.boxCorners().tolist()))

    def _toggleMembership(self) -> None:
        self._mapFor = None
        if not self.ui.membershipBox.checked:
            self.workspace.fuse()

    def _showGuidance(self, recipe: Recipe | None) -> None:
        views, settings = self.logic.views, recipe.settings if recipe else {}
        for kind, (color, label) in _MARKS.items():
            views.showPoints(kind, settings.get(kind, ()), color, label)
        box = settings.get("box")
        self.ui.boxButton.checked = bool(box)
        if not box:
            views.remove("box")
        elif not views.has("box") or self._boxFor != (self.workspace.selectedId, box):
            isNew, node = not views.has("box"), views.showBox(box)
            self._boxFor = str(self.workspace.selectedId), box
            if isNew:
                node.AddObserver(node.PointEndInteractionEvent, lambda *_: self.runLater(self._boxMoved))
        self._showMembership(recipe)

    def _showMembership(self, recipe: Recipe | None) -> None:
        box = self.ui.membershipBox
        if self._mapFor and not self.logic.views.has("membership"):  # another view has replaced it
            box.checked, self._mapFor = False, None
        if box.checked and not recipe:
            box.checked = False
            self.logic.views.remove("membership")
        if box.checked and recipe and (fit := self.logic.outliner.fit(recipe)) is not self._mapFor:
            self._mapFor = fit
            self.logic.views.showMap("membership", fit.membership, fit.grid, self.workspace.suvWindow)


def _unguided(recipe: Recipe) -> Recipe:
    """Strokes stay, since a supervised method cannot run without them."""
    kept = {key: value for key, value in recipe.settings.items() if key not in GUIDANCE - {"inside", "outside"}}
    return Recipe(recipe.seed, recipe.method, kept)
