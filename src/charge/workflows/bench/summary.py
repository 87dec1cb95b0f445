"""What a `bench` command did, or would do, and the same as text."""

import shutil
from collections import Counter
from pathlib import Path
from typing import Literal

import msgspec
from rich.filesize import decimal as describe_bytes

from charge.report.table import format_table
from charge.runtime.progress import describe_duration
from charge.workflows.cluster.steps import last_lines

_LOG_LINES, _MOST_LOGS = 20, 10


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


def describe_jobs(summary: BenchResult) -> str:
    rows = [["Job", "State", "Parts", "Time", "Disk", "Needs"]]
    for job in summary.jobs:
        cost = [
            str(job.parts),
            describe_duration(job.expected_s),
            describe_bytes(job.expected_bytes),
            job.needs,
        ]
        rows.append([job.name, job.state, *(cost if job.parts else [""] * 4)])
    return "\n".join(
        [*(line.rstrip() for line in format_table(rows).splitlines()), "", describe_plan(summary)]
    )


def describe_plan(summary: BenchResult) -> str:
    done = sum(job.state == "done before" for job in summary.jobs)
    if done == len(summary.jobs):
        return f"All {done} jobs are already done."
    out = Path(summary.out)
    free = shutil.disk_usage(next(folder for folder in (out, *out.parents) if folder.exists())).free
    return "\n".join(
        [
            f"{len(summary.jobs) - done} of {len(summary.jobs)} jobs are to do, up to {summary.slots} at "
            f"once. Expect about {describe_duration(summary.expected_s)}, and "
            f"{describe_bytes(summary.expected_bytes)} in {out} "
            f"({'only ' * (summary.expected_bytes > free)}{describe_bytes(free)} is free).",
            *summary.notes,
        ]
    )


def describe_failures(summary: BenchResult) -> str:
    blocks = []
    for number, job in enumerate(job for job in summary.jobs if job.state == "failed"):
        lines = last_lines(Path(job.log), _LOG_LINES) if job.log and number < _MOST_LOGS else []
        blocks.append("\n".join([str(job.reason), f"  Its log is {job.log}", *(f"  | {it}" for it in lines)]))
    return "\n\n".join(blocks)


def describe_outcome(summary: BenchResult) -> str:
    counts = Counter(job.state for job in summary.jobs)
    return f"Jobs: {', '.join(f'{n} {state}' for state, n in counts.items())}. The report is {summary.report}"
