"""The one reader of picture files (PNG, WebP, JPEG)."""

import os
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np

from charge.data.files import open_bounded
from charge.data.limits import MAX_IMAGE_BYTES, check_image_size, damaged, too_large
from charge.data.png import PNG_HEADER_BYTES, decode_png, png_size
from charge.errors import ChargeError

Colour = tuple[int, int, int]  # 8-bit RGB


def read_picture(path: Path) -> tuple[np.ndarray, str | None]:
    """The stored uint8 or uint16 pixels (H, W[, C]), and the format's name if it is a lossy one.

    The content decides the format, whatever the suffix. Palettes and 1-bit images come expanded.
    """
    with open_bounded(path, MAX_IMAGE_BYTES) as file:
        header = file.read(PNG_HEADER_BYTES)
        file.seek(0)
        if (size := png_size(header)) is None:
            return _decode_with_pillow(path, file)
        check_image_size(path, *size)
        data = file.read()
    try:
        return decode_png(data), None
    except ValueError as error:
        raise damaged(path, error) from error


def is_translucent(pixels: np.ndarray) -> bool:
    opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1 - 0.5 / 255
    return pixels.shape[2:] in ((2,), (4,)) and not (pixels[..., -1] >= opaque).all()


def over_background(pixels: np.ndarray, background: Colour) -> np.ndarray:
    """Pixels with straight alpha, as PNG defines it, as uint8 (H, W, 3) over a colour."""
    unit = (
        pixels / np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else pixels.clip(0, 1).astype(float)
    )
    colour, alpha = unit[..., :-1], unit[..., -1:]
    return np.rint(255 * colour * alpha + (1 - alpha) * background).astype(np.uint8)


def without_alpha(pixels: np.ndarray, source: object) -> np.ndarray:
    """(H, W, 1) or (H, W, 3) colour. A translucent image has no colour until it has a background."""
    if is_translucent(pixels):
        raise ChargeError(
            f"{source} is translucent, and no background is stated. "
            "Save it without alpha, over the background that you intend. A render can take --background."
        )
    pixels = np.atleast_3d(pixels)
    return pixels if pixels.shape[2] in (1, 3) else pixels[..., :-1]


def as_rgb(pixels: np.ndarray, source: object, background: Colour | None = None) -> np.ndarray:
    """Grey or opaque pixels as (H, W, 3), with 16 bits rounded to 8. Opaque floats stay floats."""
    if background and is_translucent(pixels):
        return over_background(pixels, background)
    colour = without_alpha(pixels, source)
    if colour.dtype == np.uint16:
        colour = ((colour.astype(np.uint32) + 128) // 257).astype(np.uint8)
    return np.repeat(colour, 3, axis=2) if colour.shape[2] == 1 else np.ascontiguousarray(colour)


def read_rgb(path: Path) -> np.ndarray:
    return as_rgb(read_picture(path)[0], path)


def read_mask_levels(path: Path) -> np.ndarray:
    """A mask's (H, W, 1) or (H, W, 3) values, before any threshold."""
    return without_alpha(read_picture(path)[0], path)


def read_mask(path: Path) -> np.ndarray:
    levels = read_mask_levels(path)
    bright = levels > np.iinfo(levels.dtype).max // 2
    if bright.shape[2] > 1 and (bright != bright[..., :1]).any():
        raise ChargeError(f"{path} is in colour, so its dynamic part is unclear. Save it in black and white.")
    return np.ascontiguousarray(bright[..., 0])


def read_ids(path: Path) -> np.ndarray:
    ids = read_picture(path)[0]
    if ids.ndim != 2:
        raise ChargeError(f"{path} is in colour. Save object ids as a one-channel 16-bit PNG.")
    return ids.astype(np.uint16, copy=False)


def _decode_with_pillow(path: Path, file: BinaryIO) -> tuple[np.ndarray, str | None]:
    from PIL import Image  # Here, to keep it off the start-up of commands that see only PNG.

    try:
        # Our own limit is the stricter, and has the better message.
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            picture = Image.open(file, formats=["JPEG", "WEBP"])
        check_image_size(path, *picture.size)
        pixels = np.array(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
    except Image.UnidentifiedImageError:
        raise damaged(path, "it is not a PNG, WebP or JPEG image") from None
    except Image.DecompressionBombError:
        raise too_large(path, f"over {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels") from None
    except OSError as error:
        raise damaged(path, error) from None
    if picture.format != "WEBP":
        return pixels, "JPEG"
    return pixels, None if _is_lossless_webp(file) else "lossy WebP"


def _is_lossless_webp(file: BinaryIO) -> bool:
    """By the names of its chunks: those four letters also occur by chance among compressed bytes."""
    file.seek(12)
    while len(chunk := file.read(8)) == 8 and chunk[:4] != b"VP8L":
        length = int.from_bytes(chunk[4:], "little")
        file.seek(length + length % 2, os.SEEK_CUR)
    return chunk[:4] == b"VP8L"
