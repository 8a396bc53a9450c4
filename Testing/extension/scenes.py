"""Real MRML scenes and nodes from the slicer-core wheel, set up as Slicer's loaders leave them."""

import numpy as np
import slicer
import vtk
from scipy.spatial.transform import Rotation
from vtkmodules.util.numpy_support import vtk_to_numpy

from petfuzzy.dicom.scan import read_series
from PETFuzzySegmentationLib.scene.conversion import (
    flipMatrix,
    flipPoints,
    gridOfImage,
    gridOfVolume,
    toVtkMatrix,
    voxels,
)
from PETFuzzySegmentationLib.scene.importing import fileUnderPatient
from PETFuzzySegmentationLib.scene.logic import SceneLogic


def new_scene():
    scene = slicer.vtkMRMLScene()
    scene.SetCacheManager(slicer.vtkCacheManager())
    scene.SetDataIOManager(slicer.vtkDataIOManager())
    scene.GetDataIOManager().SetCacheManager(scene.GetCacheManager())
    slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy(scene)
    slicer.vtkSlicerSegmentationsModuleLogic().SetMRMLScene(scene)  # registers surfaces and the editor's node
    return scene


class Desk:
    """A scene, its logic, and the series that a DICOM database would know."""

    def __init__(self, known=None):
        self.scene = new_scene()
        self.known = {} if known is None else known
        self.logic = SceneLogic(self.scene, lambda uid: self.known.get(uid, []))
        self.session, self.outliner, self.outputs = self.logic.session, self.logic.outliner, self.logic.outputs

    def load(self, folder, modality):
        """With the ITK reader that Slicer's DICOM plugin uses, so with its faults."""
        series = read_series(folder, modality)
        files = [one.path for one in series.slices]
        reader = slicer.vtkITKArchetypeImageSeriesScalarReader()
        reader.SetArchetype(str(files[0]))
        for path in files:
            reader.AddFileName(str(path))
        reader.SetSingleFile(0)
        reader.SetOutputScalarTypeToNative()
        reader.SetDesiredCoordinateOrientationToNative()
        reader.SetUseNativeOriginOn()
        reader.Update()
        image = vtk.vtkImageData()
        image.DeepCopy(reader.GetOutput())
        image.SetOrigin(0, 0, 0)
        image.SetSpacing(1, 1, 1)
        node = self.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", modality)
        node.SetAndObserveImageData(image)
        node.SetRASToIJKMatrix(reader.GetRasToIjkMatrix())
        node.SetAttribute("DICOM.instanceUIDs", " ".join(one.sop_instance_uid for one in series.slices))
        self.known |= {one.sop_instance_uid: files for one in series.slices}
        fileUnderPatient(node, series)
        return node

    def click(self, lps):
        return self.outliner.click(flipPoints(lps))

    def lesions(self):
        return [row.required() for row in self.logic.lesions.rows()]

    def transform(self, matrix):
        node = self.scene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
        node.SetMatrixTransformToParent(toVtkMatrix(flipMatrix(matrix)))
        return node

    def warp(self, grid, displacements):
        """A grid transform whose vectors (LPS mm) lie on `grid`, which is axial."""
        image = vtk.vtkImageData()
        image.SetDimensions(grid.shape[::-1])
        image.SetOrigin(flipPoints(grid.origin))
        image.SetSpacing(grid.spacing[::-1])
        image.AllocateScalars(vtk.VTK_DOUBLE, 3)
        vtk_to_numpy(image.GetPointData().GetScalars())[:] = flipPoints(
            np.broadcast_to(displacements, (*grid.shape, 3))
        ).reshape(-1, 3)
        transform = slicer.vtkOrientedGridTransform()
        transform.SetGridDirectionMatrix(toVtkMatrix(np.diag([-1.0, -1, 1, 1])))
        transform.SetDisplacementGridData(image)
        node = self.scene.AddNewNodeByClass("vtkMRMLGridTransformNode")
        node.SetAndObserveTransformToParent(transform)
        return node

    def add_acquisition_transform(self, node, series):
        """One vector at each corner of each slice, to where its file puts it."""
        grid = gridOfVolume(node)
        errors = [one.position - grid.to_patient((k, 0, 0)) for k, one in enumerate(series.slices)]
        corners = type(grid)((grid.shape[0], 2, 2), grid.origin, grid.steps * np.array([1, *grid.shape[1:]])[:, None])
        transform = self.warp(corners, np.reshape(errors, (-1, 1, 1, 3)))
        node.SetAndObserveTransformNodeID(transform.GetID())
        return transform

    def editor(self, segment_id, node=None):
        """Segment Editor's own logic, on a segment."""
        logic = slicer.vtkSlicerSegmentEditorLogic()
        logic.SetMRMLScene(self.scene)
        logic.SetSegmentEditorNode(self.scene.AddNode(slicer.vtkMRMLSegmentEditorNode()))
        logic.SetSegmentationNode(node or self.session.segmentationNode)
        logic.SetSourceVolumeNode(self.session.scan().shown)
        logic.GetSegmentEditorNode().SetSelectedSegmentID(segment_id)
        logic.GetSegmentEditorNode().SetOverwriteMode(slicer.vtkMRMLSegmentEditorNode.OverwriteNone)
        return logic

    def paint(self, segment_id, shape):
        """Add a shape by hand, as the Paint effect does."""
        editor = self.editor(segment_id)
        editor.ResetModifierLabelmapToDefault()
        modifier = editor.GetModifierLabelmap()
        voxels(modifier)[:] = shape.mask_on(gridOfImage(modifier))
        apply(editor, modifier)

    def reopened(self, path, known=None):
        assert self.scene.WriteToMRB(str(path))
        return opened(path, self.known if known is None else known)


def apply(editor, modifier):
    node = editor.GetSegmentEditorNode()
    editor.ModifySegmentByLabelmap(
        node.GetSegmentationNode(), node.GetSelectedSegmentID(), modifier, editor.ModificationModeAdd, True, False
    )


def opened(path, known):
    desk = Desk(known)
    desk.scene.GetCacheManager().SetRemoteCacheDirectory(str(path.parent / "cache"))
    messages = slicer.vtkMRMLMessageCollection()
    assert desk.scene.ReadFromMRB(str(path), True, messages), messages.GetAllMessagesAsString()
    return desk


def rigid(degrees=(4, -3, 10), shift=(12, -7, 25)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix(), shift
    return matrix


def moved(matrix, point):
    return matrix[:3, :3] @ point + matrix[:3, 3]
