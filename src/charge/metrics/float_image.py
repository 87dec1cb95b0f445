"""PSNR and SSIM of unrounded images, with scikit-image's default of the sample covariance."""

import numpy as np
from scipy.ndimage import gaussian_filter

from charge.metrics.image import MAX_PSNR_DB
from charge.metrics.image_kernel import RADIUS_PX, WINDOW_PX


def compare_float_images(truth: np.ndarray, render: np.ndarray) -> dict[str, float | None]:
    """Both are (H, W, 3), from 0 to 1."""
    x, y = truth.astype(float), render.astype(float)
    inner = slice(RADIUS_PX, -RADIUS_PX)
    mean_x, mean_y, squares, product = (
        gaussian_filter(values, 1.5, radius=RADIUS_PX, axes=(0, 1))[inner, inner]
        for values in (x, y, x * x + y * y, x * y)
    )
    of_sample = WINDOW_PX**2 / (WINDOW_PX**2 - 1)
    both, each = mean_x * mean_y, mean_x**2 + mean_y**2
    brightness = (2 * both + 0.01**2) / (each + 0.01**2)
    structure = (2 * of_sample * (product - both) + 0.03**2) / (of_sample * (squares - each) + 0.03**2)
    error = max(np.mean((x - y) ** 2), 10 ** (-MAX_PSNR_DB / 10))
    return {"psnr": float(-10 * np.log10(error)), "ssim": float(np.mean(brightness * structure))}
