"""`charge render` and `charge rig`, which read a shot in the same way."""

import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import charge
from charge.cli.options import parse_frames, parse_size
from charge.errors import ChargeError
from charge.render.blender.shots import SETS, SHOTS
from charge.render.defaults import DEFAULT_FPS, DEFAULT_SAMPLES, DEFAULT_SIZE, SETUPS

_SIZE = "{}x{}".format(*DEFAULT_SIZE)
_SETUPS = ",".join(SETUPS)

Source = Annotated[
    str, Argument(metavar="SHOT", help=f"A .blend, .glb or .gltf file, or one of: {', '.join(SHOTS)}.")
]
Size = Annotated[str, Option(metavar="WxH", help="In pixels. The rig is fitted to this shape.")]
Fps = Annotated[int, Option(metavar="N", help="The shot is retimed to this rate.")]
SceneName = Annotated[str | None, Option(metavar="NAME", help="Which of a .blend file's scenes.")]
Clip = Annotated[str | None, Option(metavar="NAME", help="Which glTF animation or Blender action to play.")]
Height = Annotated[
    float | None, Option(metavar="METRES", help="Rescale the file until its first frame is this tall.")
]
Set = Annotated[
    str | None,
    Option(
        "--set", metavar="SET", help=f"Stand the model in a .blend or glTF file, or in: {', '.join(SETS)}."
    ),
]
At = Annotated[
    str | None, Option(metavar="X,Y", help="Where in the set. By default, a level and open place.")
]
Sky = Annotated[Path | None, Option(metavar="IMAGE", help="An .hdr or .exr panorama that replaces the sky.")]
Trusted = Annotated[
    bool, Option("--trusted", help="Let the file's scripts run. They can do anything you can.")
]
AllowMissing = Annotated[
    bool, Option("--allow-missing", help="Render without missing textures and libraries.")
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu or gpu.")]
Blender = Annotated[
    str | None, Option(metavar="PROGRAM", help="Your own Blender, 4.2 or later, or a Python that has bpy.")
]


def render(
    source: Source,
    out: Annotated[Path, Option(metavar="SCENE", help="The scene's folder, new or to extend.")],
    setup: Annotated[str, Option(metavar="NAMES", help="Separated by commas.")] = _SETUPS,
    size: Size = _SIZE,
    fps: Fps = DEFAULT_FPS,
    frames: Annotated[
        str | None, Option(metavar="START:STOP", help="A part of the shot's frames at that rate, from 0.")
    ] = None,
    samples: Annotated[int, Option(metavar="N", help="Paths a pixel, before denoising.")] = DEFAULT_SAMPLES,
    cameras: Annotated[
        str, Option(metavar="GLOB", help="Only these cameras. Separate globs by commas.")
    ] = "*",
    rig: Annotated[Path | None, Option(metavar="RIG.toml", help="Overrides any figure of the rig.")] = None,
    scene: SceneName = None,
    clip: Clip = None,
    height: Height = None,
    set_: Set = None,
    at: At = None,
    sky: Sky = None,
    trusted: Trusted = False,
    allow_missing: AllowMissing = False,
    device: Device = "auto",
    blender: Blender = None,
) -> None:
    """Render a shot into a multi-view scene with exact ground truth. Run it again to resume."""
    root = charge.render_scene(
        charge.Shot(source, scene, clip, height, set_, _parse_place(at), sky, trusted, allow_missing),
        out,
        setups=[name.strip().lower() for name in setup.split(",")],
        size=parse_size(size),
        fps=fps,
        frames=parse_frames(frames),
        samples=samples,
        cameras=cameras,
        rig=rig,
        device=device,
        blender=blender,
    )
    print(f"The scene is in {root}")


def rig(
    source: Source,
    out: Annotated[Path, Option(metavar="RIG.toml", help="If it exists, it is previewed and left as it is.")],
    size: Size = _SIZE,
    fps: Fps = DEFAULT_FPS,
    scene: SceneName = None,
    clip: Clip = None,
    height: Height = None,
    set_: Set = None,
    at: At = None,
    sky: Sky = None,
    trusted: Trusted = False,
    allow_missing: AllowMissing = False,
    device: Device = "auto",
    blender: Blender = None,
) -> None:
    """Place the rig, and write it as a file to adjust, with a preview of what its cameras see."""
    shot = charge.Shot(source, scene, clip, height, set_, _parse_place(at), sky, trusted, allow_missing)
    preview = charge.write_rig(shot, out, size=parse_size(size), fps=fps, device=device, blender=blender)
    print(f"The rig is in {out}, and its preview in {preview}")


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
