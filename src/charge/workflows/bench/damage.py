"""Finding files that were cut short."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open

from charge.data.files import read_json, visible_entries
from charge.data.modalities import is_whole
from charge.errors import ChargeError


def visible_files(folder: Path) -> Iterator[Path]:
    for path in visible_entries(folder):
        yield from visible_files(path) if path.is_dir() else [path]


def first_cut(files: Iterable[Path]) -> Path | None:
    return next((path for path in files if not _is_whole(path)), None)


def require_uncut(files: Iterable[Path]) -> None:
    if path := first_cut(files):
        raise ChargeError(f"{path} is cut short. Run the same command again to make it anew.")


def _is_whole(path: Path) -> bool:
    """True for a kind of file whose end cannot be told."""
    from charge.data.predictions import is_whole_npz  # Here, because these two load SciPy.
    from charge.data.splats import is_whole_ply

    try:
        match path.suffix:
            case ".png" | ".npy" | ".exr":
                return is_whole(path)
            case ".npz":
                return is_whole_npz(path)
            case ".ply":
                return is_whole_ply(path)
            case ".json":
                read_json(path, msgspec.Raw)
            case ".safetensors":
                safe_open(path, "numpy")
    except (ChargeError, SafetensorError):
        return False
    return True
