"""Charge: multi-view 4D data sets from Blender scenes, and a benchmark on them."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from charge.convert.download import download as download
    from charge.convert.exporting.export import export_task as export_task
    from charge.convert.importing import import_scene as import_scene
    from charge.data.predictions import Prediction as Prediction
    from charge.data.results import Result as Result
    from charge.data.scene import Scene as Scene
    from charge.data.scene import Task as Task
    from charge.data.scene import open_scene as open_scene
    from charge.data.splats import Splats as Splats
    from charge.data.static_results import StaticResult as StaticResult
    from charge.data.view import View as View
    from charge.errors import ChargeError as ChargeError
    from charge.geometry.camera import Camera as Camera
    from charge.methods.interface import Method as Method
    from charge.methods.static.interface import StaticModel as StaticModel
    from charge.render.pipeline import render_scene as render_scene
    from charge.render.shot import Shot as Shot
    from charge.report.site import write_report as write_report
    from charge.scoring.check import check_scene as check_scene
    from charge.scoring.info import describe as describe
    from charge.scoring.scorer import score as score
    from charge.scoring.static.scorer import score_static as score_static
    from charge.workflows.bench import bench as bench
    from charge.workflows.rig import write_rig as write_rig
    from charge.workflows.run import run as run
    from charge.workflows.run_static import run_static as run_static
    from charge.workflows.trained import load_run as load_run
    from charge.workflows.viewer import view as view

__version__ = "0.1.0"

# PyTorch's OpenMP threads spin for milliseconds after each operation. Once another process takes one of their
# cores, that makes training tens of times slower. It is read when PyTorch is first imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")

# Each name is imported on first use, so that `import charge` costs nothing.
_MODULES = {
    "Camera": "geometry.camera",
    "ChargeError": "errors",
    "Method": "methods.interface",
    "Prediction": "data.predictions",
    "Result": "data.results",
    "Scene": "data.scene",
    "Shot": "render.shot",
    "Splats": "data.splats",
    "StaticModel": "methods.static.interface",
    "StaticResult": "data.static_results",
    "Task": "data.scene",
    "View": "data.view",
    "bench": "workflows.bench",
    "check_scene": "scoring.check",
    "describe": "scoring.info",
    "download": "convert.download",
    "export_task": "convert.exporting.export",
    "import_scene": "convert.importing",
    "load_run": "workflows.trained",
    "open_scene": "data.scene",
    "render_scene": "render.pipeline",
    "run": "workflows.run",
    "run_static": "workflows.run_static",
    "score": "scoring.scorer",
    "score_static": "scoring.static.scorer",
    "view": "workflows.viewer",
    "write_report": "report.site",
    "write_rig": "workflows.rig",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'charge' has no attribute {name!r}")
    return getattr(import_module(f"charge.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
