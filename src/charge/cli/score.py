"""`charge score`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import charge
from charge.cli import options


def score(
    scene: options.SceneArgument,
    renders: Annotated[
        Path,
        Argument(
            metavar="RENDERS",
            help="Holds <camera>/frame_0416.png for each test view, or other code's output.",
        ),
    ],
    task: options.TaskOption,
    metrics: options.MetricsOption = options.ALL_METRICS,
    frames: options.FramesOption = None,
    downscale: options.DownscaleOption = 1,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the result here, as JSON.")] = None,
    as_json: options.JsonOption = False,
    ssim: options.SsimOption = "standard",
    lpips: options.LpipsOption = "vgg",
    lpips_weights: options.LpipsWeightsOption = None,
    device: options.DeviceOption = None,
    export: Annotated[
        Path | None, Option(metavar="FOLDER", help="The export that other code made these renders from.")
    ] = None,
    background: Annotated[
        str | None, Option(metavar="COLOUR", help="Put translucent renders over black, white or R,G,B.")
    ] = None,
    scheduler: options.SchedulerOption = None,
) -> None:
    """Score anyone's renders of a task's test views."""
    from charge.data.files import require_writable, write_json

    views = charge.open_scene(scene).task(task, options.parse_frames(frames), downscale)
    if out:
        require_writable(out)
    chosen: dict[str, Any] = {
        "metrics": metrics,
        "ssim": ssim,
        "lpips": lpips,
        "lpips_weights": lpips_weights,
        "device": device,
    }
    if scheduler:
        from charge.scoring.protocol import parse_background
        from charge.scoring.render_sources import StatedRenders
        from charge.workflows.cluster import score_on_cluster

        stated = StatedRenders(renders, export, parse_background(background))
        result = score_on_cluster(views, stated, scheduler, **chosen)
    else:
        result = charge.score(views, renders, export=export, background=background, **chosen)
    if out:
        write_json(out, result)
    options.show_result(result, as_json)
