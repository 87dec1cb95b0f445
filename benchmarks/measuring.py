"""Timing whole processes, each in an empty folder, and printing a Markdown row for each piece of work."""

import json
import os
import re
import shlex
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks.inputs import Inputs

PEERS = Path(__file__).with_name("peers")
HEADINGS = "Work", "Input", "Command", "Python", "Growth", "Beside it"
_REPEAT_FOR_S, _MOST_REPEATS = 2.0, 5


class Measurement(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    stdout: str

    def __str__(self) -> str:
        return f"{seconds(self.wall_s)}, {self.peak_mb:,.0f} MB"


@dataclass(frozen=True)
class Job:
    """Its `files` are links in its working folder, so that its command reads as a user's would."""

    files: Mapping[str, Path] = field(default_factory=dict)
    command: str | None = None  # after `charge`
    python: str | None = None  # after `import charge`
    environment: Mapping[str, str] = field(default_factory=dict)
    serves: bool = False  # the command is timed until it prints its address

    def on(self, **files: Path) -> "Job":
        return replace(self, files={**self.files, **files})


class Bench:
    def __init__(self, options: Namespace) -> None:
        self.options, self.inputs = options, Inputs(options.work, options.model, options.clip)
        self._warm: set[str] = set()

    def wants(self, work: str, input: str) -> bool:
        return bool(re.search(self.options.only, f"{work} {input}"))

    def time(
        self,
        work: str,
        input: str,
        job: Job,
        tenth: Job | None = None,
        peers: Mapping[str, Sequence[object]] | None = None,
        warm_up: bool = True,
    ) -> None:
        """Growth is the job's time and memory over those of `tenth`, the same at a tenth of the size.

        A peer is Python's arguments for the same work.
        """
        if not self.wants(work, input):
            return
        if warm_up and work not in self._warm:  # Kernels compile on their first use.
            self._warm.add(work)
            self.measure(tenth or job)
        command = self.measure(job) if job.command else None
        python = self.measure(replace(job, command=None, serves=False)) if job.python else None
        ours, growth = command or python, ""
        if tenth:
            smaller = self.measure(tenth)
            growth = f"{ours.wall_s / smaller.wall_s:.1f}, {ours.peak_mb / smaller.peak_mb:.1f}"
        others = [_beside(name, self.measure(job, peer), ours) for name, peer in (peers or {}).items()]
        print_row(work, input, command or "", python or "", growth, "; ".join(others))

    def measure(self, job: Job, arguments: Sequence[object] = ()) -> Measurement:
        """The best of a few runs, if they are short. Without `arguments`, the command or else its Python."""
        if not arguments:
            python = ["-c", f"import charge\n{job.python}"]
            arguments = ["-m", "charge", *shlex.split(job.command)] if job.command else python
        runs = [self._run(job, arguments)]
        while sum(run.wall_s for run in runs) < _REPEAT_FOR_S and len(runs) < _MOST_REPEATS:
            runs.append(self._run(job, arguments))
        return min(runs)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with TemporaryDirectory(prefix="scratch-", dir=self.options.work) as folder:
            yield Path(folder)

    def _run(self, job: Job, arguments: Sequence[object]) -> Measurement:
        with self.scratch() as folder:
            for name, target in job.files.items():
                (folder / name).symlink_to(target)
            figures, until = folder / "figures.json", "line" if job.serves else "end"
            meter = [sys.executable, "-IS", Path(__file__).with_name("meter.py"), figures, until]
            line = [*map(str, [*meter, sys.executable, *arguments])]
            done = subprocess.run(
                line, cwd=folder, env=os.environ | job.environment, capture_output=True, text=True
            )
            if done.returncode:
                sys.exit(f"{shlex.join(line[5:])} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
            return Measurement(*json.loads(figures.read_text()), done.stdout)


def seconds(value: float) -> str:
    if value < 0.1:
        return f"{1000 * value:.1f} ms"
    return f"{value:.{2 if value < 1 else 1 if value < 100 else 0}f} s"


def print_row(*cells: Any) -> None:
    padded = [*map(str, cells), *[""] * (len(HEADINGS) - len(cells))]
    print(f"| {' | '.join(padded)} |", flush=True)


def _beside(name: str, theirs: Measurement, ours: Measurement) -> str:
    """A peer that computes scores prints them as JSON."""
    text = f"{name}: {theirs}, **{theirs.wall_s / ours.wall_s:.1f}×**"
    if not theirs.stdout.startswith("{"):
        return text
    summary = json.loads(ours.stdout)["summary"]
    gap = max(abs(summary[key] - value) for key, value in json.loads(theirs.stdout).items())
    return f"{text}, scores within {gap:.0e}"
