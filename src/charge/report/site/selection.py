"""Which runs and views get pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from charge.report.columns import Column
from charge.report.site.grouping import grouped
from charge.report.site.runs import Run
from charge.report.site.sources import renders_folder
from charge.report.site.standings import Block
from charge.report.wording import list_labels

_WORST_LISTED = 5


@dataclass(frozen=True)
class Pick:
    row: int  # in each run's columns
    reason: str


def shown_runs(block: Block) -> list[Run]:
    """For each row of a scene's block, its lowest seed that still has renders, or else its lowest."""
    rows = [row for row in block.rows if row.runs]
    return [min(row.runs, key=lambda run: (not renders_folder(run), run.seed or 0)) for row in rows]


def judged_by(block: Block) -> Column | None:
    """The score that decides which views are worst: the first that the most runs have."""

    def runs_with(column: Column) -> int:
        return sum(bool(np.isfinite(_quality(run, column)).any()) for run in block.runs)

    return max((c for c in block.columns if c.better and runs_with(c)), key=runs_with, default=None)


def worst_rows(run: Run, column: Column) -> list[int]:
    return _worst(_quality(run, column), run.cameras)[:_WORST_LISTED]


def pick_views(runs: Sequence[Run], column: Column) -> list[Pick]:
    """A typical view, the worst on average, each method's own worst, and other cameras' worst."""
    runs = [run for run in runs if np.isfinite(_quality(run, column)).any()]
    if not runs:
        return []
    mean = np.mean([_quality(run, column) for run in runs], axis=0)
    worst, reasons = _worst(mean, runs[0].cameras), {}
    if worst:
        worst_first = _worst_first(mean)
        reasons[worst_first[len(worst_first) // 2]] = "Median"
        reasons[worst[0]] = "Worst on average" if len(runs) > 1 else "Worst"
    for row, own in grouped(runs, lambda run: worst_rows(run, column)[0]).items():
        reasons.setdefault(row, f"Worst for {list_labels(run.label for run in own)}")
    for row in worst[1:3]:
        reasons.setdefault(row, "This camera's worst")
    return [Pick(row, reason) for row, reason in reasons.items()]


def _quality(run: Run, column: Column) -> np.ndarray:
    return column.better * run.scores.get(column.key, np.full(len(run.frames), np.nan))


def _worst(quality: np.ndarray, cameras: np.ndarray) -> list[int]:
    """Each camera's worst row, worst first. A bad frame's neighbours would only repeat it."""
    by_camera = grouped(_worst_first(quality), lambda row: cameras[row])
    return [rows[0] for rows in by_camera.values()]


def _worst_first(quality: np.ndarray) -> list[int]:
    """The rows that have a score."""
    return np.argsort(quality, kind="stable")[: np.isfinite(quality).sum()].tolist()
