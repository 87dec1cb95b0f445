"""The commands that run Blender. Path tracing is cut to a few samples, unless a row says otherwise."""

import math
import os
import shlex
import subprocess
from pathlib import Path
from time import monotonic

import numpy as np

import charge
from benchmarks.inputs import FULL, LONG, SMALL
from benchmarks.measuring import PEERS, Bench, Job, print_row, seconds
from charge.geometry.camera import swap_blender_and_opencv_axes
from charge.render.environment import blender_command

_ONE_CAMERA = "DenseTest_01_01"
_HEAVY_FRAMES, _HEAVY_SAMPLES, _PEER_CAMERAS = 2, 16, 4


def time_rig(bench: Bench) -> None:
    for name, size in (("Small", SMALL), ("Full", FULL)):
        bench.time("`rig`", name, _job(bench, "rig", "write_rig", "rig.toml", size=size), warm_up=False)


def time_render(bench: Bench) -> None:
    def job(size: tuple[int, int], frames: int, cameras: str, samples: int, fps: int = 96) -> Job:
        options = {
            "size": size,
            "frames": slice(0, frames),
            "cameras": cameras,
            "samples": samples,
            "fps": fps,
        }
        return _job(bench, "render", "render_scene", "scene", **options)

    bench.time("`render`", "Small, 19 views, 8 samples", job(SMALL, 1, "Sparse*", 8), warm_up=False)
    bench.time("`render`", "Full, a view, 2 samples", job(FULL, 1, _ONE_CAMERA, 2), warm_up=False)
    shot_frames = charge.open_scene(bench.inputs.rendered(SMALL)).manifest.shot_frames
    fps = math.ceil(96 * LONG / (shot_frames - 1))
    long, tenth = (job((32, 14), frames, _ONE_CAMERA, 1, fps) for frames in (LONG, LONG // 10))
    bench.time("`render`", f"32×14, {LONG} frames, a sample", Job(command=long.command), tenth, warm_up=False)


def time_render_peers(bench: Bench) -> None:
    """All render RGB, depth, normals, segmentation and both flows. Only Charge's start-up is counted."""
    options = bench.options
    built = bench.inputs.kept(
        "heavy", lambda out: _in_blender(options.blenderproc_python, "build", out / "heavy.blend")
    )
    with bench.scratch() as folder:
        (shot := folder / "heavy.blend").symlink_to(built / "heavy.blend")
        command = f"render {shlex.quote(str(shot))} --out scene --size 256x108 --samples {_HEAVY_SAMPLES}"
        (scene := folder / "scene").mkdir()
        ours = bench.measure(Job({"scene": scene}, f"{command} --frames 0:{_HEAVY_FRAMES}"))
        view_s = ours.wall_s / (80 * _HEAVY_FRAMES)
        views = charge.open_scene(scene).task("dense", frames=slice(1)).train[::7][:_PEER_CAMERAS]
        np.save(folder / "poses.npy", swap_blender_and_opencv_axes(views.world_from_camera))
        peers, cells = {"A plain `bpy` loop": ("loop", None)}, []
        if options.blenderproc:
            peers["BlenderProc"] = "blenderproc", options.blenderproc_python
        for name, (job, python) in peers.items():
            _in_blender(python, job, shot, _HEAVY_FRAMES, _HEAVY_SAMPLES, options.blenderproc)
            peer_s = float((folder / "seconds").read_text()) / (_PEER_CAMERAS * _HEAVY_FRAMES)
            cells.append(f"{name}: {seconds(peer_s)}, **{peer_s / view_s:.1f}×**")
    input = f"Small, a million deforming triangles, {_HEAVY_SAMPLES} samples"
    print_row(
        "`render`, for each view",
        input,
        f"{seconds(view_s)}, {ours.peak_mb:,.0f} MB",
        "",
        "",
        "; ".join(cells),
    )


def time_demo(bench: Bench) -> None:
    bench.time("`demo`", "", Job(command="demo"), warm_up=False)


def time_annotations(bench: Bench) -> None:
    """Rendering again with only the annotations missing times those alone. Start-up counts against both."""
    with bench.scratch() as scene:

        def render_s() -> float:
            started = monotonic()
            charge.render_scene(bench.inputs.shot, scene, frames=slice(40, 42), cameras=_ONE_CAMERA)
            return (monotonic() - started) / 2

        whole_s = render_s()
        megabytes = sum(path.stat().st_size for path in scene.glob("*/*/frame_*")) / 2e6
        for path in scene.glob("*/*/frame_????_*"):
            path.unlink()
        truth_s = render_s()
    cost = f"annotations add {truth_s / (whole_s - truth_s):.1%}, and all files take {megabytes:.1f} MB"
    print_row(
        "`render`, for each view", "Full, 64 samples", "", f"{seconds(whole_s - truth_s)} for RGB; {cost}"
    )


def _job(bench: Bench, command: str, function: str, out: str, **options: object) -> Job:
    def as_option(value: object) -> str:
        if isinstance(value, slice):
            return f"{value.start}:{value.stop}"
        return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)

    source, staging = bench.inputs.source, bench.inputs.staging
    flags = [word for key, value in (staging | options).items() for word in (f"--{key}", as_option(value))]
    python = f"charge.{function}(charge.Shot({source!r}, **{staging}), {out!r}, **{options})"
    return Job(command=shlex.join([command, source, "--out", out, *flags]), python=python)


def _in_blender(python: Path | None, *arguments: object) -> None:
    command = [*blender_command(PEERS / "in_blender.py", python), "--", *map(str, arguments)]
    environment = os.environ | {"USE_EXTERNAL_BPY_MODULE": "1"}
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
