"""What each plot shows. The page draws it as SVG, and `plot_pdf` as PDF, with a panel for each score."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from charge.report.columns import Column, columns
from charge.report.site.facts import facts_of
from charge.report.site.folder import slug
from charge.report.site.grouping import grouped
from charge.report.site.standings import Block, Mean, Row
from charge.report.site.tables import describe_block, describe_scenes, task_title
from charge.report.wording import describe_sizes

PALETTE = (
    *("#2f7fe0", "#ee7a1a", "#1fa97a", "#dc4458", "#9463dd"),
    *("#b8960c", "#19aec9", "#e066b5", "#7a9e1f", "#8a8f9c"),
)
Styles = Mapping[str, int]  # by label: its colour, and after the palette's end also its marker and dashes
_SHORTEST_S = 0.1  # a logarithmic axis has no zero


class Series(msgspec.Struct):
    label: str
    style: int
    x: list[float]
    y: dict[str, list[float | None]]  # by score
    half_widths: dict[str, list[float | None]] = {}
    names: list[str] = []  # of the points


class Plot(msgspec.Struct, kw_only=True):
    pdf: str
    title: str
    x_label: str
    columns: list[Column]
    series: list[Series]
    log_x: bool = False
    joined: bool = False


class _Point(NamedTuple):
    x: float
    block: Block
    row: Row

    @property
    def name(self) -> str:
        return f"{task_title(self.block)}, {describe_scenes(self.block)}"

    def mean(self, column: Column) -> Mean | None:
        """Only where it is ranked."""
        return self.row.means[column.key] if self.row in self.block.contenders(column) else None


def over_time(block: Block, name: str, styles: Styles) -> Plot | None:
    """For one scene's block: each frame's mean over the test cameras and the seeds."""
    series = [_over_time(row, block.columns, styles[row.label]) for row in block.rows if row.runs]
    if max(len(each.x) for each in series) < 2:
        return None
    return Plot(
        pdf=f"plots/time-{name}.pdf",
        title=_title(block),
        x_label="Frame",
        columns=block.columns,
        series=series,
        joined=True,
    )


def against_difficulty(blocks: Sequence[Block], styles: Styles) -> list[Plot]:
    """One protocol and size to a plot: its tasks' means, and then its scenes."""
    plots = []
    with_overlap = [block for block in blocks if any("fov_overlap" in row.means for row in block.rows)]
    for convention, family in grouped(with_overlap, lambda b: b.runs[0].convention).items():
        scenes = [scene for block in family for scene in block.by_scene.values()]
        levels = {"Each task": family} if 1 < len(family) < len(scenes) else {}
        for level, members in (levels | {"Each scene and task": scenes}).items():
            parts = level, convention.data_set, describe_sizes(convention.sizes), convention.protocol_id
            title = " · ".join(filter(None, parts))
            points = [
                _Point(row.means["fov_overlap"].value, block, row)
                for block in members
                for row in block.ranked
                if "fov_overlap" in row.means
            ]
            x_label = "Field-of-view overlap (lower is harder)"
            plots.append(_scatter(f"difficulty-{slug(title)}", title, x_label, points, styles))
    return [plot for plot in plots if plot.series and plot.columns]


def against_training_time(blocks: Sequence[Block], styles: Styles) -> list[Plot]:
    plots = []
    for block in blocks:
        times = {row: time for row in block.ranked if (time := facts_of(block, row).get("training_s"))}
        if not times:
            continue
        points = [_Point(max(time.value or 0, _SHORTEST_S), block, row) for row, time in times.items()]
        title = _title(block)
        if len({time.detail for time in times.values()}) > 1:
            title += " · timed on different devices"
        name = f"training-{slug(block.task, unique=(block.runs[0].contest, title))}"
        x_label = f"{'Running' if block.static else 'Training'} time in seconds (at least {_SHORTEST_S})"
        plots.append(_scatter(name, title, x_label, points, styles, log_x=True))
    return [plot for plot in plots if plot.columns]


def _title(block: Block) -> str:
    return f"{'Static, ' if block.static else ''}{task_title(block)} · {describe_block(block)}"


def _over_time(row: Row, shown: Sequence[Column], style: int) -> Series:
    timelines = [run.timeline for run in row.runs]
    frames, place = np.unique(np.concatenate([own for own, _ in timelines]), return_inverse=True)
    y = {}
    for column in shown:
        parts = [scores.get(column.key, np.full(len(own), np.nan)) for own, scores in timelines]
        known = np.isfinite(values := np.concatenate(parts))
        sums = np.bincount(place[known], values[known], len(frames))
        with np.errstate(invalid="ignore"):
            y[column.key] = _rounded(sums / np.bincount(place[known], minlength=len(frames)), column)
    return Series(row.label, style, frames.tolist(), y)


def _scatter(
    name: str, title: str, x_label: str, points: list[_Point], styles: Styles, log_x: bool = False
) -> Plot:
    shown = [column for column in columns(key for it in points for key in it.row.means) if column.better]
    series = []
    for label, own in grouped(points, lambda point: point.row.label).items():
        each = Series(label, styles[label], [it.x for it in own], {}, names=[it.name for it in own])
        for column in shown:
            means = [point.mean(column) for point in own]
            each.y[column.key] = _rounded((mean.value if mean else None for mean in means), column)
            if log_x:  # Among many tasks' points, the bars would hide them.
                widths = (mean.half_width if mean else None for mean in means)
                each.half_widths[column.key] = _rounded(widths, column)
        series.append(each)
    return Plot(
        pdf=f"plots/{name}.pdf", title=title, x_label=x_label, columns=shown, series=series, log_x=log_x
    )


def _rounded(values: Iterable[float | None], column: Column) -> list[float | None]:
    numbers = np.fromiter(values, float).round(column.decimals + 1)
    return np.where(np.isfinite(numbers), numbers, np.array(None)).tolist()
