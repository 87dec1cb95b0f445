"""`charge run`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import charge
from charge.cli import options
from charge.methods.registry import BUILT_IN

PresetOption = Annotated[str, Option("--preset", metavar="NAME", help="quick or paper.")]
SettingsOption = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change one of the method's settings.")
]
SeedOption = Annotated[int, Option("--seed", metavar="N", help="Seeds the method.")]


def run(
    method: Annotated[
        str,
        Argument(
            metavar="METHOD",
            help=f"{', '.join(BUILT_IN)}, an installed plug-in, or package.module:Class.",
        ),
    ],
    scene: options.SceneArgument,
    task: options.TaskOption,
    out: Annotated[Path, Option(metavar="RUN", help="The folder for renders/ and result.json.")],
    preset: PresetOption = "quick",
    settings: SettingsOption = None,
    seed: SeedOption = 0,
    side_inputs: Annotated[
        str,
        Option(
            metavar="NAMES",
            help="True annotations of the training views that the method may read, such as depth,flow. "
            "The result is marked.",
            show_default=False,
        ),
    ] = "",
    keep_model: Annotated[
        bool, Option("--keep-model", help="Go on with the saved model although a plug-in's code has changed.")
    ] = False,
    metrics: options.MetricsOption = options.ALL_METRICS,
    frames: options.FramesOption = None,
    downscale: options.DownscaleOption = 1,
    as_json: options.JsonOption = False,
    ssim: options.SsimOption = "standard",
    lpips: options.LpipsOption = "vgg",
    lpips_weights: options.LpipsWeightsOption = None,
    device: options.DeviceOption = None,
) -> None:
    """Fit a method, render the test views and score them. Run it again to resume."""
    with stdout_to_stderr():
        result = charge.run(
            method,
            scene,
            task,
            out,
            preset=preset,
            settings=options.parse_settings(settings or []),
            seed=seed,
            side_inputs=side_inputs,
            keep_model=keep_model,
            frames=options.parse_frames(frames),
            downscale=downscale,
            metrics=metrics,
            ssim=ssim,
            lpips=lpips,
            lpips_weights=lpips_weights,
            device=device,
        )
    options.show_result(result, as_json)


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Keep a method's own printing out of the result, even that of its C code and child processes."""
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(original, 1)
        os.close(original)
