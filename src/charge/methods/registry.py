"""Finding a method's class: built in, installed as an entry point, or named as `package.module:Class`."""

import sys
from functools import reduce
from importlib import import_module, invalidate_caches
from importlib.metadata import entry_points
from pathlib import Path

from charge.errors import ChargeError

ENTRY_POINT_GROUP = "charge.methods"
# Named by text, so that a method's libraries load only when it runs.
BUILT_IN = {
    "spark": "charge.methods.spark.method:Spark",
    "nearest": "charge.methods.nearest:Nearest",
    "3dgs": "charge.methods.static_gaussians:StaticGaussians",
    "4dgs": "charge.methods.hexplane_gaussians:HexplaneGaussians",
    "stg": "charge.methods.spacetime_gaussians:SpacetimeGaussians",
    "ex4dgs": "charge.methods.keyframe_gaussians:KeyframeGaussians",
    "d-3dgs": "charge.methods.deformable_gaussians:DeformableGaussians",
    "sc-gs": "charge.methods.controlled_gaussians:ControlledGaussians",
    "mosca": "charge.methods.mosca.method:Mosca",
}


def find_method(name: str) -> type:
    return require_method(find_class(name, BUILT_IN, ENTRY_POINT_GROUP, "method"), name)


def find_class(name: str, built_in: dict[str, str], group: str, what: str) -> object:
    target = built_in.get(name, name)
    if ":" not in target:
        installed = {point.name: point.value for point in entry_points(group=group)}
        if name not in installed:
            raise ChargeError(
                f"There is no {what} {name!r}. Choose from: {', '.join({**built_in, **installed})}; "
                "or name your own as package.module:Class."
            )
        target = installed[name]
    elif name not in built_in and str(Path.cwd()) not in sys.path:
        # Last, so that a stray file in the current directory cannot replace an installed library.
        sys.path.append(str(Path.cwd()))
        invalidate_caches()
    return _import(target)


def require_method(found: object, name: str) -> type:
    if not isinstance(found, type) or not all(callable(getattr(found, f, None)) for f in ("fit", "render")):
        raise ChargeError(f"{name} is not a method. Name a class with fit(train) and render(camera, time).")
    return found


def _import(target: str) -> object:
    module_name, _, attribute = target.partition(":")
    if module_name.endswith(".py") or not all(part.isidentifier() for part in module_name.split(".")):
        raise ChargeError(f"{target} is not package.module:Class. Use the module's name, not its file's.")
    try:
        module = import_module(module_name)
    except ImportError as error:
        raise ChargeError(
            f"Cannot import {target}: {error}. Install what is missing, or run from its folder."
        ) from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise ChargeError(f"{module.__file__} defines no {attribute!r}. Check the class's name.") from None
