"""Rendering, beside a plain bpy loop and BlenderProc, on a scene of a million deforming triangles.

    python benchmarks/render_speed.py [--blenderproc CHECKOUT --blenderproc-python PYTHON]

That Python needs bpy and BlenderProc's dependencies. All three render RGB, depth, normals, segmentation
and both flows at equal samples. Charge is timed as a whole command; the peers' start-up and loading are
not counted.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import charge
from charge.geometry.camera import swap_blender_and_opencv_axes
from charge.render import pipeline
from charge.render.environment import blender_command

IN_BLENDER = Path(__file__).with_name("render_speed_in_blender.py")
FRAMES, SAMPLES, PEER_CAMERAS = 2, 16, 4


def in_blender(blender, *arguments, **environment):
    command = [*blender_command(IN_BLENDER, blender), "--", *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"Blender ended with status {done.returncode}:\n{done.stdout[-2000:]}{done.stderr}")


def throughput(folder, options):
    shot, scene = folder / "heavy.blend", folder / "heavy"
    in_blender(options.blenderproc_python, "build", shot)
    command = [sys.executable, "-m", "charge", "render", shot, "--out", scene, "--size", "256x108"]
    started = time.monotonic()
    subprocess.run([*command, "--frames", f"0:{FRAMES}", "--samples", str(SAMPLES)], check=True)
    ours_s = (time.monotonic() - started) / (80 * FRAMES)
    print(f"charge render: {ours_s:.2f} s a view")
    views = charge.open_scene(scene).task("dense", frames=slice(1)).train[::7][:PEER_CAMERAS]
    np.save(folder / "poses.npy", [swap_blender_and_opencv_axes(v.camera.world_from_camera) for v in views])
    peers = [("loop", None, "")] + [("blenderproc", options.blenderproc_python, options.blenderproc)] * bool(
        options.blenderproc
    )
    for peer, python, checkout in peers:
        in_blender(python, peer, shot, FRAMES, SAMPLES, checkout, USE_EXTERNAL_BPY_MODULE="1")
        peer_s = float((folder / "seconds").read_text()) / (PEER_CAMERAS * FRAMES)
        print(f"{peer}: {peer_s:.2f} s a view, {peer_s / ours_s:.1f} times as long")


def annotation_cost(folder, shot):
    """Rendering again with only some files missing times those alone. Start-up counts against both."""
    scene = folder / shot

    def render_s():
        started = time.monotonic()
        charge.render_scene(shot, scene, frames=slice(40, 41), cameras="DenseTest_01_01,MonoSplineFast")
        return time.monotonic() - started

    whole_s = render_s()
    megabytes = [sum(f.stat().st_size for f in view.iterdir()) / 1e6 for view in scene.glob("*/*/")]
    for path in scene.glob("*/*/frame_????_*"):
        path.unlink()
    truth_s = render_s()
    print(
        f"{shot} at 2048x858: RGB {(whole_s - truth_s) / 2:.1f} s a view; annotations add "
        f"{truth_s / (whole_s - truth_s):.1%}; largest view {max(megabytes):.1f} MB"
    )


def worker_memory(folder):
    """Linux only. One Blender process renders all 1,040 views of each kind."""
    resident_mb, finished = {}, threading.Event()

    def watch():
        while not finished.wait(0.25):
            for child in Path(f"/proc/self/task/{os.getpid()}/children").read_text().split():
                pages = int(Path(f"/proc/{child}/statm").read_text().split()[1])
                resident_mb.setdefault(child, []).append(pages * os.sysconf("SC_PAGESIZE") / 1e6)

    pipeline._CHUNK_VIEWS = 2000
    threading.Thread(target=watch, daemon=True).start()
    charge.render_scene("robot", folder / "memory", size=(64, 27), frames=slice(13), samples=1)
    finished.set()
    for kind, samples in zip(("ground truth", "RGB"), resident_mb.values(), strict=True):
        fifths = np.array_split(samples, 5)
        print(f"{kind} worker, peak MB in each fifth of 1,040 views:", *(f"{max(it):.0f}" for it in fifths))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--blenderproc", type=Path)
    parser.add_argument("--blenderproc-python")
    parser.add_argument("--only", choices=["throughput", "annotations", "memory"])
    parser.add_argument("--shot", default="robot", help="for the annotations' cost")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.only in (None, "throughput"):
            throughput(Path(scratch), options)
        if options.only in (None, "annotations"):
            annotation_cost(Path(scratch), options.shot)
        if options.only in (None, "memory"):
            worker_memory(Path(scratch))
