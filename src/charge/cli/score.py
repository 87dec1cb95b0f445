"""`charge score`."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import charge
from charge.cli import options
from charge.errors import ChargeError


def score(
    scene: options.SceneArgument,
    renders: Annotated[
        list[Path],
        Argument(
            metavar="RENDERS...",
            help="Holds <camera>/frame_0416.png for each test view, or other code's output. "
            "Several methods' folders share the work on the true images.",
        ),
    ],
    task: options.TaskOption,
    metrics: options.MetricsOption = options.ALL_METRICS,
    frames: options.FramesOption = None,
    downscale: options.DownscaleOption = 1,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the result here, as JSON. For several, a folder.")
    ] = None,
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
    from charge.data.files import encode_json, require_writable, write_json
    from charge.report.terminal import print_results

    views = charge.open_scene(scene).task(task, options.parse_frames(frames), downscale)
    folders = _by_name(renders)
    files = _result_files(out, list(folders)) if out else {}
    for file in files.values():
        require_writable(file)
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

        colour = parse_background(background)
        results = {
            name: score_on_cluster(views, StatedRenders(folder, export, colour), scheduler, **chosen)
            for name, folder in folders.items()
        }
    else:
        results = charge.score(views, folders, export=export, background=background, **chosen)
    for name, file in files.items():
        write_json(file, results[name])
    if len(results) == 1:
        options.show_result(results.popitem()[1], as_json)
    elif as_json:
        sys.stdout.buffer.write(encode_json(results))
    else:
        print_results(*results.values())


def _by_name(folders: list[Path]) -> dict[str, Path]:
    """`runs/a/renders` and `runs/b/renders` are `a` and `b`."""
    paths = [Path(os.path.normpath(folder.absolute())) for folder in folders]
    if repeated := [path for path in paths if paths.count(path) > 1]:
        raise ChargeError(f"{repeated[0]} is named twice. Name each folder of renders once.")
    while len(paths) > 1 and len({path.name for path in paths}) == 1:
        paths = [path.parent for path in paths]
    above = os.path.commonpath([path.parent for path in paths])
    return {path.relative_to(above).as_posix(): folder for path, folder in zip(paths, folders, strict=True)}


def _result_files(out: Path, names: list[str]) -> dict[str, Path]:
    if len(names) == 1:
        return {names[0]: out}
    if out.suffix.lower() == ".json":
        raise ChargeError(f"--out {out} is one file, for {len(names)} results. Name a folder.")
    return {name: out / f"{name}.json" for name in names}
