"""One job of a graph, and what a worker does with it."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from socket import gethostname
from typing import BinaryIO

from charge.errors import ChargeError
from charge.runtime.confined import Call, call_confined
from charge.runtime.hardware import Check, claim, try_lock, wait_for_lock
from charge.runtime.progress import notify
from charge.workflows.cluster.capacity import Grant

_TAIL_BYTES = 4000


@dataclass(frozen=True)
class Step:
    name: str
    kind: str  # steps of one kind are off their estimates by about the same factor
    call: Call
    grant: Grant | None  # None runs it on the command's own machine, one such step at a time
    expected_s: float
    after: Sequence[str] = ()
    log: Path | None = None  # a step with a log gives no answer


class StepError(ChargeError):
    """The steps that come after the one that failed get its error."""

    def __init__(self, step: str, cause: str) -> None:
        super().__init__(step, cause)  # which Dask rebuilds it from
        self.step, self.cause = step, cause

    def __str__(self) -> str:
        return f"{self.step} failed: {self.cause}"


class StoppedError(Exception):
    """Nobody wants this step any more."""


def execute(
    step: Step, command_id: str, more: Sequence[bytes], check: Check, tell: Callable[[str], None]
) -> bytes | None:
    """Run the step, and `tell` whether it has "started", "finished" or "failed"."""
    finished = f"Finished, for the command {command_id}."
    try:
        with _own_log(step.log, check) as log:
            # When a worker dies, Dask runs again what it had finished.
            if step.log and last_lines(step.log, 1) == [finished]:
                return None
            grant = step.grant or Grant(0, False, {}, 0)
            with claim(grant.cores, grant.gpu, check) as (cores, cards):
                tell("started")
                now = datetime.now(UTC).isoformat(timespec="seconds")
                log.write(f"\nStarted at {now} on {gethostname()}, cores {cores}, GPUs {cards}.\n".encode())
                with _noting_failure(log):
                    answer = call_confined(step.call, more, cores, cards, log, check)
                log.write(f"\n{finished}\n".encode())
    except (ChargeError, OSError) as error:
        tell("failed")
        raise StepError(step.name, str(error)) from None
    tell("finished")
    return None if step.log else answer


def execute_on_worker(step: Step, command_id: str, shared: list[bytes], after: object) -> bytes | None:
    """`after` is only there to make Dask wait for the steps that it holds."""
    from distributed import Status, get_worker

    worker = get_worker()
    key = worker.get_current_task()

    def check() -> None:
        """Dask cannot stop a running task. It marks it, when its command has ended or been killed."""
        task = worker.state.tasks.get(key)
        if task is None or task.state == "cancelled" or worker.status in (Status.closing, Status.closed):
            raise StoppedError

    def tell(state: str) -> None:
        worker.log_event(command_id, (step.name, state))

    return execute(step, command_id, shared, check, tell)


def last_lines(log: Path, count: int) -> list[str]:
    try:
        with log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().decode(errors="replace").splitlines()
    except OSError:
        return []
    return [line for line in lines if line.strip()][-count:]


def wait_for_jobs(logs: Path) -> None:
    """A job's processes hold the lock on its log. Those of an ended command take a moment to notice."""
    for path in logs.rglob("*.log"):
        with path.open("ab") as log:
            if not try_lock(log):
                notify(f"Waiting for the job that writes {path} to stop.")
                wait_for_lock(log, lambda: None)


@contextmanager
def _own_log(path: Path | None, check: Check) -> Iterator[BinaryIO]:
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab", buffering=0) if path else tempfile.TemporaryFile(buffering=0) as log:
        wait_for_lock(log, check)  # so that an attempt never overlaps the one before it
        yield log


@contextmanager
def _noting_failure(log: BinaryIO) -> Iterator[None]:
    try:
        yield
    except ChargeError as error:
        with suppress(OSError):
            log.write(f"Error: {error}\n".encode(errors="replace"))
        raise
