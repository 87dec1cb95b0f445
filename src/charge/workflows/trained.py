"""A finished run's model: loading it, filming it and exporting it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from charge.data.files import require_writable
from charge.data.images import as_rgb
from charge.data.limits import check_image_size
from charge.data.transforms import read_transforms
from charge.errors import ChargeError
from charge.geometry import paths
from charge.geometry.camera import Camera
from charge.methods.finding import name_of
from charge.methods.interface import Resumable, load_model
from charge.methods.registry import find_method
from charge.methods.settings import restored_settings
from charge.metrics.image import to_uint8
from charge.runtime.progress import progress
from charge.scoring.renders import as_array
from charge.workflows.run_record import MODEL_NAME, RunRecord, read_record

_VIDEO_FPS = 30
_MAX_VIDEO_S = 3600


@dataclass(frozen=True, eq=False)
class TrainedRun:
    record: RunRecord
    method: Any  # with its model loaded

    @property
    def time_span(self) -> tuple[float, float]:
        """The first and last times that were trained on, in seconds."""
        return self.time_of(self.record.frames[0]), self.time_of(self.record.frames[-1])

    def time_of(self, frame: float) -> float:
        """The time of a frame id, or of a moment between two, which must lie among those trained on."""
        first, last = self.record.frames[0], self.record.frames[-1]
        if not first <= frame <= last:
            raise ChargeError(f"The run did not train on frame {frame:g}. Choose from {first} to {last}.")
        times_s = self.record.times_s or np.divide(self.record.frames, self.record.fps)
        return float(np.interp(frame, self.record.frames, times_s))

    def render(self, camera: Camera, time: float) -> np.ndarray:
        """uint8 (H, W, 3), as `charge run` would save it."""
        pixels, source = (
            as_array(self.method.render(camera, time)),
            f"The render of {self.record.method.name}",
        )
        if pixels.shape[:2] != (camera.height, camera.width):
            raise ChargeError(
                f"{source} has the shape {pixels.shape}, for a {camera.width}x{camera.height} camera. "
                "Give an (H, W, 3) array of the camera's size."
            )
        return to_uint8(as_rgb(pixels, source, None))

    def export_ply(self, path: str | os.PathLike[str], time: float) -> None:
        if not hasattr(self.method, "export_ply"):
            raise ChargeError(
                f"{self.record.method.name} has no Gaussians to export. Use a splatting method."
            )
        _require_suffix(Path(path), ".ply")
        self.method.export_ply(path, time)

    def camera_path(
        self, transforms: str | os.PathLike[str], name: str | None = None
    ) -> list[tuple[Camera, float]]:
        """One camera of a transforms file, as keyframes for `write_video`."""
        views = read_transforms(Path(transforms), setup="any")
        names = list(dict.fromkeys(views.camera_names))
        if (name or len(names) > 1) and name not in names:
            raise ChargeError(
                f"With --camera, choose one of the cameras of {transforms}: {', '.join(names)}."
            )
        rows = np.flatnonzero(views.camera_names == (name or names[0]))
        times_s = np.where(np.isnan(views.times_s), views.frames / self.record.fps, views.times_s)
        return [(views.camera(row), float(times_s[row])) for row in rows.tolist()]

    def write_video(
        self,
        out: str | os.PathLike[str],
        path: Sequence[tuple[Camera, float]] | None = None,
        *,
        seconds: float = 5.0,
        time: float | None = None,
        size: tuple[int, int] | None = None,
    ) -> None:
        """Film along keyframes of camera and time, by default a loop among the training cameras while the
        clip plays once. `time` freezes the scene."""
        from charge.data.video import write_mp4  # only this needs FFmpeg's libraries

        _require_suffix(Path(out), ".mp4")
        if not 0 < seconds <= _MAX_VIDEO_S:
            raise ChargeError(f"--seconds is {seconds}. Choose more than 0, up to {_MAX_VIDEO_S}.")
        if path is None and not self.record.tour:
            raise ChargeError("This run's record has no training cameras. Give a camera with --path.")
        count = max(round(seconds * _VIDEO_FPS), 1)
        if path is None:
            cameras = paths.sweep([stored.camera() for stored in self.record.tour], count)
            path = list(zip(cameras, np.linspace(*self.time_span, count).tolist(), strict=True))
        shots = paths.resample(path, count)
        width, height = size or (shots[0][0].width, shots[0][0].height)
        check_image_size(Path(out), width, height)

        def images() -> Iterator[np.ndarray]:
            with progress("Filming", count) as advance:
                for camera, time_s in shots:
                    yield self.render(paths.resized(camera, width, height), time_s if time is None else time)
                    advance()

        write_mp4(Path(out), images(), (width, height), _VIDEO_FPS)


def load_run(
    folder: str | os.PathLike[str], method: str | type | None = None, device: str | None = None
) -> TrainedRun:
    """Load what `charge run` saved. The scene is not needed.

    A run by `package.module:Class` needs that as `method` again: a folder never chooses what is imported.
    """
    root = Path(folder).absolute()
    record = read_record(root)
    if not (root / MODEL_NAME).is_dir():
        raise ChargeError(
            f"{root} holds no model: its run is unfinished, or {record.method.name} saves none. "
            "Run the same command again, or use a method that saves its model."
        )
    if method is None and ":" in record.method.name:
        raise ChargeError(
            f"{root} was made by a plug-in. If you trust it, add --method {record.method.name}."
        )
    method = method or record.method.name
    kind = find_method(method)
    if not issubclass(kind, Resumable):
        raise ChargeError(
            f"{name_of(method)} loads no model, and {root} was made by {record.method.name}. Name that."
        )
    model = kind(**restored_settings(kind, record.method.settings, device))
    return TrainedRun(record, load_model(model, root / MODEL_NAME))


def _require_suffix(path: Path, suffix: str) -> None:
    if path.suffix.lower() != suffix:
        raise ChargeError(f"{path} is to be a {suffix} file. End its name with {suffix}.")
    require_writable(path)
