"""The suite's report, which is written again only if a result or a hole has changed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charge
from charge.data.files import write_json
from charge.data.results import HOLES_NAME, Hole, Holes
from charge.workflows.bench.damage import require_uncut, visible_files
from charge.workflows.bench.jobs import Job
from charge.workflows.bench.receipts import begin, is_done, seal
from charge.workflows.bench.stamps import Stamps
from charge.workflows.bench.suite import Suite
from charge.workflows.bench.superseding import disown_result


@dataclass(frozen=True, kw_only=True)
class _ReportJob(Job):
    title: str
    results: list[Path]
    holes: list[Hole]

    def settings(self) -> Any:
        return [self.title, self.results, self.holes]


def report(suite: Suite, reasons: dict[str, str]) -> Path:
    """`reasons` says why each job that has no result has none. Returns the page."""
    failed = [run for run in suite.runs if run.name in reasons]
    for run in failed:
        disown_result(run.folder)
    holes = [
        Hole(run.title, run.scene.name, run.task, run.seed, reasons[run.name], run.static) for run in failed
    ]
    write_json(suite.out / HOLES_NAME, Holes(holes=holes))
    results = [run.result for run in suite.runs if run.name not in reasons]
    job = _ReportJob(name="report", out=suite.out, title=suite.title, results=results, holes=holes)
    if not is_done(job, Stamps()):
        receipt = begin(job, results)
        charge.write_report(results, job.folder, holes=holes, title=suite.title)
        seal(job, receipt, lambda: require_uncut(visible_files(job.folder)))
    return job.folder / "index.html"
