"""`charge.bench`: plan, run what is missing, and report."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from charge.data.files import locked, visible_entries
from charge.errors import ChargeError
from charge.runtime.progress import notify
from charge.workflows.bench.jobs import STATE_NAME, Job, RenderJob
from charge.workflows.bench.planning import Plan, make_plan
from charge.workflows.bench.receipts import unfinished
from charge.workflows.bench.reporting import report
from charge.workflows.bench.suite import Suite, read_suite
from charge.workflows.bench.summary import BenchResult, summarise
from charge.workflows.bench.summary_text import describe_plan
from charge.workflows.cluster.connection import Cluster
from charge.workflows.cluster.dispatch import dispatch
from charge.workflows.cluster.existing import Existing
from charge.workflows.cluster.steps import StepError, wait_for_jobs
from charge.workflows.cluster.this_machine import ThisMachine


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
        return summarise(study, _plan(study, unfinished(study.jobs), cluster))
    if not folder.exists():  # Some mistakes show only in the plan, and must not leave a new folder behind.
        _plan(study, study.jobs, cluster)
    with locked(folder):
        (folder / STATE_NAME).mkdir(exist_ok=True)
        wait_for_jobs(folder / "logs")
        pending = unfinished(study.jobs)
        plan = _plan(study, pending, cluster)
        notify(describe_plan(summarise(study, plan)))
        summary = summarise(study, plan, _work(study, pending, plan, cluster) if pending else {})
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
    if out.is_file() or (visible_entries(out) and not (out / STATE_NAME).is_dir()):
        raise ChargeError(f"{out} holds files that `charge bench` did not make. Choose another --out.")


def _plan(suite: Suite, pending: Sequence[Job], cluster: Cluster) -> Plan:
    """With nothing to do, neither Dask nor the cluster is needed."""
    return make_plan(suite, pending, cluster.capacity()) if pending else Plan()


def _work(suite: Suite, pending: Sequence[Job], plan: Plan, cluster: Cluster) -> dict[str, StepError]:
    with ExitStack() as stack:
        for job in pending:
            if isinstance(job, RenderJob):
                stack.enter_context(locked(job.folder))
        # Whatever ends the command, its folders stay locked until its jobs have stopped.
        stack.callback(wait_for_jobs, suite.out / "logs")
        client = stack.enter_context(cluster.connect(suite.out))
        return dispatch(client, plan.graph, plan.slots, suite.retries).failures
