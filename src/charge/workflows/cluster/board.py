"""What is running and how long the rest will take: a live display on a terminal, and lines in a log."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Self

from charge.runtime.progress import LOG_INTERVAL_S, LiveLines, describe_duration, notify
from charge.workflows.cluster.steps import Step, StepError, last_lines

_MOST_SHOWN = 12


def chain_s(steps: Sequence[Step], seconds: Callable[[Step], float]) -> dict[str, float]:
    """For each step, the time from its start to the end of the longest chain that waits for it."""
    chains: dict[str, float] = defaultdict(float)
    for step in reversed(steps):
        chains[step.name] += seconds(step)
        for name in step.after:
            chains[name] = max(chains[name], chains[step.name])
    return chains


def whole_s(steps: Sequence[Step], slots: int, seconds: Callable[[Step], float]) -> float:
    """The least time for them all: that of the busiest resource, or of the longest chain."""
    on_workers = sum(seconds(step) * step.grant.slots for step in steps if step.grant) / slots
    here = sum(seconds(step) for step in steps if not step.grant)
    return max(on_workers, here, *chain_s(steps, seconds).values())


class Board:
    def __init__(self, steps: Sequence[Step], slots: int, retries: int) -> None:
        self._left = {step.name: step for step in steps}
        self._total, self._slots, self._retries = len(steps), slots, retries
        self._started: dict[str, float] = {}
        self._failed_attempts: dict[str, int] = defaultdict(int)
        self._failed = 0
        # By kind, the seconds that finished steps took and were expected to. Both start as if from one
        # short step, so that a step with nothing to do cannot upset the forecast.
        self._pace: dict[str, list[float]] = defaultdict(lambda: [10.0, 10.0])
        self._live = LiveLines()
        self._began = self._shown = monotonic()

    def __enter__(self) -> Self:
        self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._live.stop()

    def note(self, name: str, state: str) -> None:
        if name not in self._left:
            return
        if state == "started":
            self._started[name] = monotonic()
        elif state == "failed":
            self._started.pop(name, None)
            self._failed_attempts[name] += 1
            if self._failed_attempts[name] <= self._retries:
                notify(f"{name} failed, and will be tried again.")

    def ended(self, name: str, error: StepError | None) -> None:
        step, started = self._left.pop(name), self._started.pop(name, None)
        self._failed += bool(error)
        if error and error.step == name:
            notify(f"{name} has failed.")
        elif started and not error:
            self._pace[step.kind][0] += monotonic() - started
            self._pace[step.kind][1] += step.expected_s

    def refresh(self) -> None:
        log_interval_s = max(LOG_INTERVAL_S, (self._shown - self._began) / 20)  # a study lasts for days
        if monotonic() - self._shown < (1 if self._live.is_shown else log_interval_s):
            return
        self._shown = monotonic()
        if self._live.is_shown:
            self._live.show(self.lines())
        else:
            notify("\n".join(self.lines()))

    def lines(self) -> list[str]:
        left = describe_duration(whole_s(list(self._left.values()), self._slots, self._left_s))
        failed = f", {self._failed} failed" if self._failed else ""
        running = f"{len(self._started)} running" if self._started else "waiting for a worker"
        done = self._total - len(self._left) - self._failed
        lines = [f"{done} of {self._total} steps done{failed}, {running}, about {left} left"]
        for name, started in list(self._started.items())[:_MOST_SHOWN]:
            log = self._left[name].log
            latest = [line for line in last_lines(log, 1) if not line.startswith("Started")] if log else []
            lines.append("  ".join(["", name, describe_duration(monotonic() - started), *latest]))
        return lines

    def _left_s(self, step: Step) -> float:
        took_s, expected_s = self._pace[step.kind]
        spent_s = monotonic() - self._started[step.name] if step.name in self._started else 0
        return max(step.expected_s * took_s / expected_s - spent_s, spent_s / 10)
