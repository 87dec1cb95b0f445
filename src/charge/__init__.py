"""Charge: multi-view 4D data sets from Blender scenes, and a benchmark on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from charge.data.results import Result as Result
    from charge.data.scene import Scene as Scene
    from charge.data.scene import Task as Task
    from charge.data.scene import open_scene as open_scene
    from charge.data.view import View as View
    from charge.errors import ChargeError as ChargeError
    from charge.geometry.camera import Camera as Camera
    from charge.methods.interface import Method as Method
    from charge.render.pipeline import render_scene as render_scene
    from charge.render.shot import Shot as Shot
    from charge.scoring.check import check_scene as check_scene
    from charge.scoring.info import describe as describe
    from charge.scoring.scorer import score as score
    from charge.workflows.rig import write_rig as write_rig
    from charge.workflows.run import run as run
    from charge.workflows.trained import load_run as load_run

__version__ = "0.1.0"

# Each name is imported on first use, so that `import charge` costs nothing.
_MODULES = {
    "Camera": "geometry.camera",
    "ChargeError": "errors",
    "Method": "methods.interface",
    "Result": "data.results",
    "Scene": "data.scene",
    "Shot": "render.shot",
    "Task": "data.scene",
    "View": "data.view",
    "check_scene": "scoring.check",
    "describe": "scoring.info",
    "load_run": "workflows.trained",
    "open_scene": "data.scene",
    "render_scene": "render.pipeline",
    "run": "workflows.run",
    "score": "scoring.scorer",
    "write_rig": "workflows.rig",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'charge' has no attribute {name!r}")
    return getattr(import_module(f"charge.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
