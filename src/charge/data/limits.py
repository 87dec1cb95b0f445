"""Bounds above any real use. They are checked on a file's header, before its pixels are allocated."""

from pathlib import Path

from charge.errors import ChargeError

MAX_SIDE_PX = 16384
MAX_PIXELS = 1 << 26  # twice 8K video
MAX_IMAGE_BYTES = 32 * MAX_PIXELS + 4096  # four float64 channels and a header
MAX_VIEWS = 1_000_000  # in one transforms file


def check_image_size(path: Path, width: int, height: int) -> None:
    if not (0 < width <= MAX_SIDE_PX and 0 < height <= MAX_SIDE_PX and width * height <= MAX_PIXELS):
        raise ChargeError(
            f"{path} declares an image of {width}x{height}. The limits are 1 to {MAX_SIDE_PX} pixels a side "
            f"and {MAX_PIXELS:,} in all. Check that it is the right file."
        )


def damaged(path: Path, cause: object) -> ChargeError:
    return ChargeError(f"{path} is cut off or damaged ({cause}). Write, render or download it again.")
