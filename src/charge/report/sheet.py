"""Captioned pictures in a grid: a contact sheet, or the frames of a video."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from charge.data.files import write_atomically
from charge.data.png import encode_png
from charge.report.pictures import Tile

_TILE_WIDTH_PX, _CAPTION_PX, _GAP_PX = 384, 28, 4
_BACKGROUND, _INK = (16, 18, 24), (235, 237, 242)
_FONT_PATH = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")  # Pillow's own has only ASCII


class Sheet:
    def __init__(self, captions: Sequence[str], tile_size: tuple[int, int], columns: int) -> None:
        self._tile_size = tile_size
        step_x, step_y = tile_size[0] + _GAP_PX, tile_size[1] + _CAPTION_PX
        self.size = columns * step_x - _GAP_PX, math.ceil(len(captions) / columns) * step_y
        self._corners = [(i % columns * step_x, i // columns * step_y) for i in range(len(captions))]
        self._blank = Image.new("RGB", self.size, _BACKGROUND)
        font = ImageFont.truetype(_FONT_PATH, 16)
        for corner, caption in zip(self._corners, captions, strict=True):
            strip = Image.new("RGB", (tile_size[0], _CAPTION_PX), _BACKGROUND)  # which cuts a long one short
            ImageDraw.Draw(strip).text((8, 5), " ".join(caption.split()), font=font, fill=_INK)
            self._blank.paste(strip, corner)

    def filled(self, images: Iterable[np.ndarray | None]) -> np.ndarray:
        """With one image under each caption. None leaves its place empty."""
        pixels, (width, height) = np.array(self._blank), self._tile_size
        for (x, y), image in zip(self._corners, images, strict=True):
            if image is not None:
                kernel = cv2.INTER_NEAREST if image.shape[1] < width else cv2.INTER_AREA
                tile = cv2.resize(image, self._tile_size, interpolation=kernel)
                pixels[y + _CAPTION_PX : y + _CAPTION_PX + height, x : x + width] = tile
        return pixels


def write_sheet(path: Path, tiles: Sequence[Tile], columns: int) -> None:
    captions, images = zip(*tiles, strict=True)
    height, width = images[0].shape[:2]
    sheet = Sheet(captions, (_TILE_WIDTH_PX, max(round(_TILE_WIDTH_PX * height / width), 1)), columns)
    write_atomically(path, encode_png(sheet.filled(images)))
