"""The result file: scores, the protocol behind them, what they cover, and what made them."""

from pathlib import Path
from typing import Any

import msgspec

from charge.data.files import read_versioned_json

RESULT_FORMAT_VERSION = 1
HOLES_NAME = "holes.json"


class Protocol(msgspec.Struct, kw_only=True):
    """Results are comparable only if `id`, `image_sizes` and `view_set` all agree."""

    id: str
    version: int
    downscale: int
    ssim: str
    lpips: str
    metrics: list[str]
    image_sizes: list[tuple[int, int]]  # (width, height), as scored
    view_set: str  # a hash of the test views' names, frames and cameras, and of how they were rendered
    train_view_set: str
    lpips_network: dict[str, Any] | None = None


class Coverage(msgspec.Struct, kw_only=True):
    """Each pair is (used here, in the whole task)."""

    complete: bool
    views: int
    frames: tuple[int, int]
    train_cameras: tuple[int, int]
    test_cameras: tuple[int, int]
    first_frame: int
    last_frame: int

    def describe(self) -> str:
        parts = {
            "frames": self.frames,
            "training cameras": self.train_cameras,
            "test cameras": self.test_cameras,
        }
        missing = [f"{used} of {whole} {name}" for name, (used, whole) in parts.items() if used < whole]
        return "complete" if self.complete else f"partial: {', '.join(missing) or 'cameras lack frames'}"


class MethodRun(msgspec.Struct, kw_only=True):
    """How `charge run` made the renders."""

    name: str
    reimplementation: bool = False  # of a published method, by this project and not by its authors
    preset: str
    settings: dict[str, Any]
    seed: int
    side_inputs: list[str]
    code: str = ""  # a hash of a plug-in's source
    fit_s: float = 0.0
    render_s: float = 0.0
    peak_memory_mb: float | None = None
    model_size_mb: float | None = None  # of the saved model's files; None if the method saves none
    device: str = "cpu"


class Provenance(msgspec.Struct, kw_only=True):
    created: str  # ISO 8601, UTC
    versions: dict[str, str]
    scene_path: str
    renders_path: str | None  # None for a function
    device: str
    threads: int
    score_s: float
    peak_memory_mb: float | None
    background: tuple[int, int, int] | None = None  # that the user stated for translucent renders


class Result(msgspec.Struct, kw_only=True):
    format_version: int = RESULT_FORMAT_VERSION
    scene: str
    task: str
    data_set: str = ""  # the format that an imported scene came from
    method: MethodRun | None = None  # None for renders that were made elsewhere
    side_inputs: list[str] = []  # of those, as far as their export tells; a run's are in `method`
    summary: dict[str, float | None]  # means over the views where the metric is not null
    null_views: dict[str, int]  # for each key, how many views its mean leaves out
    by_camera_kind: dict[str, dict[str, float | None]]
    protocol: Protocol
    coverage: Coverage
    notes: list[str]
    provenance: Provenance
    views: list[dict[str, Any]]  # name, camera, frame, each key of the summary, and any other `file`


class Hole(msgspec.Struct, frozen=True):
    """A job that was asked for and has no result."""

    method: str
    scene: str
    task: str
    seed: int
    reason: str
    static: bool = False  # a job of the static benchmark


class Holes(msgspec.Struct, kw_only=True):
    """The file that keeps a suite's holes beside its results."""

    format_version: int = RESULT_FORMAT_VERSION
    holes: list[Hole]


def read_result(path: Path) -> Result:
    return read_versioned_json(path, Result, RESULT_FORMAT_VERSION)
