"""The whole chain on a small built-in shot."""

from pathlib import Path

from charge.data.images import read_rgb
from charge.data.results import Result
from charge.data.scene import open_scene
from charge.render.pipeline import render_scene
from charge.report.pictures import modality_tiles
from charge.report.sheet import write_sheet
from charge.report.site import write_report
from charge.workflows.run import run

_SHOT, _TASK = "robot", "dense"
_METHODS = "nearest", "spark"


def demo(out: Path) -> tuple[list[Result], Path, Path]:
    """Returns each method's result, a picture of every modality and of their renders, and the report."""
    scene = render_scene(
        _SHOT, out / "scene", setups=["dense"], size=(256, 108), frames=slice(0, 4), samples=8
    )
    test = open_scene(scene).task(_TASK).test
    view = next(view for view in test if view.camera_name.endswith("02_02"))
    results = [run(method, scene, _TASK, out / method) for method in _METHODS]
    renders = [(f"Rendered by {name}", read_rgb(out / name / "renders" / view.name)) for name in _METHODS]
    write_sheet(out / "modalities.png", modality_tiles(view) + renders, columns=4)
    report = write_report([out / method for method in _METHODS], out / "report", title="Charge demo")
    return results, out / "modalities.png", report
