"""What a `bench` command did, or would do."""

from pathlib import Path
from typing import Literal

import msgspec

from charge.workflows.bench.jobs import Job, RunJob
from charge.workflows.bench.planning import Plan
from charge.workflows.bench.scenes import GUESSED_SHOT_S
from charge.workflows.bench.suite import Suite
from charge.workflows.cluster.board import whole_s
from charge.workflows.cluster.steps import StepError


class JobStatus(msgspec.Struct, kw_only=True):
    name: str  # also its folder, within the suite's
    state: Literal["done before", "to do", "done", "failed", "blocked"]  # blocked: its scene's job failed
    needs: str = ""
    parts: int = 0
    expected_s: float = 0.0  # summed over its parts
    expected_bytes: int = 0
    result: str | None = None
    log: str | None = None
    reason: str | None = None


class BenchResult(msgspec.Struct, kw_only=True):
    format_version: int = 1
    out: str
    report: str | None = None  # index.html; None in a dry run
    slots: int  # jobs at once
    expected_s: float
    expected_bytes: int
    notes: list[str]
    jobs: list[JobStatus]

    @property
    def holes(self) -> list[JobStatus]:
        return [job for job in self.jobs if job.state in ("failed", "blocked")]

    @property
    def results(self) -> list[Path]:
        return [Path(job.result) for job in self.jobs if job.result]


def summarise(suite: Suite, plan: Plan, failures: dict[str, StepError] | None = None) -> BenchResult:
    """`failures` are those of the plan's steps, or None while it has not been carried out."""
    notes = [
        f"The length of {source.root.name} is not known until Blender opens it. This takes it to be "
        f"{GUESSED_SHOT_S} s, or as long as its `frames` say."
        for source in suite.sources.values()
        if source.length_is_guessed and source.job_name in plan.steps
    ]
    return BenchResult(
        out=str(suite.out),
        slots=plan.slots,
        expected_s=round(whole_s(plan.graph, plan.slots, lambda step: step.expected_s), 1),
        expected_bytes=sum(plan.size_bytes.values()),
        notes=notes,
        jobs=[_status(job, plan, failures) for job in suite.jobs],
    )


def _status(job: Job, plan: Plan, failures: dict[str, StepError] | None) -> JobStatus:
    status = JobStatus(name=job.name, state="done before", log=str(job.log))
    if steps := plan.steps.get(job.name):
        status.state = "to do" if failures is None else "done"
        status.parts = max(1, sum(step.kind == "render" for step in steps))
        status.needs = steps[0].grant.describe() if steps[0].grant else "this machine"
        status.expected_s = round(sum(step.expected_s for step in steps), 1)
        status.expected_bytes = plan.size_bytes[job.name]
        if failures and (failure := failures.get(job.name)):
            own = next((step for step in steps if step.name == failure.step), None)
            status.state, status.log = ("failed", str(own.log)) if own else ("blocked", None)
            status.reason = " ".join(str(failure).split())
    if isinstance(job, RunJob) and status.state in ("done before", "done"):
        status.result = str(job.result)
    return status
