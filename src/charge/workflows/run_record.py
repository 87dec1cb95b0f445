"""`RUN/run.json`: what a run folder was started with, so that only the same run continues in it."""

import hashlib
import os
import sys
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from charge.data.files import read_versioned_json, write_json
from charge.data.modalities import require_whole
from charge.data.results import MethodRun
from charge.data.scene import Task
from charge.data.view import View
from charge.errors import OtherSettingsError
from charge.geometry.camera import Camera
from charge.geometry.sampling import farthest_points
from charge.scoring.summary import peak_memory_mb

RECORD_NAME, MODEL_NAME, CHECKPOINT_NAME = "run.json", "model", "checkpoint"
PREDICTIONS_NAME = "predictions"
_FORMAT_VERSION = 1
_SAMPLE_BYTES = 4096
_OUTPUTS = "renders", MODEL_NAME, CHECKPOINT_NAME, PREDICTIONS_NAME, "result.json"
_TOUR_CAMERAS = 25


class StoredCamera(msgspec.Struct):
    K: list[list[float]]
    world_from_camera: list[list[float]]
    width: int
    height: int

    def camera(self) -> Camera:
        return Camera(np.array(self.K), np.array(self.world_from_camera), self.width, self.height)


class RunRecord(msgspec.Struct, kw_only=True):
    format_version: int = _FORMAT_VERSION
    method: MethodRun
    task: str
    frames: list[int]
    downscale: int
    data: str  # the fingerprint
    fps: float
    tour: list[StoredCamera]  # training cameras that span them all, for a video without the scene
    times_s: list[float] = []  # of `frames`; an imported scene's need not be frame / fps

    def identity(self) -> dict[str, Any]:
        """All that decides the renders, under the names that a user knows."""
        method = self.method
        return {
            "method": method.name,
            "--task": self.task,
            "--preset": method.preset,
            "--seed": method.seed,
            "--side-inputs": method.side_inputs,
            "--downscale": self.downscale,
            "--frames": f"{len(self.frames)} frames, {self.frames[0]} to {self.frames[-1]}",
            **{f"--set {key}": value for key, value in method.settings.items() if key != "device"},
            "scene's data": self.data,
        }


def tour_of(views: Sequence[View]) -> list[StoredCamera]:
    rows = farthest_points(np.array([view.camera.position for view in views]), _TOUR_CAMERAS)
    cameras = (views[row].camera for row in rows.tolist())
    return [StoredCamera(c.K.tolist(), c.world_from_camera.tolist(), c.width, c.height) for c in cameras]


def size_mb(paths: Iterable[Path]) -> float | None:
    """Of the files among `paths`, or None if there are none."""
    return round(sum(path.stat().st_size for path in paths if path.is_file()) / 1e6, 3) or None


def read_record(out: Path) -> RunRecord:
    return read_versioned_json(out / RECORD_NAME, RunRecord, _FORMAT_VERSION)


def fingerprint(task: Task, side_inputs: Sequence[str], frames: Container[int] | None = None) -> str:
    """A hash of the cameras, of the method's inputs and of the true images, all checked to be whole.

    It reads a sample of each file, because a task can be 100 GB; a PNG ends with a checksum of its pixels.
    Dates and locations play no part, so a scene may be moved or copied.
    """
    digest = hashlib.sha256(f"{task.scene.fps} {task.train.digest()} {task.test.digest()}".encode())
    for views, modalities in ((task.train, ("rgb", *side_inputs)), (task.test, ("rgb",))):
        used = (view for view in views if frames is None or view.frame in frames)
        for path in (view.path(modality) for view in used for modality in modalities):
            require_whole(path)
            with path.open("rb") as file:
                size = file.seek(0, os.SEEK_END)
                digest.update(size.to_bytes(8))
                for offset in (size // 2, max(size - _SAMPLE_BYTES, 0)):
                    file.seek(offset)
                    digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


def resume_record(out: Path, wanted: RunRecord) -> RunRecord:
    """The folder's earlier record if it is of the same run, or `wanted` for a new folder."""
    path = out / RECORD_NAME
    outputs = [out / name for name in _OUTPUTS if (out / name).exists()]
    if not path.exists():
        if outputs:
            raise OtherSettingsError(f"{outputs[0]} exists, but no run made it. Choose another --out.")
        return wanted
    earlier = read_record(out)
    if not outputs:  # A run that failed before it made anything does not bind the folder.
        return wanted
    before, now = earlier.identity(), wanted.identity()
    for key in before | now:
        if before.get(key) != now.get(key):
            raise OtherSettingsError(
                f"{path} records a run with other settings or data: its {key} was {before.get(key)}, "
                f"and is now {now.get(key)}. Choose another --out, or delete {out} to start again."
            )
    return earlier


def save_record(record: RunRecord, folder: Path) -> None:
    method = record.method
    method.render_s = round(method.render_s, 3)
    method.peak_memory_mb = max(filter(None, (method.peak_memory_mb, peak_memory_mb())), default=None)
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        method.device = torch.cuda.get_device_name()
    write_json(folder / RECORD_NAME, record)
