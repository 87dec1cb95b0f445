"""Slices, resuming, and the refusal to mix settings."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import charge
from charge import ChargeError
from charge.render import pipeline


def files(root):
    """The manifest is left out, since it records times."""
    paths = (path for path in Path(root).rglob("*") if path.is_file() and path.name != "charge.json")
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def stamps(root):
    return {path: path.stat().st_mtime_ns for path in Path(root).rglob("frame_*")}


def start_render(shot, out):
    command = [sys.executable, "-m", "charge", "render", shot, "--out", out]
    command += ["--size", "64x28", "--samples", "2", "--setup", "sparse", "--frames", "0:3"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def blender_of(process, once_there_is):
    while not any(once_there_is()):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    (child,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return int(child)


def test_the_whole_rig_makes_all_eight_tasks(render):
    scene = render("card", cameras="*", size=(32, 14))
    tasks = {name: scene.task(name) for name in scene.task_names}
    counts = {name: (len(task.train), len(task.test)) for name, task in tasks.items()}
    assert counts == {"dense": (25, 16)} | {f"sparse-{n}": (n, 10) for n in (3, 6, 9)} | {
        f"mono-{path}-{speed}": (1, 8) for path in ("spline", "random-walk") for speed in ("fast", "slow")
    }
    assert len(list(scene.root.rglob("frame_0000*"))) == 80 * 8
    records = json.loads((scene.root / "Mono/transforms_test_SplineSlow.json").read_text())
    assert records["DenseTest_02_01"][0]["image_path"] == "../Dense/DenseTest_02_01/frame_0000.png"


def test_slices_and_chunks_add_up_to_the_same_bytes_as_one_render(render, monkeypatch):
    cameras = "Dense_00_0[01],DenseTest_01_01,MonoRandomWalkFast,MonoRandomWalkFast_Left1x"
    options = {"size": (64, 28), "samples": 4}
    whole = render("risers", out="whole", frames=slice(3, 6), cameras=cameras, **options)
    render("risers", frames=slice(5, 6), cameras="Dense_00_01", setups=["dense"], **options)
    render("risers", frames=slice(3, 5), cameras="MonoRandomWalkFast_Left1x", **options)
    monkeypatch.setattr(pipeline, "_CHUNK_VIEWS", 7)
    pieced = render("risers", frames=slice(3, 6), cameras=cameras, **options)
    assert files(pieced.root) == files(whole.root)


def test_only_missing_and_cut_files_are_redone(render):
    root = render("card", frames=slice(0, 2)).root
    whole, before = files(root), stamps(root)
    folder = root / "Dense/Dense_02_02"
    lost, *cut = (folder / f"frame_000{end}" for end in ("0.png", "1_depth.npy", "1_flow_forward.exr"))
    lost.unlink()
    for path in cut:
        path.write_bytes(path.read_bytes()[:-9])
    render("card", frames=slice(0, 2))
    assert files(root) == whole
    assert {path for path, stamp in stamps(root).items() if stamp != before[path]} == {lost, *cut}


def test_mono_alone_brings_its_fixed_cameras_but_no_dense_task(render):
    scene = render("card", setups=["mono"], cameras="DenseTest*,MonoSplineFast*", size=(32, 14))
    assert list(scene.task_names) == ["mono-spline-fast"]
    assert [np.isfinite(view.depth()).any() for view in scene.task("mono-spline-fast").test] == [True] * 8


@pytest.mark.skipif(sys.platform != "linux", reason="finds Blender's process through /proc")
def test_a_crashed_and_a_killed_render_resume_to_the_same_files(shots, tmp_path):
    shot, out = shots / "card.blend", tmp_path / "scene"
    assert start_render(shot, tmp_path / "undisturbed").wait() == 0

    process = start_render(shot, out)
    os.kill(blender_of(process, lambda: out.glob("*/*/*_depth.npy")), signal.SIGSEGV)
    _, errors = process.communicate()
    assert process.returncode == 1 and "Traceback" not in errors
    assert f"Blender crashed on {shot} (signal 11" in errors
    with pytest.raises(ChargeError, match="same command"):
        charge.open_scene(out).task("sparse-3")

    process = start_render(shot, out)
    blender = blender_of(process, lambda: out.glob("*/*/frame_0001.png"))
    process.kill()
    process.communicate()
    status = Path(f"/proc/{blender}/status")
    for _ in range(600):
        if not status.exists() or "zombie" in status.read_text():
            break
        time.sleep(0.05)
    else:
        pytest.fail("Blender outlived the command")

    kept = stamps(out)
    assert start_render(shot, out).wait() == 0
    assert kept.items() < stamps(out).items()
    assert files(out) == files(tmp_path / "undisturbed")


def test_other_settings_are_refused_and_nothing_changes(render, tmp_path):
    root = render("card").root
    before = files(root), (root / "charge.json").read_bytes()
    (tmp_path / "rig.toml").write_text("radius = 9")
    for shot, change, cause in [
        ("card", {"samples": 2}, "samples was 1, and is now 2"),
        ("card", {"size": (64, 27), "fps": 48}, "size was 128x54.*fps was 96"),
        ("card", {"rig": tmp_path / "rig.toml"}, "the rig differs"),
        ("walled", {}, "files have changed"),
    ]:
        with pytest.raises(ChargeError, match=f"{root}.*{cause}"):
            render(shot, **change)
    assert before == (files(root), (root / "charge.json").read_bytes())


def test_a_folder_of_other_things_is_left_alone(render, tmp_path):
    (tmp_path / "scene/Dense").mkdir(parents=True)
    with pytest.raises(ChargeError, match="not a rendered scene"):
        render("card")
    assert [path.name for path in (tmp_path / "scene").rglob("*")] == ["Dense"]
