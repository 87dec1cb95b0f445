"""The graph of steps that does a suite's jobs. The mistakes that take work to find are refused here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from charge.render.forecast import BYTES_PER_PIXEL
from charge.runtime.confined import Call
from charge.workflows.bench import work
from charge.workflows.bench.costs import download_cost, run_cost
from charge.workflows.bench.jobs import DownloadJob, Job, RenderJob, RunJob
from charge.workflows.bench.methods import check_method
from charge.workflows.bench.receipts import read_receipt
from charge.workflows.bench.scenes import Extent, Rendered
from charge.workflows.bench.suite import Suite
from charge.workflows.cluster.capacity import Capacity, Grant, Needs
from charge.workflows.cluster.rendering import RenderSteps
from charge.workflows.cluster.steps import Step

_SHORTEST_PART_S = 20.0  # Other scenes and runs fill the slots that a small scene leaves.


@dataclass
class Plan:
    steps: dict[str, list[Step]] = field(default_factory=dict)  # by job. The last has the job's own name
    size_bytes: dict[str, int] = field(default_factory=dict)
    slots: int = 1

    @property
    def graph(self) -> list[Step]:
        return [step for steps in self.steps.values() for step in steps]


def make_plan(suite: Suite, jobs: Sequence[Job], capacity: Capacity) -> Plan:
    planner, plan = _Planner(suite, capacity), Plan(slots=capacity.slots)
    for job in jobs:
        if isinstance(job, RunJob):
            steps, size_bytes = planner.run(job, after=[job.after] if job.after in plan.steps else [])
        elif isinstance(job, RenderJob):
            steps, size_bytes = planner.render(job)
        else:
            assert isinstance(job, DownloadJob)
            steps, size_bytes = planner.download(job)
        plan.steps[job.name], plan.size_bytes[job.name] = steps, size_bytes
    return plan


class _Planner:
    def __init__(self, suite: Suite, capacity: Capacity) -> None:
        self._suite, self._capacity, self._file = suite, capacity, suite.file
        self._checked: set[tuple[str, str, str]] = set()
        self._extent = cache(lambda scene, task: suite.sources[scene].extent(task))
        self._grant = cache(self._grant_anew)

    def run(self, job: RunJob, after: list[str]) -> tuple[list[Step], int]:
        if (choice := (job.key, job.method, job.task)) not in self._checked:
            check_method(self._file, job)
            self._checked.add(choice)
        grant = self._grant(job.needs, job.key)
        cost = run_cost(job, self._checked_extent(job), grant)
        call = Call.of(work.do_run, job, folder=self._file.folder)
        return [Step(job.name, job.method, call, grant, cost.seconds, after, job.log)], cost.size_bytes

    def download(self, job: DownloadJob) -> tuple[list[Step], int]:
        """Here, one at a time: compute nodes often have no internet, and the hub turns away a crowd."""
        cost = download_cost(job, self._suite.sources[job.folder])
        call = Call.of(work.download_scene, job, folder=self._file.folder)
        return [Step(job.name, "download", call, None, cost.seconds, log=job.log)], cost.size_bytes

    def render(self, job: RenderJob) -> tuple[list[Step], int]:
        views, grant = self._views_to_render(job), self._grant(job.needs, job.key)
        steps = RenderSteps(job.name, job.order, job.folder, grant, job.log.with_suffix(""))
        first = steps.opening(Call.of(work.open_shot, job, folder=self._file.folder))
        parts = steps.parts(views, self._capacity.at_once(grant), [first.name], _SHORTEST_PART_S)
        publishing = Call.of(work.publish_scene, job, folder=self._file.folder)
        light = self._grant(Needs(cores=1, gpu=False), job.key)
        last = Step(
            job.name, "publish", publishing, light, 1 + views / 1000, [it.name for it in parts], job.log
        )
        width, height = job.order.job.size
        return [first, *parts, last], views * width * height * BYTES_PER_PIXEL

    def _views_to_render(self, job: RenderJob) -> int:
        source = self._suite.sources[job.folder]
        assert isinstance(source, Rendered)
        with self._file.at(f"{job.key}.frames"):
            frames = len(source.frames)
        with self._file.at(f"{job.key}.cameras"):
            views = frames * source.cameras(job.order)
        is_resumed = (receipt := read_receipt(job)) and receipt.settings == job.digest()
        return max(0, views - _views_on_disk(job.folder)) if is_resumed else views

    def _grant_anew(self, needs: Needs, key: str) -> Grant:
        with self._file.at(key):
            return self._capacity.grant(needs)

    def _checked_extent(self, job: RunJob) -> Extent:
        source = self._suite.sources[job.scene]
        with self._file.at(source.key):
            extent: Extent = self._extent(job.scene, job.task)
        where = f"{job.task} in {job.scene.name}"
        if not (extent.train_cameras and extent.test_cameras):
            raise self._file.error(f"{job.key}.tasks", f"{where} lacks training or test cameras. Add them.")
        if not range(extent.frames)[job.options["frames"]] and not source.length_is_guessed:
            raise self._file.error(f"{job.key}.frames", f"For {where}, choose within 0:{extent.frames}.")
        if job.options["downscale"] > min(extent.size):
            raise self._file.error(f"{job.key}.downscale", f"For {where}, choose 1 to {min(extent.size)}.")
        return extent


def _views_on_disk(root: Path) -> int:
    """RGB is the last of a view's files to be written."""
    return sum(1 for _ in root.glob("*/*/frame_*[0-9].png"))
