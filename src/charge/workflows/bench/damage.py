"""Finding files that were cut short, and moving superseded work out of the way. Nothing is ever deleted."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open

from charge.data.files import LOCK_NAME, read_json
from charge.data.modalities import is_whole
from charge.data.predictions import is_whole_npz
from charge.data.splats import is_whole_ply
from charge.errors import ChargeError
from charge.runtime.progress import notify
from charge.workflows.bench.jobs import Job

_WHOLE_CHECKS = dict.fromkeys((".png", ".npy", ".exr"), is_whole) | {
    ".npz": is_whole_npz,
    ".ply": is_whole_ply,
}


def visible_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.glob("[!.]*")):
        yield from visible_files(path) if path.is_dir() else [path]


def is_cut(path: Path) -> bool:
    """False for a kind of file whose end cannot be told."""
    try:
        if path.suffix == ".json":
            read_json(path, msgspec.Raw)
        elif path.suffix == ".safetensors":
            safe_open(path, "numpy")
    except (ChargeError, SafetensorError):
        return True
    return path.suffix in _WHOLE_CHECKS and not _WHOLE_CHECKS[path.suffix](path)


def require_uncut(files: Iterator[Path]) -> None:
    for path in filter(is_cut, files):
        raise ChargeError(f"{path} is cut short. Run the same command again to make it anew.")


def disown_result(folder: Path) -> None:
    """So that no report, which searches folders for results, takes it for a current one."""
    if (folder / "result.json").exists():
        (folder / "result.json").replace(folder / "result.superseded")


def set_aside(job: Job, why: object) -> None:
    """The record of the settings goes last. If this is interrupted, the next attempt sees the same need."""
    target = job.out / "superseded" / job.place / datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%f")
    notify(f"Moving the earlier work to {target}, to start again. {why}")
    target.mkdir(parents=True)
    disown_result(job.folder)
    for path in sorted(job.folder.iterdir(), key=lambda path: path.suffix == ".json"):
        if path.name != LOCK_NAME:
            path.rename(target / path.name)
