"""`charge run-static` and `charge score-static`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import charge
from charge.cli import options
from charge.cli.run import PresetOption, SeedOption, SettingsOption, stdout_to_stderr
from charge.methods.static.registry import BUILT_IN
from charge.scoring.static.rules import PROTOCOLS, VIEW_METRICS

if TYPE_CHECKING:
    from charge.data.static_results import StaticResult

_ALL_METRICS = ",".join(VIEW_METRICS)
_Metrics = Annotated[
    str, Option("--metrics", metavar="NAMES", help="Of the novel views. Cameras and depth are always scored.")
]
_Protocol = Annotated[str, Option("--protocol", metavar="NAME", help=f"{', '.join(PROTOCOLS)}.")]


def run_static(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL",
            help=f"{', '.join(BUILT_IN)}, an installed plug-in, or package.module:Class.",
        ),
    ],
    scene: options.SceneArgument,
    task: Annotated[
        str,
        Option(
            "--task",
            metavar="TASK",
            help="dense, sparse-3, sparse-6 or sparse-9. Several, with commas, go to RUN/<task>.",
        ),
    ],
    out: Annotated[Path, Option(metavar="RUN", help="The folder for predictions/ and result.json.")],
    python: Annotated[
        Path | None, Option(metavar="FILE", help="The Python of the model's environment.")
    ] = None,
    checkout: Annotated[
        Path | None, Option(metavar="FOLDER", help="A clone of its makers' repository.")
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="SOURCE", help="Other weights: a folder, or a name on huggingface.co.")
    ] = None,
    preset: PresetOption = "quick",
    settings: SettingsOption = None,
    seed: SeedOption = 0,
    protocol: _Protocol = "charge",
    metrics: _Metrics = _ALL_METRICS,
    frames: options.FramesOption = None,
    downscale: options.DownscaleOption = 1,
    as_json: options.JsonOption = False,
    lpips_weights: options.LpipsWeightsOption = None,
    device: options.DeviceOption = None,
) -> None:
    """Find cameras, depth and novel views from images alone, and score them. Run it again to resume."""
    where = {"python": python, "checkout": checkout, "weights": weights}
    tasks = [name.strip() for name in task.split(",")]
    with stdout_to_stderr():
        results = charge.run_static(
            model,
            scene,
            tasks if len(tasks) > 1 else tasks[0],
            out,
            preset=preset,
            settings=options.parse_settings(settings or []) | {key: str(v) for key, v in where.items() if v},
            seed=seed,
            frames=options.parse_frames(frames),
            downscale=downscale,
            protocol=protocol,
            metrics=metrics,
            lpips_weights=lpips_weights,
            device=device,
        )
    _show(results, as_json)


def score_static(
    scene: options.SceneArgument,
    predictions: Annotated[
        Path, Argument(metavar="PREDICTIONS", help="Holds frame_0416.npz for each instant.")
    ],
    task: Annotated[str, Option("--task", metavar="TASK", help="dense, sparse-3, sparse-6 or sparse-9.")],
    protocol: _Protocol = "charge",
    metrics: _Metrics = _ALL_METRICS,
    frames: options.FramesOption = None,
    downscale: options.DownscaleOption = 1,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the result here, as JSON.")] = None,
    renders: Annotated[Path | None, Option(metavar="FOLDER", help="Keep the novel views here.")] = None,
    as_json: options.JsonOption = False,
    lpips_weights: options.LpipsWeightsOption = None,
    device: options.DeviceOption = None,
) -> None:
    """Score anyone's cameras, depth and Gaussians."""
    from charge.data.files import require_writable, write_json

    views = charge.open_scene(scene).task(task, options.parse_frames(frames), downscale)
    if out:
        require_writable(out)
    result = charge.score_static(
        views,
        predictions,
        protocol=protocol,
        metrics=metrics,
        lpips_weights=lpips_weights,
        device=device,
        renders=renders,
    )
    if out:
        write_json(out, result)
    _show(result, as_json)


def _show(results: "StaticResult | list[StaticResult]", as_json: bool) -> None:
    from charge.data.files import encode_json
    from charge.report.terminal import print_results

    if as_json:
        sys.stdout.buffer.write(encode_json(results))
    else:
        print_results(*(results if isinstance(results, list) else [results]))
