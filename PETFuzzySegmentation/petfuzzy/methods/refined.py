"""The default method."""

import numpy as np

from ..steps.fit import Fit
from ..steps.region import Region
from .base import Method, NoParameters
from .fuzzy import FAMILY


def run(region: Region, _: NoParameters) -> Fit:
    inside = region.values[region.extent].mean()
    return Fit(region, np.clip((region.values - region.background) / (inside - region.background), 0, 1))


METHOD = Method("fcm-sw-refined", FAMILY, "FCM-SW with an edge fitted between voxels. The default.", run)
