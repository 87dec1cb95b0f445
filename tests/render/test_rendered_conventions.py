"""A rendered scene keeps the conventions that its manifest states, and every method can train on it."""

import math
import shlex

import numpy as np
import pytest
from closed_form import Square, trace

import charge
from charge.geometry.rig_settings import RigSettings
from charge.methods.registry import BUILT_IN
from charge.render import pipeline
from charge.render.environment import blender_command

pytestmark = pytest.mark.blender

RIG = RigSettings(centre=(0, 0, 0.7), radius=3, azimuth=-80, elevation=8, lens_mm=40, sensor_mm=24)
VISIBLE = [
    Square("Floor", 20, lambda _: (0, 0, 0), lambda _: (0, 0, 0)),
    Square("Faint", 0.25, lambda _: (-0.3, 0, 0.7), lambda _: (math.pi / 2, 0, 0)),
]
ONE_VIEW = {"samples": 1, "frames": slice(0, 1), "cameras": "Dense_02_02", "rig": RIG}


@pytest.fixture(scope="module")
def veiled(build_shots):
    return build_shots("veiled_scene.py")


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    options = {"size": (64, 28), "samples": 1, "frames": slice(0, 4), "fps": 24}
    cameras = "MonoSplineFast,MonoSplineFast_Left1x"
    return charge.render_scene("banner", tmp_path_factory.mktemp("banner"), cameras=cameras, **options)


@pytest.mark.parametrize(
    ("fit", "size"), [("AUTO", (40, 70)), ("HORIZONTAL", (41, 69)), ("VERTICAL", (70, 40))]
)
def test_pixels_follow_k_and_the_alpha_threshold_whatever_the_shots_own_camera(veiled, tmp_path, fit, size):
    scene = charge.open_scene(charge.render_scene(veiled / f"{fit}.blend", tmp_path, size=size, **ONE_VIEW))
    (view,) = scene.task("dense").train
    width, height = size
    focal_px = width * 40 / 24
    np.testing.assert_allclose(
        view.camera.K, [[focal_px, 0, width / 2], [0, focal_px, height / 2], [0, 0, 1]]
    )
    truth = trace(VISIBLE, view.camera, view.time, {})
    assert (truth["name"] == "Faint").sum() > 50
    np.testing.assert_allclose(view.depth()[truth["sure"]], truth["depth"][truth["sure"]], rtol=1e-4)
    assert scene.manifest.render["alpha_threshold"] == 0.001


def test_the_manifest_states_its_conventions_and_what_rendered_it(video):
    manifest = charge.open_scene(video).manifest
    for key, words in {
        "world": "Z up, metres",
        "transformation_matrix": "world from camera; camera x right, y up",
        "pixel_centre": "(0.5, 0.5)",
        "depth": "along the optical axis",
        "normals": "in world axes",
        "flow": "x right and y down",
    }.items():
        assert words in manifest.conventions[key]
    (version,) = manifest.render["blender_versions"]
    assert version.startswith(manifest.render["settings"]["blender"])
    assert manifest.render["devices"] and manifest.render["seconds_per_view"] > 0


def test_each_chunk_is_rendered_by_fresh_processes(veiled, tmp_path, monkeypatch):
    program = str(blender_command(tmp_path)[0])
    counting = tmp_path / ("python" if "python" in program.rpartition("/")[2] else "blender")
    counting.write_text(f'#!/bin/sh\necho >> "$0.starts"\nexec {shlex.quote(program)} "$@"\n')
    counting.chmod(0o755)
    monkeypatch.setattr(pipeline, "_CHUNK_VIEWS", 1)
    options = ONE_VIEW | {"frames": slice(0, 2), "size": (16, 8), "blender": counting}
    charge.render_scene(veiled / "AUTO.blend", tmp_path / "scene", **options)
    assert counting.with_suffix(".starts").read_text().count("\n") == 4  # truth and RGB, for each chunk


@pytest.mark.parametrize("method", BUILT_IN)
def test_every_method_trains_straight_from_a_rendered_scene(video, tmp_path, method):
    settings = {} if method == "nearest" else {"steps": 4, "initial_points": 800}
    settings |= {"tracks": 1000, "geometry_steps": 2} if method == "mosca" else {}
    result = charge.run(method, video, "mono-spline-fast", tmp_path, settings=settings, metrics="psnr")
    black = np.mean(
        [np.mean((view.rgb() / 255) ** 2) for view in charge.open_scene(video).task(result.task).test]
    )
    assert result.summary["psnr"] > -10 * np.log10(black) + 5
