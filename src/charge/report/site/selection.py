"""Which views get pictures. A large report shows fewer, so that its time and size stay bounded."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from charge.report.columns import Column
from charge.report.site.naming import grouped
from charge.report.site.runs import Run
from charge.report.site.sources import renders_folder
from charge.report.site.standings import Block

_BUDGET_PIXELS = 2.6e9  # decoded: about 1,500 of the release's images
_LEAST_COST_PIXELS = 1e5  # of one image, however small
_WORST_LISTED = 5


@dataclass(frozen=True)
class Pick:
    row: int  # in each run's columns
    reason: str


@dataclass(frozen=True)
class Detail:
    views: int
    video_frames: int


FULL = Detail(views=12, video_frames=48)
_STEPS = Detail(2, 0), Detail(2, 12), Detail(4, 24), FULL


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
    runs = [run for run in runs if len(run.frames) == len(runs[0].frames)]
    if not runs:
        return []
    mean = np.mean([_quality(run, column) for run in runs], axis=0)
    known = np.flatnonzero(np.isfinite(mean))
    worst = _worst(mean, runs[0].cameras)
    reasons = dict.fromkeys(worst[:1], "Worst on average" if len(runs) > 1 else "Worst")
    if len(known):
        reasons = {int(known[np.argsort(mean[known])[len(known) // 2]]): "Median"} | reasons
    for row, own in grouped(runs, lambda run: worst_rows(run, column)[0]).items():
        reasons.setdefault(row, f"Worst for {', '.join(run.label for run in own)}")
    for row in worst[1:3]:
        reasons.setdefault(row, "This camera's worst")
    return [Pick(row, reason) for row, reason in reasons.items()]


def plan_details(blocks: Sequence[Block]) -> list[Detail]:
    """Every scene gets two views. Then each step is given to as many as it can be, first scenes first."""
    details, costs = [_STEPS[0]] * len(blocks), [_pixels_a_view(block) for block in blocks]
    left = _BUDGET_PIXELS - _STEPS[0].views * sum(costs)
    for step in _STEPS[1:]:
        for i in sorted(range(len(blocks)), key=lambda i: blocks[i].scenes):
            more = costs[i] * (step.views + step.video_frames - details[i].views - details[i].video_frames)
            if more <= max(left, 0):
                details[i], left = step, left - more
    return details


def _pixels_a_view(block: Block) -> float:
    protocol, renders = block.runs[0].result.protocol, sum(bool(renders_folder(r)) for r in shown_runs(block))
    pixels = (
        max((width * height for width, height in protocol.image_sizes), default=0) * protocol.downscale**2
    )
    return (renders + bool(renders)) * max(pixels, _LEAST_COST_PIXELS)


def _quality(run: Run, column: Column) -> np.ndarray:
    return column.better * run.scores.get(column.key, np.full(len(run.frames), np.nan))


def _worst(quality: np.ndarray, cameras: np.ndarray) -> list[int]:
    """Each camera's worst row, worst first. A bad frame's neighbours would only repeat it."""
    rows = np.argsort(quality, kind="stable")[: np.isfinite(quality).sum()][::-1]
    places = dict(zip(cameras[rows].tolist(), range(len(rows)), strict=True))
    return [int(rows[place]) for place in sorted(places.values(), reverse=True)]
