"""The histogram of flow in dynamic regions, as in the paper's Figure 3."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from charge.data.files import require_writable, write_atomically
from charge.errors import ChargeError
from charge.metrics.statistics import FLOW_EDGES_PX
from charge.report.wording import describe_sizes

if TYPE_CHECKING:
    from charge.scoring.info import Content, Info

_FORMATS = (".png", ".svg", ".pdf")


def drawn_edges_px() -> np.ndarray:
    """On a logarithmic axis, the two open-ended bins are as wide as the others."""
    inner_px = FLOW_EDGES_PX[1:]
    ratio = inner_px[1] / inner_px[0]
    return np.r_[inner_px[0] / ratio, inner_px, inner_px[-1] * ratio]


def require_plot_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise ChargeError(f"{path}: a plot's name must end in one of {', '.join(_FORMATS)}.")
    require_writable(path)


def write_flow_plot(info: "Info", path: Path) -> None:
    require_plot_path(path)
    if not any(info.total.flow_histogram or []):
        raise ChargeError(
            f"{path} was not drawn: no view has both a dynamic pixel and its forward flow. Leave out --plot."
        )
    from matplotlib.figure import Figure  # Here, because it takes half a second.

    figure = Figure(figsize=(7.5, 4), dpi=150, layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log")
    edges_px = drawn_edges_px()

    def percentages(content: "Content") -> np.ndarray:
        counts = np.array(content.flow_histogram)
        return 100 * counts / counts.sum()

    handles = [axes.stairs(percentages(info.total), edges_px, fill=True, color="0.85")]
    labels = ["All scenes" if len(info.scenes) > 1 else info.scenes[0].name]
    for scene in info.scenes:
        if any(scene.flow_histogram or []):
            outline = axes.stairs(percentages(scene), edges_px, linewidth=1.5)
            if len(info.scenes) > 1:
                handles.append(outline)
                labels.append(scene.name)
    for text in figure.legend(handles, labels, loc="outside right upper", frameon=False).get_texts():
        text.set_parse_math(False)
    sizes = describe_sizes(info.total.sizes)
    axes.set_xlabel(f"Flow to the next frame, in pixels at {sizes} (the first bin includes 0)")
    axes.set_ylabel("Share of dynamic pixels, %")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)

    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower())
    write_atomically(path, picture.getvalue())
