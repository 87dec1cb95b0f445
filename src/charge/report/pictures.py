"""Modalities as colours."""

from collections.abc import Callable

import numpy as np
from PIL import Image

from charge.data.view import View

Tile = tuple[str, np.ndarray]  # a caption, and an 8-bit RGB image
TRAIN_COLOUR, TEST_COLOUR = (51, 139, 240), (245, 140, 30)  # of cameras, wherever they are drawn
_NEAR_TO_FAR = np.array([(253, 231, 160), (240, 130, 70), (170, 50, 120), (60, 30, 120), (15, 15, 50)])
_DEPTH_COLOURS = np.column_stack(
    [np.interp(range(256), np.linspace(0, 255, len(_NEAR_TO_FAR)), channel) for channel in _NEAR_TO_FAR.T]
).astype(np.uint8)


def modality_tiles(view: View) -> list[Tile]:
    return [(caption, paint(view.read(name))) for name, caption, paint in _PAINTERS if view.has(name)]


def _paint_depth(depth_z: np.ndarray) -> np.ndarray:
    """A sensor's holes are painted as the sky is."""
    nearness = 1 / np.where(depth_z > 0, depth_z, np.inf)
    return _DEPTH_COLOURS[_to_bytes(1 - nearness / (nearness.max() or 1))]


def _paint_flow(flow: np.ndarray) -> np.ndarray:
    """Hue is the direction and saturation the speed. Unknown flow is black."""
    known = np.isfinite(flow).all(axis=-1)
    x, y = np.moveaxis(np.nan_to_num(flow), -1, 0)
    speed = np.hypot(x, y)
    hue, saturation = np.arctan2(y, x) / (2 * np.pi) % 1, np.sqrt(speed / (speed.max() or 1))
    hsv = _to_bytes(np.dstack([hue, saturation, known]))
    return np.asarray(Image.frombytes("HSV", speed.shape[::-1], hsv.tobytes()).convert("RGB"))


def _paint_ids(ids: np.ndarray) -> np.ndarray:
    palette = np.random.default_rng(0).integers(50, 256, (int(ids.max()) + 1, 3), np.uint8)
    palette[0] = 0
    return palette[ids]


def _to_bytes(unit: np.ndarray) -> np.ndarray:
    return (255 * unit.clip(0, 1)).round().astype(np.uint8)


_PAINTERS: list[tuple[str, str, Callable[[np.ndarray], np.ndarray]]] = [
    ("rgb", "RGB", np.asarray),
    ("depth", "Depth", _paint_depth),
    ("normals", "Normals", lambda normals: _to_bytes((normals + 1) / 2)),
    ("uv", "UV", lambda uv: _to_bytes(np.dstack([uv % 1, np.zeros(uv.shape[:2])]))),
    ("flow_forward", "Forward flow", _paint_flow),
    ("flow_backward", "Backward flow", _paint_flow),
    ("segmentation", "Segmentation", _paint_ids),
    ("dynamic_mask", "Dynamic mask", lambda mask: _to_bytes(np.dstack([mask] * 3))),
]
