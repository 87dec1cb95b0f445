"""`charge export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import charge
from charge.cli import options
from charge.convert.exporting.layouts import LAYOUTS


def export(
    scene: options.SceneArgument,
    task: options.TaskOption,
    format: Annotated[str, Option("--format", metavar="NAME", help=f"{', '.join(LAYOUTS)}.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="A new or empty folder, or that of the same export.")],
    frames: options.FramesOption = None,
    downscale: options.DownscaleOption = 1,
    points: Annotated[int, Option(metavar="N", help="At most this many initial points a model.")] = 100_000,
    side_inputs: Annotated[
        str, Option(metavar="depth", help="Use the training views' true depth. The result then says so.")
    ] = "",
    seed: Annotated[int, Option(metavar="N", help="For the initial points.")] = 0,
    copy: Annotated[bool, Option("--copy", help="Copy the images, in place of linking them.")] = False,
) -> None:
    """Write a task in the layout that other training code reads."""
    from charge.runtime.progress import notify

    views = charge.open_scene(scene).task(task, options.parse_frames(frames), downscale)
    done = charge.export_task(
        views, format, out, points=points, side_inputs=side_inputs, seed=seed, copy=copy
    )
    notify(
        f"Wrote {len(views.train)} training and {len(views.test)} test views to {done.folder}. "
        "In the other code's folder, run these lines, which are also in commands.txt:"
    )
    print(*done.commands, sep="\n")
