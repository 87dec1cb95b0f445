"""Moving superseded work out of the way. It is the user's to delete."""

from datetime import UTC, datetime
from pathlib import Path

from charge.data.files import LOCK_NAME
from charge.runtime.progress import notify
from charge.workflows.bench.jobs import Job


def disown_result(folder: Path) -> None:
    """So that no report, which searches folders for results, takes it for a current one."""
    if (folder / "result.json").exists():
        (folder / "result.json").replace(folder / "result.superseded")


def set_aside(job: Job, why: object) -> None:
    """The record of the settings goes last. If this is interrupted, the next attempt sees the same need."""
    target = job.out / "superseded" / job.name / datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%f")
    notify(f"Moving the earlier work to {target}, to start again. {why}")
    target.mkdir(parents=True)
    disown_result(job.folder)
    for path in sorted(job.folder.iterdir(), key=lambda path: path.suffix == ".json"):
        if path.name != LOCK_NAME:
            path.rename(target / path.name)
