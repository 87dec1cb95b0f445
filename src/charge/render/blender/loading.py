"""Opening a shot's file, and choosing its scene and clip."""

import importlib
from pathlib import Path
from typing import Any

import bpy

from .channel import Refusal


def is_gltf(source: str) -> bool:
    return Path(source).suffix.lower() in (".glb", ".gltf")


def build_builtin(name: str) -> None:
    importlib.import_module(f".shots.{name}", __package__).build()


class _PlayNoClip:
    """An importer hook. A clip that has played leaves its pose in whatever the next does not move."""

    is_critical = True

    def gather_import_animations(self, animations: Any, options: Any, gltf: Any) -> None:
        options.restore_first_anim = False


def import_gltf(path: str, play_first_clip: bool = True) -> None:
    hooks = vars(importlib.import_module("io_scene_gltf2"))
    if not play_first_clip:
        hooks["glTF2ImportUserExtension"] = _PlayNoClip
    try:
        bpy.ops.import_scene.gltf(filepath=path, import_pack_images=False)
    except RuntimeError as error:
        raise _unreadable(path, error) from error
    hooks.pop("glTF2ImportUserExtension", None)


def open_shot(shot: dict[str, Any], fps: int) -> None:
    """Leave the shot as the context's scene, with its frame range set."""
    source = shot["source"]
    bpy.ops.wm.read_factory_settings(use_empty=True)
    if shot["builtin"]:
        build_builtin(source)
    elif is_gltf(source):
        bpy.context.scene.render.fps = fps  # the importer turns seconds into frames at this rate
        import_gltf(source, play_first_clip=shot["clip"] is None)
    else:
        try:
            bpy.ops.wm.open_mainfile(filepath=source, load_ui=False, use_scripts=shot["trusted"])
        except RuntimeError as error:
            raise _unreadable(source, error) from error
    if shot["scene"] is not None:
        bpy.context.window_manager.windows[0].scene = _choose(bpy.data.scenes, shot["scene"], "scene")
    if bpy.context.mode != "OBJECT" and bpy.ops.object.mode_set.poll():
        bpy.ops.object.mode_set(mode="OBJECT")
    if shot["clip"] is not None:
        _play_clip(shot["clip"])
    if is_gltf(source):
        _span([data.action for data in _animation_data() if data.action], start=0)


def clip_names() -> list[str]:
    """What `--clip` accepts: the names of tracks, which is where glTF's clips land, or else of actions."""
    tracks = {track.name for data in _animation_data() for track in data.nla_tracks if _is_stashed(track)}
    return sorted(tracks or {action.name for action in bpy.data.actions})


def _unreadable(path: str, error: Exception) -> Refusal:
    cause = str(error).strip().splitlines()
    reason = next((line for line in reversed(cause) if "Error" in line), cause[0]).removeprefix("Error: ")
    return Refusal(
        f"Blender cannot open {Path(path).name} ({reason}). Check that it opens in Blender itself."
    )


def _choose(collection: Any, name: str, what: str) -> Any:
    if name not in collection:
        raise Refusal(f"it has no {what} {name!r}. Give --{what} one of: {', '.join(collection.keys())}.")
    return collection[name]


def _animation_data() -> list[Any]:
    owners = [*bpy.context.scene.objects, *bpy.data.shape_keys]
    return [owner.animation_data for owner in owners if owner.animation_data]


def _is_stashed(track: Any) -> bool:
    return bool(track.mute and len(track.strips) == 1 and not track.name.startswith("[Action Stash]"))


def _play_clip(name: str) -> None:
    strips = {
        data: track.strips[0]
        for data in _animation_data()
        for track in data.nla_tracks
        if _is_stashed(track) and track.name == name
    }
    if strips:
        for data, strip in strips.items():
            _play(data, strip.action, getattr(strip, "action_slot", None))
        _span([strip.action for strip in strips.values()])
    elif name in bpy.data.actions:
        _play(_owner_of(bpy.data.actions[name]).animation_data_create(), bpy.data.actions[name])
        _span([bpy.data.actions[name]])
    else:
        raise Refusal(f"it has no clip {name!r}. Give --clip one of: {', '.join(clip_names())}.")


def _owner_of(action: Any) -> Any:
    """Who an action is for: one that already holds it, or else the only armature or animated object."""
    for data in _animation_data():
        if action in (data.action, *(strip.action for track in data.nla_tracks for strip in track.strips)):
            return data.id_data
    objects = bpy.context.scene.objects
    candidates = [o for o in objects if o.type == "ARMATURE"] or [o for o in objects if o.animation_data]
    if len(candidates) != 1:
        raise Refusal(
            f"its action {action.name!r} is unassigned, and {len(candidates)} objects could play it. "
            "Assign it in Blender, and leave out --clip."
        )
    return candidates[0]


def _play(data: Any, action: Any, slot: Any = None) -> None:
    if data.action == action:
        return
    if data.action:
        _restore_rest_pose(data.id_data)
    data.action = action
    if hasattr(data, "action_slot"):  # since 4.4, an action without a slot plays nothing
        data.action_slot = slot or data.action_slot or next(iter(data.action_suitable_slots), None)


def _restore_rest_pose(owner: Any) -> None:
    """Otherwise a channel that the new clip leaves alone keeps the value of the clip before it."""
    for bone in getattr(getattr(owner, "pose", None), "bones", ()):
        bone.matrix_basis.identity()
    for key in getattr(owner, "key_blocks", ()):
        key.value = 0


def _span(actions: list[Any], start: int | None = None) -> None:
    scene = bpy.context.scene
    ranges = [action.frame_range for action in actions] or [(0, 0)]
    scene.frame_start = max(0, round(min(first for first, _ in ranges))) if start is None else start
    scene.frame_end = int(max(last for _, last in ranges) + 1e-3)  # key times are float32
