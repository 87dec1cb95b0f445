"""Progress and notices, always on stderr, so that stdout holds nothing but a command's result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

LOG_INTERVAL_S = 30.0
# Markup is off because file and object names may hold brackets.
_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def notify(message: str) -> None:
    _console.print(message)


def describe_duration(seconds: float) -> str:
    for unit_s, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def list_some(names: Sequence[str], most: int = 6) -> str:
    more = len(names) - most
    return (", ".join(names[:most]) or "nothing") + (f" and {more} more" if more > 0 else "")


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield a function to call after each step, with any status: a bar on a terminal, rare lines in a log."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    started = logged = monotonic()
    first = done + 1
    with Progress(
        *columns,
        TimeRemainingColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        console=_console,
        transient=True,
        redirect_stdout=False,
        disable=not _console.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=total, completed=done, status="")

        def advance(status: str = "") -> None:
            nonlocal done, logged, started
            done += 1
            if done == first:  # The first step includes starting up, which says nothing of the rest.
                started = logged = monotonic()
            bar.update(task, completed=done, status=status)
            if bar.disable and monotonic() - logged > LOG_INTERVAL_S:
                logged = monotonic()
                left_s = (logged - started) / (done - first) * (total - done)
                left = f"about {describe_duration(left_s)} left"
                notify(", ".join(filter(None, (f"{title}: {done}/{total}", status, left))))

        yield advance


class LiveLines(Live):
    """Lines that are redrawn in place, below any notices, if stderr is a terminal."""

    def __init__(self) -> None:
        super().__init__(console=_console, transient=True, auto_refresh=False, redirect_stdout=False)
        self.is_shown = _console.is_terminal

    def show(self, lines: list[str]) -> None:
        self.update(Text("\n".join(lines), no_wrap=True, overflow="ellipsis"), refresh=True)
