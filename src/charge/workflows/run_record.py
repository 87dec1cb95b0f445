"""`RUN/run.json`: what a run folder was started with, so that only the same run continues in it."""

import hashlib
import os
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
import numpy as np

from charge.data.files import read_versioned_json
from charge.data.modalities import require_whole
from charge.data.results import MethodRun
from charge.data.scene import Task
from charge.data.view import Views
from charge.errors import ChargeError
from charge.geometry.camera import Camera
from charge.geometry.sampling import farthest_points
from charge.methods.settings import MACHINE_SETTINGS

RECORD_NAME, MODEL_NAME = "run.json", "model"
_FORMAT_VERSION = 1
_SAMPLE_BYTES = 4096
_TOUR_CAMERAS = 25

_Row3 = tuple[float, float, float]
_Row4 = tuple[float, float, float, float]
_Positive = Annotated[int, msgspec.Meta(ge=1)]


class StoredCamera(msgspec.Struct):
    K: tuple[_Row3, _Row3, _Row3]
    world_from_camera: tuple[_Row4, _Row4, _Row4, _Row4]
    width: _Positive
    height: _Positive

    def camera(self) -> Camera:
        return Camera(np.array(self.K), np.array(self.world_from_camera), self.width, self.height)


class RunRecord(msgspec.Struct, kw_only=True):
    format_version: int = _FORMAT_VERSION
    method: MethodRun
    task: str
    frames: list[int]
    downscale: _Positive
    data: str  # the fingerprint
    fps: float
    tour: list[StoredCamera] = []  # training cameras that span them all, for a video without the scene
    times_s: list[float] = []  # of `frames`; an imported scene's need not be frame / fps

    def __post_init__(self) -> None:
        if not self.frames or self.fps <= 0 or len(self.times_s) not in (0, len(self.frames)):
            raise ValueError("Expected some frames, a time for each, and a positive fps")

    @classmethod
    def of_model(cls, method: MethodRun, task: Task, frames: list[int]) -> Self:
        return cls(
            method=method,
            task=task.name,
            frames=frames,
            downscale=task.downscale,
            data=_fingerprint(task, method.side_inputs, set(frames)),
            fps=task.scene.fps,
        )

    @classmethod
    def of_method(cls, method: MethodRun, task: Task) -> Self:
        """With what a trained run needs to be filmed."""
        record = cls.of_model(method, task, task.frames)
        times_s = task.train.times_s | task.test.times_s
        record.tour, record.times_s = _tour_of(task.train), [times_s[frame] for frame in task.frames]
        return record

    def identity(self) -> dict[str, Any]:
        """All that decides the renders, under the names that a user knows."""
        method = self.method
        settings = {key: value for key, value in method.settings.items() if key not in MACHINE_SETTINGS}
        return {
            "method": method.name,
            "--task": self.task,
            "--preset": method.preset,
            "--seed": method.seed,
            "--side-inputs": method.side_inputs,
            "--downscale": self.downscale,
            "--frames": f"{len(self.frames)} frames, {self.frames[0]} to {self.frames[-1]}",
            **{f"--set {key}": value for key, value in settings.items()},
            "scene's data": self.data,
        }


def _tour_of(views: Views) -> list[StoredCamera]:
    rows = farthest_points(views.world_from_camera[:, :3, 3], _TOUR_CAMERAS)
    cameras = (views[row].camera for row in rows.tolist())
    return [StoredCamera(c.K.tolist(), c.world_from_camera.tolist(), c.width, c.height) for c in cameras]


def size_mb(paths: Iterable[Path]) -> float | None:
    """Of the files among `paths`, or None if there are none."""
    return round(sum(path.stat().st_size for path in paths if path.is_file()) / 1e6, 3) or None


def read_record(root: Path) -> RunRecord:
    if not (root / RECORD_NAME).exists():
        raise ChargeError(f"{root} has no {RECORD_NAME}. Name the folder that charge run's --out named.")
    return read_versioned_json(root / RECORD_NAME, RunRecord, _FORMAT_VERSION)


def _fingerprint(task: Task, side_inputs: Sequence[str], frames: Container[int]) -> str:
    """A hash of the cameras, of the method's inputs and of the true images, all checked to be whole.

    It reads a sample of each file, because a task can be 100 GB; a PNG ends with a checksum of its pixels.
    Dates and locations play no part, so a scene may be moved or copied.
    """
    digest = hashlib.sha256(f"{task.scene.fps} {task.train.digest()} {task.test.digest()}".encode())
    for views, modalities in ((task.train, ("rgb", *side_inputs)), (task.test, ("rgb",))):
        used = (view for view in views if view.frame in frames)
        for path in (view.path(modality) for view in used for modality in modalities):
            require_whole(path)
            with path.open("rb") as file:
                size = file.seek(0, os.SEEK_END)
                digest.update(size.to_bytes(8))
                for offset in (size // 2, max(size - _SAMPLE_BYTES, 0)):
                    file.seek(offset)
                    digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]
