"""An export's index: which task it holds, and which test view each of the other code's renders shows."""

import hashlib
from bisect import bisect_left
from pathlib import Path

import msgspec

from charge.data.files import read_versioned_json
from charge.data.images import read_rgb
from charge.data.scene import Task

INDEX_NAME = "charge-export.json"
INDEX_FORMAT_VERSION = 1


class Output(msgspec.Struct):
    """One folder of renders."""

    folder: str  # a glob pattern, below the folder that the other code writes to
    names: dict[str, list[str]]  # by view name, what its render may be called, without the suffix


class ExportIndex(msgspec.Struct, kw_only=True):
    format_version: int = INDEX_FORMAT_VERSION
    format: str
    scene: str
    task: str
    frames: list[int]
    downscale: int
    data: str  # `data_digest` of the task
    points: int
    seed: int
    side_inputs: list[str]
    outputs: list[Output]
    alpha_is_coverage: bool = False  # whether the renders' colour is already over its background


def read_index(export: Path) -> ExportIndex:
    return read_versioned_json(export / INDEX_NAME, ExportIndex, INDEX_FORMAT_VERSION)


def data_digest(task: Task) -> str:
    """Of both sides' cameras, and of one image, since two scenes can share a rig."""
    digest = hashlib.sha256(f"{task.train.digest()} {task.test.digest()}".encode())
    digest.update(read_rgb(task.test[0].path()).tobytes())
    return digest.hexdigest()[:16]


def frame_positions(task: Task, frames: list[int]) -> slice:
    """The `--frames` that spans these frame ids."""
    stored = task.scene.task(task.name).frames
    return slice(bisect_left(stored, frames[0]), bisect_left(stored, frames[-1] + 1))
