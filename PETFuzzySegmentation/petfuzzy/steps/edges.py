"""Where uptake changes fastest, for the methods that follow gradients."""

import numpy as np
from scipy import ndimage

from .. import progress
from .canvas import Canvas


def gradient(array: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """[axis, ...] central differences per mm. Unlike NumPy's, it accepts an image of one slice."""
    weights = np.array([-0.5, 0, 0.5])
    return np.stack([ndimage.correlate1d(array, weights / h, axis, mode="nearest") for axis, h in enumerate(spacing)])


def deblurred(canvas: Canvas, iterations: int) -> np.ndarray:
    """The contrast after Landweber's deconvolution. Blur moves a curved edge's crest inward; this moves it back."""
    import SimpleITK as sitk

    progress.report("Deblurring")
    sigma = canvas.sigma_mm / canvas.grid.spacing
    reach = np.ceil(3 * sigma).astype(int)
    kernel = ndimage.gaussian_filter(np.pad(np.ones((1, 1, 1), np.float32), reach[:, None].repeat(2, 1)), sigma)
    images = (sitk.GetImageFromArray(array) for array in (canvas.contrast, kernel))
    return sitk.GetArrayFromImage(sitk.LandweberDeconvolution(*images, alpha=1.0, numberOfIterations=iterations))


def edge_map(canvas: Canvas, values: np.ndarray) -> np.ndarray:
    """The magnitude of the gradient of `values`, scaled to a mean of 1 on the rim of the lesion's rough extent."""
    steepness = np.linalg.norm(gradient(values, canvas.grid.spacing), axis=0)
    return steepness / steepness[canvas.extent ^ ndimage.binary_erosion(canvas.extent)].mean()
