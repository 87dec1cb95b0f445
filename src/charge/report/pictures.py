"""Modalities as colours, and sheets of captioned pictures."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from charge.data.files import write_atomically
from charge.data.images import encode_png
from charge.data.view import View

Tile = tuple[str, np.ndarray]  # a caption, and an 8-bit RGB image
_TILE_WIDTH_PX, _CAPTION_PX, _GAP_PX = 384, 22, 6
_NEAR_TO_FAR = np.array([(253, 231, 160), (240, 130, 70), (170, 50, 120), (60, 30, 120), (15, 15, 50)])


def modality_tiles(view: View) -> list[Tile]:
    return [(caption, paint(getattr(view, name)())) for name, caption, paint in _PAINTERS if view.has(name)]


def write_sheet(path: Path, tiles: Sequence[Tile], columns: int) -> None:
    height, width = tiles[0][1].shape[:2]
    size = _TILE_WIDTH_PX, round(_TILE_WIDTH_PX * height / width)
    step_x, step_y = size[0] + _GAP_PX, size[1] + _CAPTION_PX + _GAP_PX
    rows = -(-len(tiles) // columns)
    sheet = Image.new("RGB", (columns * step_x + _GAP_PX, rows * step_y + _GAP_PX), (24, 24, 28))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for number, (caption, image) in enumerate(tiles):
        x, y = number % columns * step_x + _GAP_PX, number // columns * step_y + _GAP_PX
        draw.text((x, y + 2), caption, font=font, fill=(230, 230, 230))
        sheet.paste(Image.fromarray(image).resize(size, Image.Resampling.HAMMING), (x, y + _CAPTION_PX))
    write_atomically(path, encode_png(np.asarray(sheet)))


def _paint_depth(depth_z: np.ndarray) -> np.ndarray:
    """A sensor's holes are painted as the sky is."""
    nearness = 1 / np.where(depth_z > 0, depth_z, np.inf)
    farness = 1 - nearness / (nearness.max() or 1)
    stops = np.linspace(0, 1, len(_NEAR_TO_FAR))
    return np.stack([np.interp(farness, stops, channel) for channel in _NEAR_TO_FAR.T], axis=-1).astype(
        np.uint8
    )


def _paint_flow(flow: np.ndarray) -> np.ndarray:
    """Hue is the direction and saturation the speed. Unknown flow is black."""
    known = np.isfinite(flow).all(axis=-1)
    x, y = np.moveaxis(np.nan_to_num(flow), -1, 0)
    speed = np.hypot(x, y)
    hsv = _to_bytes(
        np.stack([np.arctan2(y, x) / (2 * np.pi) % 1, np.sqrt(speed / (speed.max() or 1)), known], -1)
    )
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
