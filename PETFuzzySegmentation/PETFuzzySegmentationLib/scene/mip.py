"""The maximum intensity projection in the 3D view."""

import numpy as np

from .conversion import Node, VtkObject
from .scan import Scan

MIP = "PETFuzzy.mip"  # marks our volume renderings


def showMip(scan: Scan, top: float, view: Node, rendering: VtkObject) -> None:
    """Dark on white, from 0 to `top`. `rendering` is the Volume Rendering module's logic."""
    display = rendering.GetFirstVolumeRenderingDisplayNode(scan.shown)
    display = display or rendering.CreateDefaultVolumeRenderingNodes(scan.shown)
    display.SetAttribute(MIP, "1")
    display.SetFollowVolumeDisplayNode(False)
    properties = display.GetVolumePropertyNode().GetVolumeProperty()
    properties.ShadeOff()
    colors, opacity = properties.GetRGBTransferFunction(), properties.GetScalarOpacity()
    for function in (colors, opacity):
        function.RemoveAllPoints()
    # Black that grows opaque, rather than opaque grey, so that the lesions' surfaces show through faint uptake.
    for value, darkness in ((0, 0), (top, 1), (max(2 * top, float(np.max(scan.pet.array))), 1)):
        colors.AddRGBPoint(value, 0, 0, 0)
        opacity.AddPoint(value, darkness)
    display.SetVisibility(True)
    view.SetRaycastTechnique(view.MaximumIntensityProjection)
    view.SetRenderMode(view.Orthographic)
    view.SetBackgroundColor(1, 1, 1)
    view.SetBackgroundColor2(1, 1, 1)
    view.SetBoxVisible(False)
    view.SetAxisLabelsVisible(False)
    view.SetOrientationMarkerType(view.OrientationMarkerTypeHuman)


def lookFromFront(scan: Scan, view: Node, camera: Node, aspect: float) -> None:
    corners = scan.placement.toWorld(scan.pet.grid.corners())
    centre, (width, _, height) = corners.mean(0), np.ptp(corners, axis=0)
    camera.SetFocalPoint(*centre)
    camera.SetPosition(*(centre + np.array([0, 2 * (width + height), 0])))
    camera.SetViewUp(0, 0, 1)
    view.SetFieldOfView(0.52 * max(height, 0.7 * width / aspect))  # Slicer resets the camera's scale to this
    camera.SetParallelScale(view.GetFieldOfView())
    camera.ResetClippingRange()


def rotate(view: Node, isOn: bool) -> None:
    if isOn:
        view.SetAnimationMs(60)
    view.SetAnimationMode(view.Spin if isOn else view.Off)
