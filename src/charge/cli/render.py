"""`charge render` and `charge rig`, which read a shot in the same way."""

import math
from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import charge
from charge.cli.options import SchedulerOption, parse_frames, parse_size
from charge.errors import ChargeError
from charge.render.blender.shots import SETS, SHOTS
from charge.render.defaults import DEFAULT_FPS, DEFAULT_SAMPLES, DEFAULT_SIZE, SETUPS

_SIZE = "{}x{}".format(*DEFAULT_SIZE)
_SETUPS = ",".join(SETUPS)


def _shot_arguments(
    source: Annotated[
        str, Argument(metavar="SHOT", help=f"A .blend, .glb or .gltf file, or one of: {', '.join(SHOTS)}.")
    ],
    size: Annotated[str, Option(metavar="WxH", help="In pixels. The rig is fitted to this shape.")] = _SIZE,
    fps: Annotated[int, Option(metavar="N", help="The shot is retimed to this rate.")] = DEFAULT_FPS,
    scene: Annotated[str | None, Option(metavar="NAME", help="Which of a .blend file's scenes.")] = None,
    clip: Annotated[
        str | None, Option(metavar="NAME", help="Which glTF animation or Blender action to play.")
    ] = None,
    height: Annotated[
        float | None, Option(metavar="METRES", help="Rescale the file until its first frame is this tall.")
    ] = None,
    set_: Annotated[
        str | None,
        Option(
            "--set",
            metavar="SET",
            help=f"Stand the model in a .blend or glTF file, or in: {', '.join(SETS)}.",
        ),
    ] = None,
    at: Annotated[
        str | None, Option(metavar="X,Y", help="Where in the set. By default, a level and open place.")
    ] = None,
    sky: Annotated[
        Path | None, Option(metavar="IMAGE", help="An .hdr or .exr panorama that replaces the sky.")
    ] = None,
    trusted: Annotated[
        bool, Option("--trusted", help="Let the file's scripts run. They can do anything you can.")
    ] = False,
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="Render without missing textures and libraries.")
    ] = False,
    device: Annotated[str, Option(metavar="NAME", help="auto, cpu or gpu.")] = "auto",
    blender: Annotated[
        str | None,
        Option(metavar="PROGRAM", help="Your own Blender, 4.2 or later, or a Python that has bpy."),
    ] = None,
) -> dict[str, Any]:
    """The options of both commands, as the arguments of `render_scene` and `write_rig`."""
    shot = charge.Shot(source, scene, clip, height, set_, _parse_place(at), sky, trusted, allow_missing)
    return {"shot": shot, "size": parse_size(size), "fps": fps, "device": device, "blender": blender}


def _with_shot_options(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads a signature, so those options are put in place of the command's first parameter."""
    shared = signature(_shot_arguments).parameters

    @wraps(command)
    def with_options(**given: Any) -> None:
        command(_shot_arguments(**{name: given.pop(name) for name in shared}), **given)

    _, *own = signature(command).parameters.values()
    parameters = [it.replace(kind=it.KEYWORD_ONLY) for it in (*own, *shared.values())]
    with_options.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {it.name: it.annotation for it in parameters}
    return with_options


@_with_shot_options
def render(
    arguments: dict[str, Any],
    out: Annotated[Path, Option(metavar="SCENE", help="The scene's folder, new or to extend.")],
    setup: Annotated[str, Option(metavar="NAMES", help="Separated by commas.")] = _SETUPS,
    frames: Annotated[
        str | None, Option(metavar="START:STOP", help="A part of the shot's frames at that rate, from 0.")
    ] = None,
    samples: Annotated[int, Option(metavar="N", help="Paths a pixel, before denoising.")] = DEFAULT_SAMPLES,
    cameras: Annotated[
        str, Option(metavar="GLOB", help="Only these cameras. Separate globs by commas.")
    ] = "*",
    rig: Annotated[Path | None, Option(metavar="RIG.toml", help="Overrides any figure of the rig.")] = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Render a shot into a multi-view scene with exact ground truth. Run it again to resume."""
    part = {"setups": setup, "frames": parse_frames(frames), "cameras": cameras}
    arguments |= {"out": out, "samples": samples, "rig": rig, **part}
    if scheduler:
        from charge.workflows.cluster import render_on_cluster

        render_on_cluster(scheduler=scheduler, **arguments)
    else:
        charge.render_scene(**arguments)
    print(f"The scene is in {out}")


@_with_shot_options
def rig(
    arguments: dict[str, Any],
    out: Annotated[Path, Option(metavar="RIG.toml", help="If it exists, it is previewed and left as it is.")],
) -> None:
    """Place the rig, and write it as a file to adjust, with a preview of what its cameras see."""
    print(f"The rig is in {out}, and its preview in {charge.write_rig(out=out, **arguments)}")


def _parse_place(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise ChargeError(f"--at {text!r} is not X,Y. Write, for example, --at=-3,12.5.")
    return x, y
