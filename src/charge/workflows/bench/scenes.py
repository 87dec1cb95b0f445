"""Where a suite's scenes come from: a shot, the official release, or a folder. And how large each task is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from charge.data.layout import RELEASE_FPS, RELEASE_TASKS, TASKS
from charge.data.scene import open_scene
from charge.geometry.rig import Rig
from charge.geometry.rig_settings import RigSettings
from charge.render import plan
from charge.render.blender.shots import SHOTS
from charge.render.defaults import DEFAULT_FPS, DEFAULT_SIZE, SETUPS
from charge.render.order import Order
from charge.scoring.protocol import require_choice
from charge.workflows.bench.jobs import DownloadJob, Job, RenderJob, RunJob
from charge.workflows.bench.schema import Keys, Name, ShotTable, SuiteTable, path_in
from charge.workflows.bench.shots import BUILT_IN_FRAMES, ShotReader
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
        train = {name for run in runs for name in run.options.get("side_inputs", ())}
        test = {"dynamic_mask"}
        for run in runs:
            metrics = set(run.options["metrics"])
            train |= {"depth"} if run.static or "psnr_seen" in metrics else set()
            test |= {"depth"} if metrics & {"fov_overlap", "depth_error", "psnr_seen"} else set()
        return DownloadJob(
            name=self.job_name,
            key=self.key,
            out=self.out,
            place=self.job_name,
            needs=Needs(),
            tasks=sorted({run.task for run in runs}),
            frames=slice(min(it.start or 0 for it in slices), None if None in stops else max(stops)),
            modalities={"train": ["rgb", *sorted(train)], "test": ["rgb", *sorted(test)]},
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
        name = self.job_name
        return RenderJob(name=name, key=self.key, out=self.out, place=name, needs=self.needs, order=order)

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
        if job.shot.source in SHOTS:
            return (BUILT_IN_FRAMES[str(job.shot.source)] - 1) * job.fps // DEFAULT_FPS + 1
        return None


@cache
def unplaced_rig(given: RigSettings) -> Rig:
    """Its cameras have their names and counts, which do not depend on where it will stand."""
    sparse = msgspec.structs.replace(given.sparse, azimuth_offset=0)
    place = {"centre": (0, 0, 0), "radius": 1, "azimuth": 0, "elevation": given.elevation or 0}
    return Rig(msgspec.structs.replace(given, sparse=sparse, **place), *DEFAULT_SIZE, RELEASE_FPS, 1)


def read_sources(table: SuiteTable, keys: Keys, base: Path, out: Path) -> dict[str, Source]:
    """By the scene's name, which is its folder's."""
    found: list[Source] = []
    for index, name in enumerate(table.download):
        with keys.at(f"download[{index}]"):
            require_choice(name, RELEASE_FRAMES, "scene of the release named")
        found.append(Released(f"download[{index}]", out / "release" / name, out))
    for index, folder in enumerate(table.folders):
        root = path_in(base, folder)
        with keys.at(f"folders[{index}]"):
            open_scene(root)
        found.append(Source(f"folders[{index}]", root))
    keys.convert("render", table.render, ShotTable)
    for name, given in table.shots.items():
        key = f"shots.{keys.convert(f'shots.{name}', name, Name)}"
        shot = ShotReader(name, table.render, keys.convert(key, given, dict), keys, base)
        found.append(Rendered(key, out / "scenes" / name, out, shot.order(), shot.table.needs))
    return _by_name(found, keys)


def _by_name(sources: list[Source], keys: Keys) -> dict[str, Source]:
    if not sources:
        raise keys.error("shots", "The suite has no scene. Add [shots.NAME], `download` or `folders`.")
    named: dict[str, Source] = {}
    for source in sources:
        if twin := named.get(source.root.name.casefold()):
            raise keys.error(
                source.key, f"`{twin.key}` is also named {twin.root.name}. Rename or remove one."
            )
        named[source.root.name.casefold()] = source
    return {source.root.name: source for source in sources}
