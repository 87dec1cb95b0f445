"""Pictures for the page, and error maps."""

import math

import cv2
import imagecodecs
import numpy as np
from matplotlib import colormaps

from charge.data.png import encode_png
from charge.report.site.folder import Folder

FULL_SCALE_LEVELS = 64  # the same for every method and view, so that maps can be compared
ERROR_COLOURS = colormaps["inferno"](np.arange(256), bytes=True)[:, :3]
_LOSSLESS_PIXELS = 120_000  # the page enlarges these, and would enlarge JPEG's artefacts too
_JPEG_QUALITY = 90


def write_image(folder: Folder, stem: str, rgb: np.ndarray, lossless: bool = False) -> str:
    if lossless or rgb.shape[0] * rgb.shape[1] <= _LOSSLESS_PIXELS:
        return folder.write(f"{stem}.png", encode_png(rgb))
    return write_jpeg(folder, stem, rgb)


def write_jpeg(folder: Folder, stem: str, rgb: np.ndarray) -> str:
    jpeg = imagecodecs.jpeg8_encode(np.ascontiguousarray(rgb), level=_JPEG_QUALITY, subsampling="444")
    return folder.write(f"{stem}.jpg", bytes(jpeg))


def fit_within(image: np.ndarray, side_px: int) -> np.ndarray:
    """Reduced by the least whole factor that fits, which is OpenCV's fast case."""
    factor = math.ceil(max(image.shape[:2]) / side_px)
    height, width = (max(side // factor, 1) for side in image.shape[:2])
    whole_blocks = image[: height * factor, : width * factor]
    return cv2.resize(whole_blocks, (width, height), interpolation=cv2.INTER_AREA)


def error_levels(truth: np.ndarray, render: np.ndarray, side_px: int) -> np.ndarray:
    """The absolute error's mean over the channels, where 255 is `FULL_SCALE_LEVELS` or more."""
    gain = np.full((1, 3), 255 / FULL_SCALE_LEVELS / 3)
    return cv2.transform(fit_within(cv2.absdiff(truth, render), side_px), gain)


def paint_error(levels: np.ndarray) -> np.ndarray:
    return cv2.applyColorMap(levels, np.ascontiguousarray(ERROR_COLOURS[:, None]))
