"""A suite's jobs: one for each scene to make, and one for each run on it."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from charge import __version__
from charge.data.layout import TASKS
from charge.data.manifest import MANIFEST_NAME
from charge.render.order import Order
from charge.workflows.cluster.capacity import Needs

STATE_NAME = ".charge-bench"


@dataclass(frozen=True, kw_only=True)
class Job:
    name: str  # also its folder, within the suite's
    out: Path  # the suite's folder
    key: str = ""  # in the suite file
    needs: Needs = field(default_factory=Needs)

    @property
    def folder(self) -> Path:
        return self.out / self.name

    @property
    def receipt(self) -> Path:
        return self.out / STATE_NAME / f"{self.name}.json"

    @property
    def log(self) -> Path:
        return self.out / "logs" / f"{self.name}.log"

    def settings(self) -> Any:
        """All that decides the job's files, apart from the files that it reads."""

    def digest(self) -> str:
        described = [__version__, self.folder, self.settings()]
        return hashlib.sha256(msgspec.json.encode(described, enc_hook=str, order="sorted")).hexdigest()


@dataclass(frozen=True, kw_only=True)
class RenderJob(Job):
    order: Order

    def settings(self) -> Any:
        order, job = self.order, self.order.job
        views = order.setups, order.frames, order.cameras
        return [job.shot, job.size, job.fps, job.samples, job.rig, job.blender, views]


@dataclass(frozen=True, kw_only=True)
class DownloadJob(Job):
    tasks: list[str]
    frames: slice
    modalities: dict[str, list[str]]  # for `train` and `test`

    def settings(self) -> Any:
        return [self.tasks, self.frames, self.modalities]


@dataclass(frozen=True, kw_only=True)
class RunJob(Job):
    static: bool
    method: str
    title: str  # in the report: the method's name, and any label
    working_folder: Path  # where a plug-in is looked for
    scene: Path
    task: str
    seed: int
    options: dict[str, Any]  # the other arguments of `run` or `run_static`
    after: str | None  # the job that makes its scene

    @property
    def result(self) -> Path:
        return self.folder / "result.json"

    def settings(self) -> Any:
        plug_ins = self.working_folder if ":" in self.method else None
        return [self.method, plug_ins, self.scene, self.task, self.seed, self.options]

    def inputs(self) -> list[Path]:
        setup = TASKS[self.task].setup
        paths = [self.scene / setup]
        if setup == "Mono":  # whose fixed test cameras are Dense's
            paths.append(self.scene / "Dense")
        if not self.after:  # Our own manifests also change when a scene gains a setup that this never reads.
            paths.append(self.scene / MANIFEST_NAME)
        if weights := self.options["lpips_weights"]:
            paths.append(weights)
        return paths
