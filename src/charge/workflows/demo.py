"""The whole chain on a small built-in shot."""

from pathlib import Path

from charge.data.results import Result
from charge.data.scene import open_scene
from charge.render.pipeline import render_scene
from charge.report.pictures import modality_tiles, write_sheet
from charge.workflows.run import run

_SHOT, _TASK = "robot", "dense"


def demo(out: Path) -> tuple[Result, Path]:
    """Returns the baseline's result, and the path of a picture of every modality."""
    scene = render_scene(
        _SHOT, out / "scene", setups=["dense"], size=(256, 108), frames=slice(0, 4), samples=8
    )
    test = open_scene(scene).task(_TASK).test
    picture = out / "modalities.png"
    write_sheet(picture, modality_tiles(next(v for v in test if v.camera_name.endswith("02_02"))), columns=4)
    return run("nearest", scene, _TASK, out / "nearest"), picture
