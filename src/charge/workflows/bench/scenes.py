"""Where a suite's scenes come from: a shot, the official release, or a folder. And how large each task is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from charge.data.layout import RELEASE_FPS, RELEASE_TASKS, TASKS
from charge.data.modalities import MODALITIES
from charge.data.scene import open_scene
from charge.geometry.rig import Rig
from charge.geometry.rig_settings import RigSettings
from charge.render import plan
from charge.render.defaults import DEFAULT_FPS, DEFAULT_SIZE, SETUPS
from charge.render.order import Order
from charge.scoring.extras import EXTRAS
from charge.scoring.protocol import require_choice
from charge.workflows.bench.jobs import DownloadJob, Job, RenderJob, RunJob
from charge.workflows.bench.shots import built_in_frames
from charge.workflows.cluster.capacity import Needs

RELEASE_FRAMES = {
    "010_0050": 381,
    "020_0020": 333,
    "040_0040": 653,
    "050_0130": 93,
    "050_0160": 277,
    "060_0100": 165,
    "060_0130": 297,
    "070_0123": 121,
}
GUESSED_SHOT_S = 3


class Extent(NamedTuple):
    frames: int
    train_cameras: float  # a frame
    test_cameras: float
    size: tuple[int, int]


@dataclass(frozen=True)
class Source:
    """A scene that is already in a folder."""

    key: str
    root: Path

    @property
    def job_name(self) -> str | None:
        return None

    @property
    def length_is_guessed(self) -> bool:
        return False

    def job(self, runs: Sequence[RunJob]) -> Job | None:
        """The job that makes what these runs need."""
        return None

    def require_task(self, task: str) -> None:
        require_choice(task, open_scene(self.root).task_names, f"task in {self.root} named")

    def extent(self, task: str) -> Extent:
        views = open_scene(self.root).task(task)
        count, size = len(views.frames), (views.test or views.train).image_sizes[0]
        return Extent(count, len(views.train) / count, len(views.test) / count, size)


@dataclass(frozen=True)
class _Made(Source):
    out: Path

    @property
    def job_name(self) -> str:
        return self.root.relative_to(self.out).as_posix()

    def require_task(self, task: str) -> None:
        require_choice(task, RELEASE_TASKS, f"task in {self.root.name} named")


@dataclass(frozen=True)
class Released(_Made):
    def job(self, runs: Sequence[RunJob]) -> DownloadJob:
        slices = [run.options["frames"] for run in runs]
        stops = [it.stop for it in slices]
        return DownloadJob(
            name=self.job_name,
            key=self.key,
            out=self.out,
            tasks=sorted({run.task for run in runs}),
            frames=slice(min(it.start or 0 for it in slices), None if None in stops else max(stops)),
            modalities=_modalities_for(runs),
        )

    def extent(self, task: str) -> Extent:
        train, test = unplaced_rig(RigSettings()).tasks[task]
        return Extent(RELEASE_FRAMES[self.root.name], len(train), len(test), DEFAULT_SIZE)


@dataclass(frozen=True)
class Rendered(_Made):
    order: Order  # of every setup
    needs: Needs

    @property
    def length_is_guessed(self) -> bool:
        return self._shot_frames is None

    def job(self, runs: Sequence[RunJob]) -> RenderJob:
        used = {TASKS[run.task].setup.lower() for run in runs}
        order = replace(self.order, setups=[setup for setup in SETUPS if setup in used])
        return RenderJob(name=self.job_name, key=self.key, out=self.out, needs=self.needs, order=order)

    def cameras(self, order: Order) -> int:
        chosen = plan.select_cameras(unplaced_rig(order.job.rig), order.setups, order.cameras)
        return len({name for names in chosen.values() for name in names})

    def extent(self, task: str) -> Extent:
        rig = unplaced_rig(self.order.job.rig)
        chosen = plan.select_cameras(rig, SETUPS, self.order.cameras)[TASKS[task].setup.lower()]
        train, test = (len(set(names) & set(chosen)) for names in rig.tasks[task])
        return Extent(len(self.frames), train, test, self.order.job.size)

    @cached_property
    def frames(self) -> range:
        fps, wanted = self.order.job.fps, self.order.frames or slice(None)
        guess = wanted.stop or (wanted.start or 0) + GUESSED_SHOT_S * fps
        return plan.select_frames(wanted, self._shot_frames or guess, fps)

    @cached_property
    def _shot_frames(self) -> int | None:
        job = self.order.job
        frames = built_in_frames(job.shot.source)
        return (frames - 1) * job.fps // DEFAULT_FPS + 1 if frames else None


def _modalities_for(runs: Sequence[RunJob]) -> dict[str, list[str]]:
    """Those of the training and of the test views that any of them reads, and that the release can give."""
    train, test = {"rgb"}, {"rgb", "dynamic_mask"}
    for run in runs:
        train.update(["depth"] if run.static else run.options["side_inputs"])
        if "fov_overlap" in run.options["metrics"]:
            test.add("depth")
        for extra in filter(None, map(EXTRAS.get, run.options["metrics"])):
            train.update(extra.train_needs)
            test.update(extra.test_needs)
    readable = [name for name, modality in MODALITIES.items() if modality.in_release]
    return {"train": sorted(train.intersection(readable)), "test": sorted(test.intersection(readable))}


@cache
def unplaced_rig(given: RigSettings) -> Rig:
    """Its cameras have their names and counts, which do not depend on where it will stand."""
    sparse = msgspec.structs.replace(given.sparse, azimuth_offset=0)
    place = {"centre": (0, 0, 0), "radius": 1, "azimuth": 0, "elevation": given.elevation or 0}
    return Rig(msgspec.structs.replace(given, sparse=sparse, **place), *DEFAULT_SIZE, RELEASE_FPS, 1)
