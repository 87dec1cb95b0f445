"""What a `bench` command did, or would do, as text."""

import shutil
from collections import Counter
from pathlib import Path

from rich.filesize import decimal as describe_bytes

from charge.report.table import format_table
from charge.runtime.progress import describe_duration
from charge.workflows.bench.summary import BenchResult
from charge.workflows.cluster.steps import last_lines

_LOG_LINES, _MOST_LOGS = 20, 10


def describe_jobs(summary: BenchResult) -> str:
    rows = [["Job", "State", "Parts", "Time", "Disk", "Needs"]]
    for job in summary.jobs:
        time, disk = describe_duration(job.expected_s), describe_bytes(job.expected_bytes)
        cost = [str(job.parts), time, disk, job.needs] if job.parts else [""] * 4
        rows.append([job.name, job.state, *cost])
    return f"{format_table(rows)}\n\n{describe_plan(summary)}"


def describe_plan(summary: BenchResult) -> str:
    to_do = sum(job.state != "done before" for job in summary.jobs)
    if not to_do:
        return f"All {len(summary.jobs)} jobs are already done."
    out = Path(summary.out)
    free = shutil.disk_usage(next(folder for folder in (out, *out.parents) if folder.exists())).free
    room = f"{'only ' if summary.expected_bytes > free else ''}{describe_bytes(free)} is free"
    plan = (
        f"{to_do} of {len(summary.jobs)} jobs are to do, up to {summary.slots} at once. Expect about "
        f"{describe_duration(summary.expected_s)}, and {describe_bytes(summary.expected_bytes)} in {out} "
        f"({room})."
    )
    return "\n".join([plan, *summary.notes])


def describe_failures(summary: BenchResult) -> str:
    blocks = []
    for number, job in enumerate(job for job in summary.jobs if job.state == "failed"):
        lines = last_lines(Path(job.log), _LOG_LINES) if job.log and number < _MOST_LOGS else []
        blocks.append("\n".join([str(job.reason), f"  Its log is {job.log}", *(f"  | {it}" for it in lines)]))
    return "\n\n".join(blocks)


def describe_outcome(summary: BenchResult) -> str:
    counts = Counter(job.state for job in summary.jobs)
    return f"Jobs: {', '.join(f'{n} {state}' for state, n in counts.items())}. The report is {summary.report}"
