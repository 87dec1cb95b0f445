"""`charge video` and `charge ply`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import charge
from charge.cli import options
from charge.cli.run import stdout_to_stderr
from charge.errors import ChargeError

RunArgument = Annotated[
    Path, Argument(metavar="RUN", help="A folder that charge run made.", show_default=False)
]
MethodOption = Annotated[
    str | None, Option("--method", metavar="METHOD", help="The package.module:Class of a plug-in's run.")
]


def video(
    run: RunArgument,
    out: Annotated[Path, Option(metavar="FILE.mp4", help="The video to write.")],
    path: Annotated[
        Path | None,
        Option(
            metavar="TRANSFORMS.json",
            help="Follow a camera of this file, not a loop among the training ones.",
        ),
    ] = None,
    camera: Annotated[str | None, Option(metavar="NAME", help="Which camera of --path.")] = None,
    frame: Annotated[float | None, Option(metavar="ID", help="Freeze the scene at this frame.")] = None,
    seconds: Annotated[float, Option(metavar="S", help="The video's length.")] = 5.0,
    size: Annotated[str | None, Option(metavar="WxH", help="By default, the cameras' own.")] = None,
    method: MethodOption = None,
    device: options.DeviceOption = None,
) -> None:
    """Film a trained run along a camera path."""
    if camera and not path:
        raise ChargeError("--camera names a camera of a transforms file. Give that file with --path.")
    out, path = out.absolute(), path and path.absolute()  # A plug-in may change the working directory.
    with stdout_to_stderr():
        trained = charge.load_run(run, method, device)
        trained.write_video(
            out,
            trained.camera_path(path, camera) if path else None,
            seconds=seconds,
            time=None if frame is None else trained.time_of(frame),
            size=options.parse_size(size) if size else None,
        )
    print(out)


def ply(
    run: RunArgument,
    out: Annotated[Path, Option(metavar="FILE.ply", help="The file to write.")],
    frame: Annotated[
        float | None, Option(metavar="ID", help="A frame id, or a moment between two. By default the first.")
    ] = None,
    method: MethodOption = None,
) -> None:
    """Export a trained run's Gaussians at one instant, as a standard 3DGS file."""
    out = out.absolute()
    with stdout_to_stderr():
        trained = charge.load_run(run, method, "cpu")
        trained.export_ply(out, trained.time_span[0] if frame is None else trained.time_of(frame))
    print(out)
