"""Baking physics at the shot's own frame rate, so that it can be sampled at any time afterwards."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from .channel import Refusal

_CACHED_MODIFIERS = ("CLOTH", "SOFT_BODY")


def bake() -> bool:
    """Returns whether anything had to be simulated, rather than read from the file's own bake."""
    scene = bpy.context.scene
    _refuse_unbaked_fluids(scene)
    _refuse_lost_bakes(scene)
    unbaked = [cache for cache in _point_caches(scene) if not cache.is_baked]
    has_zones = any(node.type == "SIMULATION_OUTPUT" for tree in bpy.data.node_groups for node in tree.nodes)
    meshes = [obj for obj in _objects(scene) if obj.type == "MESH"]
    jumpy = [
        (obj, m) for obj in meshes for m in obj.modifiers if m.type in _CACHED_MODIFIERS and m.show_render
    ]
    if unbaked or has_zones or jumpy:
        _show_what_renders(scene)
    for cache in unbaked:
        if cache.use_disk_cache:
            cache.use_disk_cache = False  # write nothing beside the user's file
        if cache.frame_end > scene.frame_end + 2 >= cache.frame_start:
            cache.frame_end = scene.frame_end + 2
    if unbaked:
        bpy.ops.ptcache.bake_all(bake=True)
    for obj, modifier in jumpy:
        _replace_by_shape_keys(obj, modifier)
    if has_zones:  # playing the shot once fills their cache
        for frame in range(scene.frame_start, scene.frame_end + 2):
            scene.frame_set(frame)
    return bool(unbaked or has_zones)


def _objects(scene: Any) -> list[Any]:
    """The scene's own, and those in the collections that it instances, as it does a linked character."""
    found = list(scene.objects)
    seen = set(found)
    for obj in found:  # it grows, for instances within instances
        if obj.instance_type == "COLLECTION" and obj.instance_collection:
            new = [inner for inner in obj.instance_collection.all_objects if inner not in seen]
            seen.update(new)
            found += new
    return found


def _point_caches(scene: Any) -> Iterator[Any]:
    if scene.rigidbody_world and scene.rigidbody_world.enabled and scene.rigidbody_world.collection:
        yield scene.rigidbody_world.point_cache
    for obj in _objects(scene):
        for modifier in obj.modifiers:
            if not modifier.show_render:
                continue
            if modifier.type in _CACHED_MODIFIERS:
                yield modifier.point_cache
            elif modifier.type == "PARTICLE_SYSTEM":
                system = modifier.particle_system
                if system.settings.type == "EMITTER" or system.use_hair_dynamics:
                    yield system.point_cache
            elif modifier.type == "DYNAMIC_PAINT" and modifier.canvas_settings:
                yield from (surface.point_cache for surface in modifier.canvas_settings.canvas_surfaces)


def _refuse_lost_bakes(scene: Any) -> None:
    """Without its files, a simulation that is marked as baked just stands still."""
    for cache in _point_caches(scene):
        library = cache.id_data.library if cache.use_library_path else None
        blend = Path(bpy.path.abspath(library.filepath) if library else bpy.data.filepath)
        if cache.use_external:
            folder = Path(bpy.path.abspath(cache.filepath, library=library))
        else:
            folder = blend.parent / f"blendcache_{blend.stem}"
        is_on_disk = cache.use_external or (cache.is_baked and cache.use_disk_cache)
        if is_on_disk and not any(folder.glob("*.bphys")):
            raise Refusal(
                f"the physics of {cache.id_data.name!r} was baked to {folder}, which is missing. "
                "Restore that folder, or delete the bake in Blender and save the file."
            )


def _refuse_unbaked_fluids(scene: Any) -> None:
    for obj in _objects(scene):
        for modifier in obj.modifiers:
            is_domain = modifier.type == "FLUID" and modifier.fluid_type == "DOMAIN" and modifier.show_render
            if is_domain and not obj.hide_render and not modifier.domain_settings.has_cache_baked_any:
                raise Refusal(f"the fluid {obj.name!r} is not baked. Bake it in Blender and save the file.")


def _show_what_renders(scene: Any) -> None:
    """Physics runs in the viewport, which skips whatever is hidden there."""
    for owner in (*_objects(scene), *scene.collection.children_recursive):
        if owner.hide_viewport and not owner.hide_render:
            owner.hide_viewport = False
    for modifier in (modifier for obj in _objects(scene) for modifier in obj.modifiers):
        if modifier.show_render and not modifier.show_viewport:
            modifier.show_viewport = True


def _replace_by_shape_keys(obj: Any, physics: Any) -> None:
    """Cloth and soft bodies jump from one whole frame to the next. A blend of shapes moves in between."""
    scene = bpy.context.scene
    stack = list(obj.modifiers)
    consumed = stack[: stack.index(physics) + 1]
    later = [modifier for modifier in stack[len(consumed) :] if modifier.show_viewport]
    for modifier in later:
        modifier.show_viewport = False
    shapes = {}
    for frame in range(scene.frame_start - 1, scene.frame_end + 2):
        scene.frame_set(frame)
        depsgraph = bpy.context.evaluated_depsgraph_get()
        evaluated = obj.evaluated_get(depsgraph)
        shapes[frame] = np.empty(3 * len(evaluated.data.vertices), np.float32)
        evaluated.data.vertices.foreach_get("co", shapes[frame])
    obj.data = bpy.data.meshes.new_from_object(evaluated, preserve_all_data_layers=True, depsgraph=depsgraph)
    for modifier in consumed:
        obj.modifiers.remove(modifier)
    for modifier in later:
        modifier.show_viewport = True
    obj.shape_key_clear()
    obj.shape_key_add()
    for frame, shape in shapes.items():
        key = obj.shape_key_add(from_mix=False)
        key.data.foreach_set("co", shape)
        key.driver_add("value").driver.expression = f"max(0, 1 - abs(frame - ({frame})))"
