"""The part of application.py that runs inside Slicer."""

import sys
import time
from pathlib import Path


def main(folder=None, centres=None):
    return measure(Path(folder), centres) if folder else list(sys.modules)


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def measure(folder, centres):
    import slicer
    from DICOMLib import DICOMUtils

    from PETFuzzySegmentationLib.selftest.user import User

    user = User()
    with user.watching(), DICOMUtils.TemporaryDICOMDatabase(str(folder / "database")), slicer.util.RenderBlocker():
        figures = {"Open the module, s": timed(user.open)}
        user.open("Data")
        user.loadDicom(folder / "ct")
        figures["Slicer's own import and loading of the PET, s"] = timed(user.loadDicom, folder / "pet")
        figures["Read the PET as SUV and check the volume, s"] = timed(user.open)
        figures |= clicks(user, centres) | outputs(user, folder)
        periods = {"Hand edit": hand_edit(user, centres[-1])}
        figures["Save the lesions, s"] = timed(
            slicer.util.saveNode, user.panel.workspace.logic.session.segmentationNode, str(folder / "a.seg.nrrd")
        )
        periods["Hand edit after saving"] = hand_edit(user, centres[-1], offset=-14)
    return figures, periods


def clicks(user, centres):
    import numpy as np
    import slicer

    import petfuzzy

    panel, logic = user.panel, user.panel.workspace.logic
    user.press(panel.lesions.ui.clickButton)
    cold = timed(user.click, np.add(centres[0], 3))
    user.press(panel.lesions.ui.undoButton)
    pet, times = logic.session.scan().pet, []
    for number, point in enumerate(centres, 1):
        contour = timed(lambda: (user.drag(point, point, wait=False), slicer.app.processEvents()))  # noqa: B023
        assert logic.session.segmentationNode.GetSegmentation().GetNumberOfSegments() == number
        times.append((contour, contour + timed(user.wait), timed(petfuzzy.delineate, pet, point)))
    contour, whole, alone = np.transpose(times)
    assert len(user.lesions) == len(centres)
    slider = panel.selected.ui.tightnessSlider
    slider.sliderDown = True
    preview = np.median([timed(slider.setSliderPosition, value) for value in range(1, 6)])
    slider.sliderDown = False
    user.wait()
    return {
        "First click of the session, s": cold,
        "Click to contour and surface, s (median)": np.median(contour),
        "Click to updated table, s (median)": np.median(whole),
        "`petfuzzy.delineate` on the same lesions, s (median)": np.median(alone),
        "Click to contour, less that, s (median)": np.median(contour - alone),
        "Click to contour, less that, s (worst)": np.max(contour - alone),
        "20th click / first click (after a warm-up)": contour[-1] / contour[0],
        "One step of tighter/looser, s": preview,
        "Undo, s": timed(user.press, panel.lesions.ui.undoButton),
    }


def outputs(user, folder):
    logic, ui = user.panel.workspace.logic, user.panel.export.ui
    logic.lesions.forget()
    ui.folderPath.currentPath = str(folder / "out")
    figures = {
        "Measure 20 lesions, s": timed(logic.lesions.measured),
        "Export 20 lesions and read them back, s": timed(user.press, ui.exportButton),
    }
    assert len(list(folder.glob("out/*/*.dcm"))) == 1, ui.message.text
    return figures


def hand_edit(user, centre, offset=14):
    """From Edit by hand, through two dabs of paint, back to the updated table."""
    import slicer

    before, start = user.lesions[-1].volume_ml, time.time()
    user.press(user.panel.selected.ui.editButton)
    slicer.util.getModuleWidget("SegmentEditor").editor.setActiveEffectByName("Paint")
    user.click([centre[0] + offset, centre[1], centre[2]])
    user.click([centre[0], centre[1] + offset, centre[2]])
    user.open()
    assert user.lesions[-1].volume_ml > before
    return start, time.time()
