"""`charge info`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from charge.cli import options


def info(
    path: Annotated[Path, Argument(metavar="SCENE", help="A scene, or a folder above several.")],
    as_json: options.JsonOption = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the flow histogram here, as .png, .svg or .pdf.")
    ] = None,
) -> None:
    """Describe scenes: counts, dynamic share, flow, camera speed, and each task's difficulty."""
    from charge.data.files import encode_json
    from charge.report.flow_plot import require_plot_path, write_flow_plot
    from charge.report.info_text import format_info
    from charge.scoring.info import describe

    if plot:
        require_plot_path(plot)
    described = describe(path)
    if as_json:
        sys.stdout.buffer.write(encode_json(described))
    else:
        print(format_info(described))
    if plot:
        write_flow_plot(described, plot)
