"""Keeping a part of the page in step with the controls, without ever queueing work."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from time import monotonic
from typing import Generic, TypeVar

from charge.errors import ChargeError

State = TypeVar("State")
_MAX_REST_S = 0.5


def describe_failure(error: Exception) -> str:
    return str(error) if isinstance(error, ChargeError) else f"{type(error).__name__}: {error}"


@dataclass(frozen=True)
class Follower(Generic[State]):
    """Draws the latest state whenever it has changed, and skips those that came while it was drawing."""

    wanted: Callable[[], State]
    draw: Callable[[State], None]
    per_second: float = 24  # at most
    share: float = 1.0  # of the time that it may spend drawing, so that it leaves the cores to others

    def run(self, closed: Event, report: Callable[[str], None]) -> None:
        drawn: object = object()
        rest_s = 0.0
        while not closed.wait(rest_s):
            started = monotonic()
            if (state := self.wanted()) != drawn:
                drawn = state
                try:
                    self.draw(state)
                except Exception as error:  # A plug-in may fail at one viewpoint and work at the next.
                    report(describe_failure(error))
            spent_s = monotonic() - started
            rest_s = max(1 / self.per_second - spent_s, min(spent_s / self.share - spent_s, _MAX_REST_S))
