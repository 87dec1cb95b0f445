"""Plots as PDF."""

import io
import math
import warnings
from typing import Final

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from charge.report.site.plots import PALETTE, Plot, Series

_STYLE = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # like a paper's Times, and quick to embed
    "font.size": 9,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "pdf.compression": 1,
    "text.parse_math": False,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # a fixed place, since searching for one measures every tick
}
_MARKERS = "osD"
_DASHES: Final = "-", "--", ":"
_PANEL_IN, _MARGIN_IN, _LEGEND_ROW_IN = (2.8, 2.1), 0.6, 0.18
_ACROSS = 4


class PdfWriter:
    """Keeps its axes from plot to plot, because making them takes longer than drawing on them."""

    def __init__(self) -> None:
        self._figures: dict[tuple[int, bool], Figure] = {}

    def draw(self, plot: Plot) -> bytes:
        # The user's own matplotlibrc, with usetex for one, must not turn a name into markup.
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            shape = len(plot.columns), plot.log_x
            if shape not in self._figures:
                self._figures[shape] = _blank_figure(*shape)
            figure = self._figures[shape]
            for axes, column in zip(figure.axes, plot.columns, strict=True):
                unit = f" ({column.unit})" if column.unit else ""
                axes.set_title(f"{column.title}{unit} {column.arrow}")
                _draw_panel(axes, plot, column.key)
            _caption(figure, plot)
            file = io.BytesIO()
            figure.savefig(file, format="pdf", metadata={"CreationDate": None})
        return file.getvalue()


def _blank_figure(panels: int, log_x: bool) -> Figure:
    figure = Figure()
    grid = figure.add_gridspec(math.ceil(panels / _ACROSS), min(panels, _ACROSS))
    for place in range(panels):
        axes = figure.add_subplot(grid[place], xscale="log" if log_x else "linear")
        axes.grid(axis="y", color="0.9", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_label_coords(0.5, -0.17)
        axes.yaxis.set_label_coords(-0.2, 0.5)
    return figure


def _draw_panel(axes: Axes, plot: Plot, key: str) -> None:
    for line in list(axes.lines):
        line.remove()
    for series in plot.series:
        x, y = np.array(series.x), np.array(series.y[key], float)
        axes.add_line(_line(series, plot.joined, x, y))
        for at, middle, width in zip(x, y, series.half_widths.get(key, ()), strict=False):
            if width is not None:
                colour = PALETTE[series.style % len(PALETTE)]
                axes.add_line(Line2D([at, at], [middle - width, middle + width], color=colour, linewidth=0.8))
    axes.relim()
    axes.autoscale()
    axes.set_xlabel(plot.x_label)
    if plot.log_x:
        x = np.concatenate([series.x for series in plot.series])
        axes.set_xlim(10 ** np.floor(np.log10(x.min() / 1.2)), 10 ** np.ceil(np.log10(x.max() * 1.2)))
    axes.xaxis.set_major_locator(
        LogLocator(numticks=6) if plot.log_x else MaxNLocator(4, integer=plot.joined)
    )


def _line(series: Series, joined: bool, x: np.ndarray, y: np.ndarray) -> Line2D:
    turn, colour = divmod(series.style, len(PALETTE))
    if joined:
        return Line2D(x, y, color=PALETTE[colour], linewidth=1.1, linestyle=_DASHES[turn % len(_DASHES)])
    return Line2D(x, y, color=PALETTE[colour], linestyle="", marker=_MARKERS[turn % len(_MARKERS)], ms=4)


def _caption(figure: Figure, plot: Plot) -> None:
    """The layout is set by hand: Matplotlib's own would draw everything twice."""
    across, down = min(len(plot.columns), _ACROSS), math.ceil(len(plot.columns) / _ACROSS)
    width_in = max(across, 2) * _PANEL_IN[0]
    longest_in = 0.6 + 0.07 * max(len(series.label) for series in plot.series)
    side_by_side = max(int(width_in / longest_in), 1)
    legend_in = 0.1 + _LEGEND_ROW_IN * math.ceil(len(plot.series) / side_by_side)
    height_in = down * _PANEL_IN[1] + _MARGIN_IN + legend_in
    figure.set_size_inches(width_in, height_in)
    figure.subplots_adjust(
        left=_MARGIN_IN / width_in,
        right=1 - 0.3 / width_in,
        bottom=(legend_in + 0.5) / height_in,
        top=1 - _MARGIN_IN / height_in,
        wspace=0.3,
        hspace=0.55,
    )
    figure.suptitle(plot.title, y=1 - 0.1 / height_in, fontsize=10)
    figure.legends.clear()
    handles = [_line(series, plot.joined, np.empty(0), np.empty(0)) for series in plot.series]
    labels = [series.label for series in plot.series]
    figure.legend(handles, labels, loc="lower center", ncols=side_by_side, frameon=False)
