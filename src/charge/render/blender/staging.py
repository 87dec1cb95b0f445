"""Removing a shot's post-processing, and setting up what every render of it shares."""

from typing import Any

import bpy

from .curves import mute

_OFF_IN_RENDER = [
    "use_compositing",
    "use_sequencer",
    "use_motion_blur",
    "use_stamp",
    "use_border",
    "use_crop_to_border",
    "use_freestyle",
    "film_transparent",
    "use_multiview",
]
_OFF_IN_CYCLES = [
    "use_camera_cull",
    "use_distance_cull",
    "use_sample_subset",
    "use_animated_seed",
    "use_auto_tile",
    "use_guiding",
    "auto_scrambling_distance",
]
_GPU_BACKENDS = ("OPTIX", "CUDA", "HIP", "ONEAPI", "METAL")


def strip_post_processing() -> None:
    scene = bpy.context.scene
    render, cycles = scene.render, scene.cycles
    render.engine = "CYCLES"
    for owner, names in ((render, _OFF_IN_RENDER), (cycles, _OFF_IN_CYCLES)):
        for name in names:
            if hasattr(owner, name):  # the set differs between Blender's versions
                setattr(owner, name, False)
    render.dither_intensity = cycles.time_limit = cycles.sample_offset = 0
    render.pixel_aspect_x = render.pixel_aspect_y = cycles.scrambling_distance = 1
    render.resolution_percentage = 100
    render.threads_mode = "AUTO"
    render.use_persistent_data = True
    cycles.tile_size = 8192  # a tiled render reaches the result only after the last view of a frame
    cycles.use_layer_samples = "IGNORE"
    scene.timeline_markers.clear()  # a marker can switch the camera in mid-render
    scene.sequence_editor_clear()
    _forget_compositor(scene)
    _merge_view_layers(scene)
    mute(scene, ("render.", "cycles.", "view_layers["))
    for obj in bpy.data.objects:
        mute(obj, ("is_holdout", "is_shadow_catcher"))
        if obj.is_holdout or obj.is_shadow_catcher:  # both are there only to be composited
            obj.is_holdout = obj.is_shadow_catcher = False


def choose_device(wanted: str) -> str | None:
    """Render on the GPUs if there are any. Returns the device's name, or None if `gpu` cannot be had."""
    bpy.context.scene.cycles.device = "CPU"
    preferences = bpy.context.preferences.addons["cycles"].preferences
    offered = {entry[0] for entry in preferences.get_device_types(bpy.context)}
    for backend in _GPU_BACKENDS if wanted != "cpu" else ():
        devices = preferences.get_devices_for_type(backend) if backend in offered else []
        if names := [device.name for device in devices if device.type == backend]:
            preferences.compute_device_type = backend
            for device in devices:
                device.use = device.type == backend
            bpy.context.scene.cycles.device = "GPU"
            return f"{backend}: {', '.join(names)}"
    return None if wanted == "gpu" else "CPU"


def _forget_compositor(scene: Any) -> None:
    """Its images and clips must not count as files that the shot needs."""
    if hasattr(scene, "compositing_node_group"):
        scene.compositing_node_group = None
    elif scene.node_tree:
        scene.node_tree.nodes.clear()


def _merge_view_layers(scene: Any) -> None:
    """A film splits a shot into layers for its compositor. Keep one, holding what any of them shows."""
    layers = [layer for layer in scene.view_layers if layer.use] or [scene.view_layers[0]]
    _merge_collections([layer.layer_collection for layer in layers])
    kept = layers[0]
    for name in ("use_solid", "use_strand", "use_volumes", "use_sky"):
        setattr(kept, name, any(getattr(layer, name) for layer in layers))
    for name in ("material_override", "world_override"):  # one layer's clay or mist is no look of the film's
        if not all(getattr(layer, name) for layer in layers):
            setattr(kept, name, None)
    bpy.context.window_manager.windows[0].view_layer = kept
    for layer in list(scene.view_layers):
        if layer != kept:
            scene.view_layers.remove(layer)
    kept.use = True
    for settings in (kept, kept.cycles):
        for name in dir(settings):
            if name.startswith(("use_pass_", "denoising_store_")) and name != "use_pass_combined":
                setattr(settings, name, False)
    for aov in list(kept.aovs):
        kept.aovs.remove(aov)


def _merge_collections(twins: list[Any]) -> None:
    for children in zip(*(twin.children for twin in twins), strict=True):
        included = [child for child in children if not child.exclude]
        kept = children[0]
        kept.indirect_only = bool(included) and all(child.indirect_only for child in included)
        kept.holdout = False
        if kept.exclude and included:
            kept.exclude = False
        _merge_collections(list(children))
