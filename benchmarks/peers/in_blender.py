"""Blender runs this, to build a scene of a million deforming triangles, and for the peers' renders of it."""

import os
import sys
import time
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix


def build(shot):
    bpy.ops.wm.read_factory_settings(use_empty=True)
    scene = bpy.context.scene
    scene.render.fps, scene.frame_start, scene.frame_end = 96, 0, 95
    bpy.ops.mesh.primitive_plane_add(size=100, location=(0, 0, -1.5))
    bpy.ops.mesh.primitive_uv_sphere_add(segments=1000, ring_count=500)
    bpy.ops.object.shade_smooth()
    wave = bpy.context.object.modifiers.new("Wave", "WAVE")
    wave.height, wave.width, wave.speed, wave.time_offset = 0.15, 0.4, 0.02, -200
    bpy.ops.object.light_add(type="SUN", rotation=(0.7, 0, 0.5))
    scene.world = bpy.data.worlds.new("Sky")
    bpy.ops.wm.save_as_mainfile(filepath=str(shot))


def loop(shot, poses, frames, samples):
    """Two view layers, since passes that share RGB's samples are blended at edges. Denoised as ours is."""
    bpy.ops.wm.open_mainfile(filepath=str(shot))
    scene = bpy.context.scene
    scene.render.engine, scene.render.use_persistent_data = "CYCLES", True
    scene.render.resolution_x, scene.render.resolution_y = 256, 108
    scene.render.image_settings.file_format = "OPEN_EXR_MULTILAYER"
    scene.render.filepath = str(shot.with_name("view.exr"))
    scene.cycles.samples, scene.cycles.denoising_prefilter = samples, "FAST"
    truth = scene.view_layers.new("Truth")
    truth.samples, truth.cycles.use_denoising = 1, False
    for name in ("z", "normal", "vector", "uv", "object_index"):
        setattr(truth, f"use_pass_{name}", True)
    bpy.ops.object.camera_add()
    scene.camera = bpy.context.object
    scene.camera.data.lens = 35
    started = time.monotonic()
    for frame in range(frames):
        scene.frame_set(frame)
        for pose in poses:
            scene.camera.matrix_world = Matrix(pose.tolist())
            bpy.ops.render.render(write_still=True)
    return time.monotonic() - started


def blenderproc(shot, poses, frames, samples):
    import blenderproc as bproc

    bproc.init()
    for number, obj in enumerate(bproc.loader.load_blend(str(shot), obj_types=["mesh", "light"])):
        obj.set_cp("category_id", number + 1)
    bproc.camera.set_intrinsics_from_blender_params(35, 256, 108, lens_unit="MILLIMETERS")
    bproc.renderer.set_max_amount_of_samples(samples)
    bproc.renderer.enable_depth_output(activate_antialiasing=False)
    bproc.renderer.enable_normals_output()
    bproc.renderer.enable_segmentation_output(map_by=["instance"])
    started = time.monotonic()
    for pose in poses:
        for frame in range(frames):
            bproc.camera.add_camera_pose(pose, frame)
        data = bproc.renderer.render()
        data.update(bproc.renderer.render_optical_flow(get_forward_flow=True, get_backward_flow=True))
        bproc.writer.write_hdf5(str(shot.with_name("blenderproc")), data)
    return time.monotonic() - started


if __name__ == "__main__":
    job, path, *rest = sys.argv[sys.argv.index("--") + 1 :]
    if job == "build":
        build(Path(path))
    else:
        sys.path.append(str(Path(rest[2]).absolute()))
        peer = {"loop": loop, "blenderproc": blenderproc}[job]
        seconds = peer(Path(path), np.load(Path(path).with_name("poses.npy")), int(rest[0]), int(rest[1]))
        Path(path).with_name("seconds").write_text(str(seconds))
    os._exit(0)  # the 4.2 wheel crashes on its way out
