"""Standing a model in a set. The set is moved and scaled, never the model, whose physics would change."""

import math
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from .channel import Refusal
from .loading import build_builtin, import_gltf, is_gltf

_KEPT_IN_SCENE = ("frame_start", "frame_end", "camera")
_SPOTS_TRIED = 2000


def stand_in_set(shot: dict[str, Any], bounds: np.ndarray, metres_per_unit: float) -> None:
    """`bounds` is the (2, 3) box of the model at its first frame, in its own units."""
    scene = bpy.context.scene
    model = set(scene.objects)
    kept = {name: getattr(scene, name) for name in _KEPT_IN_SCENE}
    set_metres_per_unit = _add_set(shot["set"], shot["builtin_set"])
    for name, value in kept.items():
        setattr(scene, name, value)
    added = [obj for obj in scene.objects if obj not in model]
    scale = set_metres_per_unit / metres_per_unit
    if shot["builtin_set"] and shot["at"] is None:
        spot = Vector()
    else:
        at = shot["at"] and [metres / set_metres_per_unit for metres in shot["at"]]
        spot = _find_spot(model, at, (bounds[1] - bounds[0]) / scale)
    feet = Vector([*bounds[:, :2].mean(axis=0), bounds[0, 2]])
    root = bpy.data.objects.new("Set", None)
    scene.collection.objects.link(root)
    root.matrix_world = Matrix.Translation(feet) @ Matrix.Scale(scale, 4) @ Matrix.Translation(-spot)
    for obj in added:
        if obj.parent is None:
            obj.parent = root
    for light in {obj.data for obj in added if obj.type == "LIGHT" and obj.data.type != "SUN"}:
        light.energy *= scale**2


def _add_set(source: str, builtin: bool) -> float:
    """Returns the set's metres per unit."""
    scene = bpy.context.scene
    if builtin:
        build_builtin(source)
        return 1.0
    if is_gltf(source):
        import_gltf(source)
        return float(scene.unit_settings.scale_length)  # the importer has divided by it
    try:
        with bpy.data.libraries.load(source) as (offered, appended):
            appended.scenes = offered.scenes[:1]
    except OSError as error:
        raise Refusal(f"Blender cannot open the set {source} ({error}).") from error
    (other,) = appended.scenes
    for obj in other.collection.objects:
        scene.collection.objects.link(obj)
    for collection in other.view_layers[0].layer_collection.children:
        if not collection.exclude:
            scene.collection.children.link(collection.collection)
    scene.world = other.world or scene.world
    return float(other.unit_settings.scale_length)


def _find_spot(model: set[Any], at: list[float] | None, size: np.ndarray) -> Vector:
    """The ground at `at`, or else the level, open place nearest to the set's origin."""
    shown = [obj for obj in model if not obj.hide_viewport]
    for obj in shown:
        obj.hide_viewport = True
    depsgraph = bpy.context.evaluated_depsgraph_get()
    reach = float(size.max())

    def ground(x: float, y: float) -> float:
        hit, location, *_ = bpy.context.scene.ray_cast(depsgraph, (x, y, 500 * reach), (0, 0, -1))
        return location.z if hit else math.nan

    def ring(x: float, y: float, radius: float) -> np.ndarray:
        angles = np.arange(12) * math.tau / 12
        return np.array([ground(x + radius * math.cos(a), y + radius * math.sin(a)) for a in angles])

    def suits(x: float, y: float) -> bool:
        z = ground(x, y)
        return all(
            (np.abs(ring(x, y, radius * reach) - z) < tolerance * size[2]).all()
            for radius, tolerance in ((0.5, 0.02), (1.5, 0.3), (3, 0.5), (4.5, 0.8))
        )

    # A sunflower spiral covers the plane evenly, nearest first.
    spiral = (
        reach * math.sqrt(n) * np.array([math.cos(2.4 * n), math.sin(2.4 * n)]) for n in range(_SPOTS_TRIED)
    )
    x, y = at or next((place for place in spiral if suits(*place)), (math.nan, math.nan))
    z = math.nan if math.isnan(x) else ground(x, y)
    for obj in shown:
        obj.hide_viewport = False
    if math.isnan(z):
        place = "there" if at else "that is level and open"
        raise Refusal(f"the set has no ground {place}. Name a place in it with --at X,Y, in metres.")
    return Vector((x, y, z))
