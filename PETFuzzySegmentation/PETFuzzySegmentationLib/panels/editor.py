"""One step to Segment Editor, and one step back."""

from typing import Any

import qt
import slicer

from ..i18n import tr as _
from ..scene.conversion import Node
from ..scene.session import MODULE_NAME


class EditorVisit:
    def __init__(self) -> None:
        self._backButton: Any = None

    def begin(self, segmentation: Node, segmentId: str, volume: Node) -> None:
        host = slicer.modules.segmenteditor.widgetRepresentation()
        host.self().selectParameterNode()
        editor = host.self().editor
        # The editor would otherwise put its source volume in the background, and take the CT out of the views.
        wasShowing, editor.autoShowSourceVolumeNode = editor.autoShowSourceVolumeNode, False
        editor.setSegmentationNode(segmentation)
        editor.setSourceVolumeNode(volume)
        slicer.util.selectModule("SegmentEditor")
        editor.autoShowSourceVolumeNode = wasShowing
        editor.setCurrentSegmentID(segmentId)
        # ROIs may overlap, so painting one must not erase another.
        editor.mrmlSegmentEditorNode().SetOverwriteMode(slicer.vtkMRMLSegmentEditorNode.OverwriteNone)
        self.end()
        self._backButton = qt.QPushButton(_("Back to PET Fuzzy Segmentation"))
        self._backButton.objectName = "petFuzzyBackButton"
        self._backButton.minimumHeight = 34
        self._backButton.connect("clicked()", lambda: slicer.util.selectModule(MODULE_NAME))
        host.layout().insertWidget(0, self._backButton)

    def end(self) -> None:
        if self._backButton:
            self._backButton.hide()
            self._backButton.deleteLater()
            self._backButton = None
