"""Clicking lesions, undo and redo, and the table of measurements."""

from collections.abc import Sequence
from typing import Any

import qt

from petfuzzy.measurements import Measurements

from ..application.feedback import requireMethods
from ..i18n import tr as _
from ..scene.lesions import Row, totals
from ..scene.segmentation import isOwn
from .panel import WARNING, Panel, figure, fillTable, plain, show, silenced


class LesionsPanel(Panel):
    FORM = "Lesions"

    def setup(self) -> None:
        ui = self.ui
        self._offeredSplit: tuple[str, Sequence[float]] | None = None
        self.onPointer(ui.clickButton, lambda path: self._click(path[0]))
        self.onClick(ui.undoButton, lambda: self.session.history().go(-1))
        self.onClick(ui.redoButton, lambda: self.session.history().go(1))
        self.onClick(ui.offerButton, self._split)
        self.onChoice(ui.segmentationSelector, self.session.chooseSegmentation)
        self.on(ui.table, "itemSelectionChanged()", self._select)
        self.on(ui.table, "cellClicked(int,int)", self._select)
        # A button's shortcut works only while the button is visible, so none of these reaches Segment Editor.
        for button, keys in ((ui.clickButton, "L"), (ui.undoButton, qt.QKeySequence.Undo), (ui.redoButton, "Ctrl+Y")):
            sequence = qt.QKeySequence(keys)
            button.text = f"{button.text} ({sequence.toString(qt.QKeySequence.NativeText)})"
            button.setShortcut(sequence)
        self._escape = qt.QShortcut(qt.QKeySequence("Esc"), ui.section)
        self.on(self._escape, "activated()", self.workspace.pointer.stop)

    def say(self, text: str) -> None:
        super().say(text)
        self.ui.offerButton.hide()
        self._saidOf: object = None  # the lesions that the message is about, once a refresh has seen them

    def refresh(self) -> None:
        ui, scan, rows, node = self.ui, self.workspace.scan, self.workspace.rows, self.session.segmentationNode
        if self._saidOf not in (None, segments := [row.segment for row in rows]):
            self.say("")
        self._saidOf = segments
        ui.clickButton.enabled = bool(scan)
        ui.undoButton.enabled = bool(node) and self.session.history().canGo(-1)
        ui.redoButton.enabled = bool(node) and self.session.history().canGo(1)
        ui.segmentationSelector.setCurrentNode(node)
        others = ui.segmentationSelector.nodeCount() - isOwn(node, self.session.petNode)
        ui.segmentationBox.setVisible(bool(scan) and others > 0)
        isSuv = bool(scan and scan.pet.is_suv)
        fillTable(ui.table, _headings(isSuv), [_cells(row) for row in rows], [row.segment.color for row in rows])
        with silenced(ui.table):
            for number, row in enumerate(rows):
                ui.table.item(number, ui.table.columnCount - 2).setToolTip(plain(doubtsOf(row)))
                if scan and isSuv and not isinstance(m := row.measured, str):
                    for column, value in enumerate((m.maximum, m.peak, m.mean), 2):
                        others = (f"{kind} {figure(value * factor)}" for kind, factor in scan.pet.suv.factors.items())
                        ui.table.item(number, column).setToolTip(plain("\n".join(others)))
                if row.segment.id == self.workspace.selectedId:
                    ui.table.selectRow(number)
        measured = [row.measured for row in rows if not isinstance(row.measured, str)]
        if scan and not rows:
            show(ui.totals, _("Turn on clicking, then click once on each lesion in any slice view."))
        else:
            show(ui.totals, totalsText(measured, isSuv) if len(measured) > 1 else "")

    def _click(self, ras: Sequence[float]) -> None:
        requireMethods([self.session.method[0]])
        click = self.logic.outliner.click(ras)
        self.workspace.selectedId = click.segmentId
        row = self.workspace.requireSelected()
        if click.isNew:
            self.say(
                _("Added {name}: {volume} ml.").format(name=row.segment.name, volume=figure(row.required().volume_ml))
            )
            return
        self.say(_("That is {name}, which is now selected. Is it a separate lesion?").format(name=row.segment.name))
        self._offeredSplit = click.segmentId, ras
        self.ui.offerButton.setVisible(row.required().provenance.seed is not None)

    def _split(self) -> None:
        if self._offeredSplit and self.workspace.mayDiscardEdits(self.logic.lesions.row(self._offeredSplit[0])):
            self.workspace.selectedId = self.logic.outliner.split(*self._offeredSplit)

    def _select(self) -> None:
        chosen: Any = self.ui.table.selectedItems()
        if chosen:
            row = self.workspace.rows[chosen[0].row()]
            self.workspace.selectedId = row.segment.id
            if row.lesion:
                self.logic.views.jumpTo(row.lesion)


def totalsText(measured: list[Measurements], isSuv: bool) -> str:
    volume, total = totals(measured)
    text = _("Total of {count}: {volume} ml, TLG {total}") if isSuv else _("Total of {count}: {volume} ml")
    return text.format(count=len(measured), volume=figure(volume), total=figure(total))


def doubtsOf(row: Row) -> str:
    if isinstance(row.measured, str):
        return WARNING + row.measured
    return "\n".join(WARNING + doubt.message for doubt in row.required().doubts)


def _headings(isSuv: bool) -> list[str]:
    suv = [_("SUV\nmax"), _("SUV\npeak"), _("SUV\nmean"), _("TLG")]
    values = suv if isSuv else [_("Max"), _("Peak"), _("Mean"), _("Mean\n× ml")]
    return [_("Name"), _("Vol.\n(ml)"), *values, _("Diam.\n(mm)"), WARNING.strip(), _("Method")]


def _cells(row: Row) -> list[str]:
    if isinstance(m := row.measured, str):
        return [row.segment.name, *["–"] * 6, WARNING.strip(), m]
    lesion = row.required()
    method = (
        _("{method}, edited").format(method=lesion.provenance.method)
        if lesion.provenance.edited
        else lesion.provenance.method
    )
    numbers = map(figure, (m.volume_ml, m.maximum, m.peak, m.mean, m.total, m.diameter_mm))
    return [lesion.name, *numbers, WARNING.strip() if lesion.doubts else "", method]
