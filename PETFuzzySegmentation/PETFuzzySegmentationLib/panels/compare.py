"""Several methods on the selected lesion, side by side."""

import qt

from petfuzzy.comparison import USUAL_METHODS
from petfuzzy.errors import PetFuzzyError

from ..application.feedback import requireMethods
from ..i18n import tr as _
from .method import byFamily
from .panel import Panel, fillTable, plain


class ComparePanel(Panel):
    FORM = "Compare"

    def setup(self) -> None:
        self._comparedOn: tuple[object, str | None] | None = None  # the scan and the lesion
        self._items = {}
        for family, methods in byFamily():
            for method in methods:
                item = self._items[method.name] = qt.QListWidgetItem(f"{method.name} ({family})", self.ui.methodList)
                item.setToolTip(plain(method.summary))
                item.setCheckState(qt.Qt.Checked if method.name in USUAL_METHODS else qt.Qt.Unchecked)
        self.onClick(self.ui.compareButton, self._compare)
        self.on(self.ui.table, "itemSelectionChanged()", self._highlight)
        self.onClick(self.ui.mapBox, self._showMap)
        self.onClick(self.ui.adoptButton, self._adopt)
        self.onClick(self.ui.closeButton, self._close)

    def leave(self) -> None:
        self._close()

    def refresh(self) -> None:
        if self.workspace.comparison and self._comparedOn != (self.workspace.scan, self.workspace.selectedId):
            self._close()
            self.say("")
        self.ui.compareButton.enabled = bool(self.workspace.selected)
        self.ui.results.setVisible(bool(self.workspace.comparison))
        self.ui.mapBox.checked = self.logic.views.has("agreement")

    def _compare(self) -> None:
        self._close()
        row = self.workspace.requireSelected()
        methods = [name for name, item in self._items.items() if item.checkState() == qt.Qt.Checked]
        requireMethods(methods)
        comparison = self.logic.compare(row.segment.id, methods)
        headings, *rows = comparison.shown()
        headings = [heading.replace(" (", "\n(") for heading in headings]
        fillTable(self.ui.table, headings, rows, [lesion.color for lesion in comparison.lesions.values()], maxRows=12)
        self.ui.table.clearSelection()
        self.logic.views.showOutlines("comparison", list(comparison.lesions.values()))
        self.logic.views.jumpTo(comparison.lesions[comparison.reference])
        self.workspace.comparison, self._comparedOn = comparison, (self.session.scan(), row.segment.id)
        overlap = _("Overlap and Dice are with {method}.").format(method=comparison.reference)
        self.say("\n".join([overlap, *(f"{method}: {reason}" for method, reason in comparison.failures.items())]))

    def _highlight(self) -> None:
        lesions = list(self.workspace.comparison.lesions.values()) if self.workspace.comparison else []
        chosen = [lesions[item.row()] for item in self.ui.table.selectedItems()[:1]]
        self.logic.views.showOutlines("highlight", chosen, width=6)

    def _showMap(self) -> None:
        if self.ui.mapBox.checked and self.workspace.comparison:
            votes = self.workspace.comparison.agreement_map
            self.logic.views.showMap("agreement", votes.array, votes.grid, self.workspace.suvWindow)
        else:
            self.workspace.fuse()

    def _adopt(self) -> None:
        comparison, chosen = self.workspace.comparison, self.ui.table.selectedItems()
        if not comparison or not chosen:
            raise PetFuzzyError(_("Select the row of the method to adopt."))
        row = self.workspace.requireSelected()
        if self.workspace.mayDiscardEdits(row):
            self.logic.outliner.replace(row.segment.id, list(comparison.lesions.values())[chosen[0].row()])
            self._close()

    def _close(self) -> None:
        if self.logic.views.has("agreement") and self.workspace.scan:
            self.workspace.fuse()
        self.logic.views.remove("comparison", "highlight", "agreement")
        self.workspace.comparison = None
