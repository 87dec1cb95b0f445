"""`charge.bench`: plan, run what is missing, and report."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from charge.data.files import locked
from charge.errors import ChargeError
from charge.runtime.progress import notify
from charge.workflows.bench.jobs import STATE_NAME, Job, RenderJob, RunJob
from charge.workflows.bench.planning import Plan, make_plan, unfinished
from charge.workflows.bench.reporting import report
from charge.workflows.bench.scenes import GUESSED_SHOT_S
from charge.workflows.bench.suite import Suite, read_suite
from charge.workflows.bench.summary import BenchResult, JobStatus, describe_plan
from charge.workflows.cluster.board import whole_s
from charge.workflows.cluster.connection import Cluster, Existing, ThisMachine
from charge.workflows.cluster.dispatch import dispatch
from charge.workflows.cluster.steps import StepError, wait_for_jobs


def bench(
    suite: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    scheduler: str | None = None,
    jobs: int | None = None,
    dry_run: bool = False,
) -> BenchResult:
    """Do whatever `out` still lacks of the suite, and report. A failed job raises nothing: see `holes`.

    `out` is by default `bench-<the suite's name>` in the current folder. `jobs` runs that many at once on
    this machine, whatever the suite says of SLURM.
    """
    path = Path(suite)
    folder = Path(os.path.abspath(f"bench-{path.stem}" if out is None else out))  # noqa: PTH100
    study = read_suite(path, folder)
    cluster = _choose_cluster(study, scheduler, jobs)
    _require_our_folder(folder)
    if dry_run:
        return _summarise(study, _plan(study, unfinished(study), cluster))
    # The last of a suite's mistakes show only in its plan, and must not leave a new folder behind.
    plan = None if folder.exists() else _plan(study, study.jobs, cluster)
    with locked(folder):
        (folder / STATE_NAME).mkdir(exist_ok=True)
        wait_for_jobs((folder / "logs").rglob("*.log"))
        pending = unfinished(study)
        if not (plan and len(pending) == len(study.jobs)):
            plan = _plan(study, pending, cluster)
        summary = _summarise(study, plan)
        notify(describe_plan(summary))
        if pending:
            _record(summary, plan, _work(study, pending, plan, cluster))
        summary.report = str(report(study, {job.name: str(job.reason) for job in summary.holes}))
    return summary


def _choose_cluster(suite: Suite, scheduler: str | None, jobs: int | None) -> Cluster:
    if jobs is not None and (scheduler or jobs < 1):
        raise ChargeError(
            "--jobs is how many run at once on this machine. Give 1 or more, and no --scheduler."
        )
    if scheduler:
        return Existing(scheduler)
    return suite.slurm if suite.slurm and not jobs else ThisMachine(jobs)


def _require_our_folder(out: Path) -> None:
    if out.is_file() or (not (out / STATE_NAME).is_dir() and any(out.glob("[!.]*"))):
        raise ChargeError(f"{out} holds files that `charge bench` did not make. Choose another --out.")


def _plan(suite: Suite, pending: Sequence[Job], cluster: Cluster) -> Plan:
    return make_plan(suite, pending, cluster.capacity()) if pending else Plan()


def _work(suite: Suite, pending: Sequence[Job], plan: Plan, cluster: Cluster) -> dict[str, StepError]:
    with ExitStack() as stack:
        for job in pending:
            if isinstance(job, RenderJob):
                stack.enter_context(locked(job.folder))
        # Whatever ends the command, its folders stay locked until its jobs have stopped.
        stack.callback(lambda: wait_for_jobs((suite.out / "logs").rglob("*.log")))
        client = stack.enter_context(cluster.connect(suite.out))
        return dispatch(client, plan.graph, plan.slots, suite.retries).failures


def _summarise(suite: Suite, plan: Plan) -> BenchResult:
    statuses = []
    for job in suite.jobs:
        status = JobStatus(name=job.name, state="done before", log=str(job.log))
        if steps := plan.steps.get(job.name):
            status.state, status.parts = "to do", max(1, len(steps) - 2)
            status.needs = steps[0].grant.describe() if steps[0].grant else "this machine"
            status.expected_s = round(sum(step.expected_s for step in steps), 1)
            status.expected_bytes = plan.size_bytes[job.name]
        elif isinstance(job, RunJob):
            status.result = str(job.result)
        statuses.append(status)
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
        jobs=statuses,
    )


def _record(summary: BenchResult, plan: Plan, failures: dict[str, StepError]) -> None:
    for job in (job for job in summary.jobs if job.state == "to do"):
        if failure := failures.get(job.name):
            own = next((step for step in plan.steps[job.name] if step.name == failure.args[0]), None)
            job.state, job.log = ("failed", str(own.log)) if own else ("blocked", None)
            job.reason = " ".join(str(failure).split())
        else:
            job.state, result = "done", Path(summary.out, job.name, "result.json")
            job.result = str(result) if result.exists() else None
