"""Bringing the PET onto a planning CT in another frame of reference. Shown only where that is needed."""

import slicer

from petfuzzy.errors import PetFuzzyError

from ..i18n import tr as _
from ..scene import sources
from ..scene.alignment import Alignment, State
from ..scene.ct import Ct
from .panel import WARNING, Panel, pathIn, show


class RegistrationPanel(Panel):
    FORM = "Registration"

    def setup(self) -> None:
        ui = self.ui
        self._reviewedCt: object = None
        ui.ownCtSelector.setMRMLScene(slicer.mrmlScene)
        self.onChoice(ui.transformSelector, self._useTransform)
        self.onClick(ui.outsideScanBox, lambda: self._alignment().setOutsideScan(ui.outsideScanBox.checked))
        self.onClick(ui.registerButton, self._register)
        self.onClick(ui.loadButton, self._load)
        self.onClick(ui.reviewButton, self._review)
        self.onClick(ui.confirmButton, self._confirm)

    def reset(self) -> None:
        super().reset()
        self._reviewedCt = None
        self.ui.ownCtSelector.setCurrentNode(None)
        self.ui.registrationPath.currentPath = ""

    def refresh(self) -> None:
        ui = self.ui
        try:
            alignment = self.session.alignment() if self.workspace.scan else None
            state = alignment.state if alignment else State.SAME_FRAME
        except PetFuzzyError:  # the export section says why
            alignment = None
        if not alignment or (state is State.SAME_FRAME and not alignment.isOutsideScan):
            self.widget.hide()
            return
        self.widget.show()
        show(ui.status, ("" if alignment.isUsable else WARNING) + alignment.describe())
        ui.outsideScanBox.setVisible(alignment.scan.pet.space.other_patient(alignment.ct.space))
        ui.outsideScanBox.checked = alignment.isOutsideScan
        if (
            not ui.ownCtSelector.currentNode()
            and (own := sources.suggestOwnCt(alignment.scan.node)) is not alignment.ct.node
        ):
            ui.ownCtSelector.setCurrentNode(own)
        ui.transformSelector.setCurrentNode(alignment.scan.placement.parent)
        isReviewed = self._reviewedCt is alignment.ct.node
        ui.confirmButton.enabled = isReviewed and not alignment.isUsable and state is not State.OTHER_PATIENT

    def _alignment(self) -> Alignment:
        if not (alignment := self.session.alignment()):
            raise PetFuzzyError(_("Choose the planning CT first."))
        return alignment

    def _ownCt(self) -> Ct | None:
        node = self.ui.ownCtSelector.currentNode()
        return self._alignment().checkedOwnCt(self.session.ctOf(node)) if node else None

    def _register(self) -> None:
        if not (ownCt := self._ownCt()):
            raise PetFuzzyError(_("Choose the CT that was acquired with the PET."))
        self._alignment().register(ownCt)
        self._review()

    def _load(self) -> None:
        self._alignment().load(pathIn(self.ui.registrationPath, _("Choose a registration file.")), self._ownCt())
        self._review()

    def _useTransform(self, transform: object) -> None:
        self._alignment().useTransform(transform, self._ownCt())
        self._review()

    def _review(self) -> None:
        ownCt = self._ownCt()
        # Two CTs show a misalignment best, but only if the PET lies as its own CT does.
        if ownCt and Alignment(self.session.scan(), ownCt).state is State.SAME_FRAME:
            self.logic.views.blend(ownCt.node)
        else:
            self.workspace.fuse()
        self.workspace.fitViews()
        self._reviewedCt = self.session.ctNode
        self.say(_("Scroll through the tumour's region in all three planes. If the images agree there, confirm."))

    def _confirm(self) -> None:
        self._alignment().confirm()
        self._reviewedCt = None
        self.workspace.fuse()
