"""`charge view`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import charge
from charge.cli import options
from charge.cli.trained import MethodOption


def view(
    scene: options.SceneArgument,
    run: Annotated[
        Path | None,
        Argument(metavar="[RUN]", help="A folder that charge run made from SCENE.", show_default=False),
    ] = None,
    task: Annotated[
        str | None, Option("--task", metavar="TASK", help="Open one task. By default all, or the run's.")
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="0.0.0.0 lets in anyone on the network, with no password.")
    ] = "127.0.0.1",
    port: Annotated[int | None, Option(metavar="N", help="By default, the first free one from 8080.")] = None,
    method: MethodOption = None,
    device: options.DeviceOption = None,
) -> None:
    """Show a scene's cameras and points, and a run's model, in the browser."""
    viewer = charge.view(
        scene, run, task=task, host=host, port=port, method=method, device=device, block=False
    )
    print(viewer.url, flush=True)
    viewer.wait()
