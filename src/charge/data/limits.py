"""Bounds above any real use. They are checked on a file's header, before its pixels are allocated."""

from pathlib import Path

from charge.errors import ChargeError

MAX_SIDE_PX = 16384
MAX_PIXELS = 1 << 26  # twice 8K video
MAX_IMAGE_BYTES = 32 * MAX_PIXELS + 4096  # four float64 channels and a header
MAX_VIEWS = 1_000_000  # in one transforms file
MAX_JSON_BYTES = 512 << 20  # The release's largest transforms file, indented, is about 20 MiB.
MAX_TEXT_BYTES = 1 << 20  # of TOML, whose parser is a hundred times slower, and of other text
_SHORTEST_VIEW_BYTES = 100


def check_image_size(path: Path, width: int, height: int) -> None:
    if not (0 < width <= MAX_SIDE_PX and 0 < height <= MAX_SIDE_PX and width * height <= MAX_PIXELS):
        raise too_large(path, f"{width}x{height}")


def too_large(path: Path, size: str) -> ChargeError:
    return ChargeError(
        f"{path} declares an image of {size}. The limits are 1 to {MAX_SIDE_PX} pixels a side "
        f"and {MAX_PIXELS:,} in all. Check that it is the right file."
    )


def check_view_count(path: Path) -> None:
    """Count a transforms file's views without parsing it, if it is large enough to hold too many."""
    if not MAX_VIEWS * _SHORTEST_VIEW_BYTES < path.stat().st_size <= MAX_JSON_BYTES:
        return
    with path.open("rb") as file:
        # Each view is one object, and one more holds them all.
        objects = sum(block.count(b"{") for block in iter(lambda: file.read(1 << 20), b""))
    if objects - 1 > MAX_VIEWS:
        raise ChargeError(
            f"{path} lists {objects - 1:,} views, over the limit of {MAX_VIEWS:,}. "
            "Check that it is the right file."
        )


def damaged(path: Path, cause: object) -> ChargeError:
    return ChargeError(f"{path} is cut off or damaged ({cause}). Write, render or download it again.")
