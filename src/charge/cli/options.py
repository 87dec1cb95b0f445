"""The options that several commands share, and their parsing."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from charge.errors import ChargeError
from charge.runtime.parsing import parse_frames as parse_frames
from charge.runtime.parsing import parse_size as parse_size
from charge.scoring.extras import EXTRAS
from charge.scoring.protocol import LPIPS_VARIANTS, METRICS, SSIM_VARIANTS

if TYPE_CHECKING:
    from charge.data.results import Result

ALL_METRICS = ",".join(METRICS)

SceneArgument = Annotated[
    Path, Argument(metavar="SCENE", help="The folder that holds Dense, Sparse or Mono.", show_default=False)
]
TaskOption = Annotated[
    str,
    Option(
        "--task",
        metavar="TASK",
        help="dense, sparse-3, sparse-6, sparse-9, mono-spline-fast, mono-spline-slow, "
        "mono-random-walk-fast or mono-random-walk-slow. An imported data set has one: default.",
    ),
]
MetricsOption = Annotated[
    str,
    Option(
        "--metrics",
        metavar="NAMES",
        help="Separated by commas. Each includes its -D and -S forms. "
        f"Beyond the paper: {', '.join(EXTRAS)}.",
    ),
]
FramesOption = Annotated[
    str | None,
    Option("--frames", metavar="START:STOP", help="Use a part of the task's frames, counted from 0."),
]
DownscaleOption = Annotated[int, Option("--downscale", metavar="N", help="Reduce images by N×N blocks.")]
SsimOption = Annotated[
    str, Option("--ssim", metavar="NAME", help=f"The SSIM convention: {', '.join(SSIM_VARIANTS)}.")
]
LpipsOption = Annotated[
    str, Option("--lpips", metavar="NAME", help=f"The LPIPS convention: {', '.join(LPIPS_VARIANTS)}.")
]
LpipsWeightsOption = Annotated[
    Path | None,
    Option(
        "--lpips-weights",
        metavar="FOLDER",
        help="A folder with the backbone's model.safetensors, in place of the download from huggingface.co.",
    ),
]
DeviceOption = Annotated[
    str | None,
    Option("--device", metavar="DEVICE", help="cpu, cuda or cuda:N. By default a GPU, if there is one."),
]
SchedulerOption = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="Spread the work over the Dask cluster at this address."),
]
JsonOption = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else, on stdout.")]


def parse_settings(assignments: list[str]) -> dict[str, str]:
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not (equals and key.strip()):
            raise ChargeError(f"--set {assignment!r} is not KEY=VALUE. Write, for example, --set steps=500.")
        settings[key.strip()] = value
    return settings


def show_result(result: "Result", as_json: bool) -> None:
    from charge.data.files import encode_json
    from charge.report.terminal import print_results

    if as_json:
        sys.stdout.buffer.write(encode_json(result))
    else:
        print_results(result)
