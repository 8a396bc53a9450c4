"""Choosing the PET and the CT, the SUV and its inputs, and the fused view."""

from dataclasses import replace
from typing import Any

import slicer

from petfuzzy.errors import PetFuzzyError

from ..application.sample_data import loadSample
from ..i18n import tr as _
from ..scene import mip, sources
from ..scene.scan import Scan, ScanSettings
from ..scene.views import windowTop
from .panel import WARNING, Panel, fillTable, show
from .workspace import OPACITY_KEY, WINDOW_KEY, remember

_SEXES = (None, "M", "F", "O")
_NUMBERS = {"weight_kg": "weightBox", "height_cm": "heightBox", "dose_mbq": "doseBox", "half_life_s": "halfLifeBox"}


class ImagesPanel(Panel):
    FORM = "Images"

    def setup(self) -> None:
        ui = self.ui
        ui.windowBox.value = self.workspace.suvWindow
        ui.opacitySlider.value = round(100 * self.workspace.opacity)
        self.onChoice(ui.petSelector, self._choosePet)
        self.onChoice(ui.ctSelector, self._chooseCt)
        self.onClick(ui.sampleButton, self._loadSample)
        self.onClick(ui.fuseButton, self._showFused)
        self.onClick(ui.rotateBox, lambda: self.workspace.rotate(ui.rotateBox.checked))
        self.onClick(ui.correctButton, self._correct)
        self.onClick(ui.useFilesBox, lambda: self._change(useFiles=ui.useFilesBox.checked))
        self.onClick(ui.declareBox, lambda: self._change(declaredSuv=ui.declareBox.checked))
        self.on(ui.windowBox, "valueChanged(double)", self._changeDisplay)
        self.on(ui.opacitySlider, "valueChanged(int)", self._changeDisplay)
        self._shownSettings: ScanSettings | None = None

    def reset(self) -> None:
        super().reset()
        self._shownSettings = None

    def leave(self) -> None:
        self.workspace.rotate(False)

    def refresh(self) -> None:
        ui, scan, node = self.ui, self.workspace.scan, self.session.petNode
        ui.petSelector.setCurrentNode(node)
        ui.ctSelector.setCurrentNode(self.session.ctNode)
        ui.sampleButton.setVisible(not node)
        ui.ctSelector.enabled = ui.suvGroup.enabled = bool(node)
        ui.fuseButton.enabled = ui.rotateBox.enabled = bool(scan)
        ui.rotateBox.checked = any(view.GetAnimationMode() for view in _threeDViews())
        show(ui.unitStatus, "\n".join(filter(None, [_patient(scan), self._status(scan)])))
        record = scan.pet.suv if scan else None
        inputs = [(one.name, one.value, one.source) for one in record.inputs] if record else []
        fillTable(ui.suvTable, (_("Input"), _("Value"), _("From")), inputs, maxRows=12)
        show(ui.suvNotes, "\n".join(record.notes) if record else "")
        try:
            settings = ScanSettings.of(node) if node else ScanSettings()
        except PetFuzzyError:  # the status says so
            settings = ScanSettings()
        ui.useFilesBox.setVisible(bool(scan and (scan.differsFromFiles or settings.useFiles)))
        ui.declareBox.setVisible(bool(scan and scan.isOwnVoxels and (settings.declaredSuv or not scan.pet.is_suv)))
        ui.corrections.setVisible(not scan or bool(scan.pet.series) or scan.differsFromFiles)
        ui.useFilesBox.checked, ui.declareBox.checked = settings.useFiles, settings.declaredSuv
        if settings != self._shownSettings:  # otherwise the user may be half-way through a correction
            self._showCorrections(settings)

    def _status(self, scan: Scan | None) -> str:
        if self.workspace.problem:
            return WARNING + self.workspace.problem
        if not scan:
            return _("Load a PET with the DICOM module, or choose one.")
        pet = scan.pet
        if not pet.is_suv:
            text = _("Not in SUV (unit: {unit}). {problem} Lesions can still be outlined. See SUV and display.")
            return WARNING + text.format(unit=pet.unit, problem=pet.suv.problem or "")
        wanted = ("weight", "injected dose")
        facts = [pet.tracer or "", *(one.value for one in pet.suv.inputs if one.name.lower() in wanted)]
        text = ", ".join(filter(None, [_("Values are SUV (body weight)"), *facts])) + "."
        return "\n".join([text, *(WARNING + note for note in pet.suv.notes)])

    def _showCorrections(self, settings: ScanSettings) -> None:
        self._shownSettings, given = settings, settings.overrides
        for key, name in _NUMBERS.items():
            getattr(self.ui, name).value = given.get(key, 0)
        self.ui.sexBox.currentIndex = _SEXES.index(given.get("sex"))
        self.ui.injectionEdit.text = given.get("injection_time", "")
        self.ui.frameBox.value = settings.frame or 0

    def _correct(self) -> None:
        given = {key: getattr(self.ui, name).value for key, name in _NUMBERS.items()}
        given |= {"sex": _SEXES[self.ui.sexBox.currentIndex], "injection_time": self.ui.injectionEdit.text.strip()}
        self._change(
            overrides={key: value for key, value in given.items() if value}, frame=self.ui.frameBox.value or None
        )

    def _change(self, **changes: Any) -> None:
        node = self.session.petNode
        replace(ScanSettings.of(node), **changes).store(node)
        self.session.readAgain()
        self.workspace.fuse()

    def _choosePet(self, node: object) -> None:
        self.session.choosePet(node)
        if node:  # the views must not go on showing another scan beside this one's table
            self.workspace.selectedId = None
            self.workspace.fuse()
            self.workspace.fitViews()

    def _chooseCt(self, node: object) -> None:
        self.session.chooseCt(node)
        if self.workspace.scan and self.logic.views.showsPet():
            self.workspace.fuse()

    def _loadSample(self) -> None:
        self.session.choosePet(loadSample()[0])
        self._showFused()

    def _showFused(self) -> None:
        scan, layouts = self.session.scan(), slicer.app.layoutManager()
        self.workspace.fuse()
        if not any(view.IsViewVisibleInLayout() for view in _threeDViews()):
            layouts.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        self.workspace.fitViews()
        view = layouts.threeDWidget(0).threeDView()
        top = windowTop(scan, self.workspace.suvWindow)
        mip.showMip(scan, top, view.mrmlViewNode(), slicer.modules.volumerendering.logic())
        mip.lookFromFront(scan, view.mrmlViewNode(), view.cameraNode(), view.width / max(view.height, 1))
        self.workspace.rotate(True)

    def _changeDisplay(self) -> None:
        remember(WINDOW_KEY, self.ui.windowBox.value)
        remember(OPACITY_KEY, self.ui.opacitySlider.value / 100)
        self.workspace.fuse()


def _patient(scan: Scan | None) -> str:
    """Series of different patients often have the same name."""
    if not scan or not (identity := sources.identity(scan.node, scan.pet.series)):
        return ""
    text = _("Patient: {identity}.").format(identity=identity)
    if sources.hasOtherPatients(scan.node):
        text += "\n" + WARNING + _("Another patient is loaded too. Check that this is the PET you mean.")
    return text


def _threeDViews() -> list[slicer.vtkMRMLViewNode]:
    return list(slicer.mrmlScene.GetNodesByClass("vtkMRMLViewNode"))
