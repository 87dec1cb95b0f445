"""`charge import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from charge.cli import options


def import_(
    source: Annotated[Path, Argument(metavar="SOURCE", help="The folder of one scene of the data set.")],
    out: Annotated[Path, Option(metavar="SCENE", help="The folder to write.")],
    format: Annotated[
        str | None, Option(metavar="NAME", help="By default, found from the files in SOURCE.")
    ] = None,
    downscale: Annotated[
        int | None,
        Option(metavar="N", help="Store images at 1/N of the calibrated size. By default, the usual size."),
    ] = None,
    frames: options.FramesOption = None,
    fps: Annotated[
        float | None,
        Option(
            metavar="RATE", help="The frame rate. It makes a video of numbered images that have no times."
        ),
    ] = None,
    background: Annotated[
        str, Option(metavar="COLOUR", help="Behind translucent images: white, black or R,G,B.")
    ] = "white",
    test_every: Annotated[
        int | None, Option(metavar="N", help="COLMAP and nerfstudio: test on every Nth image.")
    ] = None,
    test_split: Annotated[
        str | None, Option(metavar="NAME", help="D-NeRF and nerfstudio: test on this split, test or val.")
    ] = None,
    undistort: Annotated[bool, Option(help="Resample distorted images to pinhole cameras.")] = True,
) -> None:
    """Make a scene of Neural 3D Video, D-NeRF, Nerfies, HyperNeRF, DyCheck, COLMAP or nerfstudio data."""
    from charge.convert.importing import import_scene
    from charge.report.info_text import format_import

    scene = import_scene(
        source,
        out,
        format=format,
        downscale=downscale,
        frames=None if frames is None else options.parse_frames(frames),
        fps=fps,
        background=background,
        test_every=test_every,
        test_split=test_split,
        undistort=undistort,
    )
    print(format_import(scene))
