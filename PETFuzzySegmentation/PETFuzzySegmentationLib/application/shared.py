"""The one logic of the application's scene, which the panel, the effect and the DICOM plugin share."""

from functools import cache
from typing import TYPE_CHECKING

import slicer

from .database import filesOfSeries

if TYPE_CHECKING:
    from ..scene.logic import SceneLogic


@cache
def sharedLogic() -> "SceneLogic":
    from ..scene.logic import SceneLogic  # brings in SciPy, so not while Slicer starts

    scene = slicer.mrmlScene
    logic = SceneLogic(scene, filesOfSeries)
    scene.AddObserver(scene.StartCloseEvent, lambda *_: logic.forget())
    return logic
