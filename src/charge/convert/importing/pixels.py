"""Bringing a view's image and annotations to its pinhole camera."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from charge.convert.importing.lens import source_indices
from charge.convert.importing.media import read_depth
from charge.convert.importing.plan import Plan, PlannedView, require_same_shape
from charge.data.images import as_rgb, read_mask, read_picture


def converted(plan: Plan, view: PlannedView, pixels: np.ndarray | None) -> Iterator[tuple[str, np.ndarray]]:
    """Each modality's array. `pixels` are given where they come from a video."""
    for name, path in view.source.annotations.items():
        array = read_depth(path, plan.source.depth_unit) if name == "depth" else read_mask(path)
        yield name, _annotation(array, path, view)
    stored = read_picture(view.source.image)[0] if pixels is None else pixels
    if not plan.source.alpha_is_opacity and stored.shape[2:] in ((2,), (4,)):
        stored = stored[..., :-1]
    rgb = as_rgb(stored, view.source.image, plan.background)
    size = view.camera.width, view.camera.height
    if rgb.shape[1::-1] != size and plan.source.lanczos:
        rgb = np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.LANCZOS))
    elif rgb.shape[1::-1] != size:
        rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    yield "rgb", _undistorted(rgb, view, cv2.INTER_CUBIC)


def _annotation(array: np.ndarray, path: Path, view: PlannedView) -> np.ndarray:
    """By the nearest pixel, since a blend of two depths lies on neither surface."""
    require_same_shape(path, (array.shape[1], array.shape[0]), view.source.camera)
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(array.shape, (view.camera.height, view.camera.width), strict=True)
    )
    resized = array[np.ix_(rows, columns)].astype(np.float32)
    return _undistorted(resized, view, cv2.INTER_NEAREST).astype(array.dtype)


def _undistorted(array: np.ndarray, view: PlannedView, interpolation: int) -> np.ndarray:
    if view.undistortion is None:
        return array
    x, y = cv2.split(source_indices(view.undistortion))
    return cv2.remap(array, x, y, interpolation, borderMode=cv2.BORDER_REPLICATE)
