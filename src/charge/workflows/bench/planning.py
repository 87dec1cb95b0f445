"""Which of a suite's jobs are still to do, and the graph of steps that does them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from charge.render.forecast import BYTES_PER_PIXEL
from charge.runtime.confined import Call
from charge.workflows.bench import work
from charge.workflows.bench.costs import download_cost, run_cost
from charge.workflows.bench.jobs import DownloadJob, Job, RenderJob, RunJob
from charge.workflows.bench.receipts import Stamps, is_done, read_receipt
from charge.workflows.bench.scenes import Extent, Rendered
from charge.workflows.bench.schema import Keys
from charge.workflows.bench.suite import Suite
from charge.workflows.cluster.capacity import Capacity, Grant, Needs
from charge.workflows.cluster.rendering import OPENING_S, part_steps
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


def unfinished(suite: Suite) -> list[Job]:
    """A run whose scene has work to do is among them. Once that is done, it may find nothing to redo."""
    stamps, pending = Stamps(), dict[str, Job]()
    for job in suite.jobs:
        if (isinstance(job, RunJob) and job.after in pending) or not is_done(job, stamps):
            pending[job.name] = job
    return list(pending.values())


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
        self._suite, self._capacity, self._keys = suite, capacity, Keys(suite.path)
        self._base = suite.path.absolute().parent
        self._extent = cache(lambda scene, task: suite.sources[scene].extent(task))
        self._grant = cache(self._grant_anew)

    def run(self, job: RunJob, after: list[str]) -> tuple[list[Step], int]:
        grant = self._grant(job.needs, job.key)
        cost = run_cost(job, self._checked_extent(job), grant)
        call = Call.of(work.do_run, job, folder=self._base)
        return [Step(job.name, job.method, call, grant, cost.seconds, after, job.log)], cost.size_bytes

    def download(self, job: DownloadJob) -> tuple[list[Step], int]:
        """Here, one at a time: compute nodes often have no internet, and the hub turns away a crowd."""
        cost = download_cost(job, self._suite.sources[job.folder])
        call = Call.of(work.download_scene, job, folder=self._base)
        return [Step(job.name, "download", call, None, cost.seconds, log=job.log)], cost.size_bytes

    def render(self, job: RenderJob) -> tuple[list[Step], int]:
        source, grant, logs = (
            self._suite.sources[job.folder],
            self._grant(job.needs, job.key),
            job.log.with_suffix(""),
        )
        assert isinstance(source, Rendered)
        with self._keys.at(f"{job.key}.frames"):
            frames = len(source.frames)
        with self._keys.at(f"{job.key}.cameras"):
            views = frames * source.cameras(job.order)
        if (receipt := read_receipt(job)) and receipt.settings == job.digest():
            views = max(0, views - _views_on_disk(job.folder))
        opening = Call.of(work.open_shot, job, folder=self._base)
        first = Step(f"{job.name}, opening", "open", opening, grant, OPENING_S, log=logs / "open.log")
        parts = part_steps(
            job.name,
            job.order,
            job.folder,
            views,
            self._capacity,
            grant,
            logs,
            [first.name],
            _SHORTEST_PART_S,
        )
        publishing = Call.of(work.publish_scene, job, folder=self._base)
        light = self._grant(Needs(cores=1, gpu=False), job.key)
        after = [part.name for part in parts]
        last = Step(job.name, "publish", publishing, light, 1 + views / 1000, after, job.log)
        width, height = job.order.job.size
        return [first, *parts, last], views * width * height * BYTES_PER_PIXEL

    def _grant_anew(self, needs: Needs, key: str) -> Grant:
        with self._keys.at(key):
            return self._capacity.grant(needs, "It")

    def _checked_extent(self, job: RunJob) -> Extent:
        source = self._suite.sources[job.scene]
        with self._keys.at(source.key):
            extent: Extent = self._extent(job.scene, job.task)
        where = f"{job.task} in {job.scene.name}"
        if not (extent.train_cameras and extent.test_cameras):
            raise self._keys.error(f"{job.key}.tasks", f"{where} lacks training or test cameras. Add them.")
        if not range(extent.frames)[job.options["frames"]] and not source.length_is_guessed:
            raise self._keys.error(f"{job.key}.frames", f"For {where}, choose within 0:{extent.frames}.")
        if job.options["downscale"] > min(extent.size):
            raise self._keys.error(f"{job.key}.downscale", f"For {where}, choose 1 to {min(extent.size)}.")
        return extent


def _views_on_disk(root: Path) -> int:
    """RGB is the last of a view's files to be written."""
    return sum(1 for _ in root.glob("*/*/frame_*[0-9].png"))
