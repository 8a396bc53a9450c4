"""The whole panel: its sections, kept in step with the scene."""

from contextlib import suppress
from typing import Any

import qt
import slicer
from slicer.util import VTKObservationMixin
from vtkmodules.vtkCommonCore import vtkCommand

from petfuzzy.errors import Cancelled, PetFuzzyError

from ..application.feedback import showingProgress
from ..i18n import tr as _
from ..scene import sources
from ..scene.logic import SceneLogic
from .agreement import AgreementPanel
from .commissioning import CommissioningPanel
from .compare import ComparePanel
from .export import ExportPanel
from .find_all import FindAllPanel
from .images import ImagesPanel
from .lesions import LesionsPanel
from .method import MethodPanel
from .panel import Panel
from .registration import RegistrationPanel
from .selected import SelectedPanel
from .workspace import Workspace

REFRESH_MS = 30  # lets the views draw a new contour first, and joins a burst of events into one refresh

_SEGMENTS = slicer.vtkSegmentation
_NODE_EVENTS = (
    vtkCommand.ModifiedEvent,
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
    _SEGMENTS.SourceRepresentationModified,
    _SEGMENTS.SegmentAdded,
    _SEGMENTS.SegmentRemoved,
    _SEGMENTS.SegmentModified,
    _SEGMENTS.SegmentsOrderModified,
)


class ModulePanel(VTKObservationMixin):
    def __init__(self, logic: SceneLogic, layout: Any) -> None:
        super().__init__()
        self.workspace = workspace = Workspace(logic, self.requestRefresh)
        self._session = logic.session
        self._isEntered = False
        self._pet: Any = None
        self._volumes: list[Any] = []
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self.refresh)
        self.images = ImagesPanel(workspace)
        self.registration = RegistrationPanel(workspace)
        self.lesions = LesionsPanel(workspace)
        self.selected = SelectedPanel(workspace)
        self.export = ExportPanel(workspace)
        self.method = MethodPanel(workspace)
        self.findAll = FindAllPanel(workspace)
        self.compare = ComparePanel(workspace)
        self.agreement = AgreementPanel(workspace)
        self.commissioning = CommissioningPanel(workspace)
        self.sections = [panel for panel in vars(self).values() if isinstance(panel, Panel)]
        for panel in self.sections:
            layout.addWidget(panel.widget)
        layout.addStretch(1)
        notice = qt.QLabel(_("Research software, not a certified medical device. Check every contour."))
        notice.wordWrap = True
        layout.addWidget(notice)

    def enter(self) -> None:
        self._isEntered = True
        self._observe()
        self.requestRefresh()

    def exit(self) -> None:
        self._isEntered = False
        self._timer.stop()
        self.removeObservers()
        self.workspace.pointer.stop()
        for panel in self.sections:
            with suppress(PetFuzzyError):  # the PET may be gone, and then there is no view to restore
                panel.leave()

    def cleanup(self) -> None:
        self.exit()
        self._timer.disconnect("timeout()", self.refresh)
        for panel in self.sections:
            panel.cleanup()

    @property
    def isUpToDate(self) -> bool:
        return not self._timer.active and not self.workspace.isBusy

    def requestRefresh(self, *_: Any) -> None:
        if self._isEntered and not self.workspace.isBusy:
            self._timer.start(REFRESH_MS)

    def refresh(self) -> None:
        scene = slicer.mrmlScene
        # Loading shows a modal dialog, and its nodes get their patient only at the end.
        isChanging = scene.IsBatchProcessing() or qt.QApplication.activeModalWidget()
        if self.workspace.isBusy or isChanging or self.selected.ui.tightnessSlider.sliderDown:
            self._timer.start(5 * REFRESH_MS)
            return
        self.workspace.isBusy = True
        try:
            with showingProgress():
                self._read()
                for panel in self.sections:
                    try:
                        panel.refresh()
                    except PetFuzzyError as error:
                        panel.warn(str(error))
        except Cancelled:  # the next refresh would only start the same work again
            self._session.chooseSegmentation(None) if self.workspace.scan else self._session.choosePet(None)
            self.images.say(_("Cancelled."))
            self._timer.start(REFRESH_MS)
        finally:
            self.workspace.isBusy = False
            self._observe()

    def _read(self) -> None:
        volumes = sources.volumes(slicer.mrmlScene)
        if any(node not in self._volumes for node in volumes):
            self._session.suggest()
        self._volumes = volumes
        if self._session.petNode is not self._pet:
            self._pet = self._session.petNode
            self.workspace.pointer.stop()
            self.workspace.selectedId = None
            self.workspace.logic.views.remove()
            for panel in self.sections:
                panel.reset()
        self.workspace.read()

    def _observe(self) -> None:
        self.removeObservers()
        if not self._isEntered:
            return
        scene, session, scan = slicer.mrmlScene, self._session, self.workspace.scan
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent):
            self.addObserver(scene, event, self.requestRefresh)
        nodes = {session.parameters, session.petNode, session.ctNode, session.segmentationNode, scan and scan.shown}
        for node in nodes - {None}:
            for event in _NODE_EVENTS:
                self.addObserver(node, event, self.requestRefresh)
