"""Handing a graph of steps to Dask, and following it to its end. Dask decides what runs where and when."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event
from typing import TYPE_CHECKING, Any

from charge.runtime.confined import pack, unpack
from charge.runtime.progress import notify
from charge.workflows.cluster.board import Board, chain_s
from charge.workflows.cluster.connection import lost_scheduler
from charge.workflows.cluster.steps import Step, StepError, StoppedError, execute, execute_on_worker

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_RETRIES = 2


@dataclass
class Outcome:
    answers: dict[str, Any] = field(default_factory=dict)  # of each step that finished
    failures: dict[str, StepError] = field(default_factory=dict)  # of the others


def dispatch(
    client: "Client", steps: Sequence[Step], slots: int, retries: int = DEFAULT_RETRIES, shared: Any = None
) -> Outcome:
    """Each step comes after those that it needs. `shared` is sent once, as every step's last argument."""
    with Board(steps, slots, retries) as board:
        run = _Dispatch(client, steps, retries, board, shared)
        try:
            return run.follow()
        except KeyboardInterrupt:
            notify("Stopping. Finished work is kept: run the same command to go on.")
            raise
        finally:
            run.stop()


def dispatch_all(client: "Client", steps: Sequence[Step], slots: int, shared: Any = None) -> list[Any]:
    """Every step's answer, or else the first failure."""
    outcome = dispatch(client, steps, slots, shared=shared)
    if outcome.failures:
        raise next(iter(outcome.failures.values()))
    return [outcome.answers[step.name] for step in steps]


class _Dispatch:
    def __init__(
        self, client: "Client", steps: Sequence[Step], retries: int, board: Board, shared: Any
    ) -> None:
        self._client, self._steps, self._retries, self._board = client, steps, retries, board
        self._here = ThreadPoolExecutor(1)  # for the steps that run on this machine
        self._id = secrets.token_hex(8)
        self._priorities = chain_s(steps, lambda step: step.expected_s)
        self._news: SimpleQueue[Callable[[], None]] = SimpleQueue()  # from other threads, to run on ours
        self._stopping = Event()
        self._futures: dict[str, Any] = {}
        self._held: dict[str, list[Step]] = defaultdict(list)  # by the step on this machine that they await
        self._outcome = Outcome()
        self._shared = []
        if shared is not None:
            self._shared.append(client.submit(bytes, pack(shared), key=f"shared-{self._id}"))

    def follow(self) -> Outcome:
        try:
            self._client.subscribe_topic(self._id, lambda event: self._tell(*event[1]))
            for step in self._steps:
                self._submit(step)
            while len(self._outcome.answers) + len(self._outcome.failures) < len(self._steps):
                with suppress(Empty):
                    self._news.get(timeout=0.25)()
                self._board.refresh()
                self._require_scheduler()
        except Exception:
            self._require_scheduler()
            raise
        return self._outcome

    def stop(self) -> None:
        self._stopping.set()
        if self._client.status == "running":
            with suppress(OSError):
                self._client.cancel([future for future in self._futures.values() if not future.done()])
                self._client.unsubscribe_topic(self._id)
        self._here.shutdown(cancel_futures=True)

    def _require_scheduler(self) -> None:
        stream = self._client.scheduler_comm
        if self._client.status != "running" or stream is None or stream.comm.closed():
            raise lost_scheduler() from None

    def _tell(self, name: str, state: str) -> None:
        self._news.put(partial(self._board.note, name, state))

    def _submit(self, step: Step) -> None:
        for name in step.after:
            if name in self._outcome.failures:
                return self._ended(step, self._outcome.failures[name])
            if name not in self._futures and name not in self._outcome.answers:
                return self._held[name].append(step)
        future: Any
        if step.grant is None:
            future = self._here.submit(self._execute_here, step)
        else:
            future = self._futures[step.name] = self._client.submit(
                partial(execute_on_worker, step, self._id),
                self._shared,
                [self._futures[name] for name in step.after if name in self._futures],
                key=("charge", self._id, len(self._futures)),
                resources=step.grant.resources if step.grant.restricted else None,
                priority=self._priorities[step.name],
                retries=self._retries,
            )
            self._release(step)
        future.add_done_callback(lambda done: self._news.put(partial(self._collect, step, done)))

    def _execute_here(self, step: Step) -> bytes | None:
        def check() -> None:
            if self._stopping.is_set():
                raise StoppedError

        check()
        attempt = partial(execute, step, self._id, (), check, partial(self._tell, step.name))
        for _ in range(self._retries):
            with suppress(StepError):
                return attempt()
        return attempt()

    def _collect(self, step: Step, future: Any) -> None:
        if future.cancelled():
            raise lost_scheduler()
        if (error := future.exception()) is None:
            self._outcome.answers[step.name] = None if step.log else unpack(future.result())
        elif not isinstance(error, StepError):
            error = StepError(step.name, f"{type(error).__name__}: {error}")
        self._ended(step, error)

    def _ended(self, step: Step, error: StepError | None) -> None:
        if error:
            self._outcome.failures[step.name] = error
        self._board.ended(step.name, error)
        self._release(step)

    def _release(self, step: Step) -> None:
        for waiting in self._held.pop(step.name, []):
            self._submit(waiting)
