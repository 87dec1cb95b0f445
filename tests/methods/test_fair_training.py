"""A method gets all of its own data and nothing else, at its true size, and its run can be repeated."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tiny_scene as tiny
import torch
from PIL import Image
from splat.training import frames_of, fresh

import charge
from charge.methods.nearest import Nearest
from charge.methods.registry import BUILT_IN, find_method

FEW_STEPS = {"steps": 6, "initial_points": 3000}
FEW_TRACKS = {"tracks": 2000, "geometry_steps": 2, "dynamic_points": 300}


def short_run(method, scene, out, steps=6, **options):
    settings = FEW_STEPS | {"steps": steps} | (FEW_TRACKS if method == "mosca" else {})
    return charge.run(method, scene, "dense", out, settings=settings, metrics="psnr", device="cpu", **options)


@pytest.mark.parametrize("method", [name for name in BUILT_IN if name != "nearest"])
def test_a_model_fits_the_off_centre_cameras_and_is_that_of_the_last_step(
    method, still_scene, video_scene, tmp_path
):
    scene = video_scene if method == "mosca" else still_scene
    steps = 200 if method == "ex4dgs" else 80  # its optimiser warms up slowly
    short_run(method, scene, tmp_path, steps)
    run, view = charge.load_run(tmp_path, device="cpu"), charge.open_scene(scene).task("dense").test[0]
    centred_K = view.camera.K.copy()
    centred_K[:2, 2] = view.camera.width / 2, view.camera.height / 2
    error, centred_error = (
        np.abs(run.render(camera, view.time) - view.rgb().astype(float)).mean()
        for camera in (view.camera, replace(view.camera, K=centred_K))
    )
    assert error < 0.85 * centred_error
    assert [model.step for model in run.method.models] == [steps]


@pytest.mark.parametrize("method", ["3dgs", "spark"])
def test_test_views_and_unused_cameras_leave_the_model_unchanged(method, still_scene, tmp_path):
    def fitted_means():
        model = find_method(method)(device="cpu", **FEW_STEPS)
        model.fit(charge.open_scene(scene).task("dense").train.for_method())
        return model.gaussians(0.0).means

    scene = shutil.copytree(still_scene, tmp_path / "scene")
    tiny.edit_transforms(scene, lambda cameras: cameras.pop("train_0"), "train")
    with_them = fitted_means()
    for folder in [scene / "Dense/train_0", *scene.glob("Dense/test_*")]:
        shutil.rmtree(folder)
    tiny.edit_transforms(scene, lambda cameras: cameras.pop("test_0"))
    assert torch.equal(fitted_means(), with_them)


def test_a_full_size_image_is_neither_shrunk_for_training_nor_for_scoring(tiny_scene, tmp_path):
    def enlarge(cameras):
        for records in cameras.values():
            del records[1:]
            records[0] |= {"resolution_x": 2048, "resolution_y": 858}
            image = tiny_scene / "Dense" / records[0]["image_path"]
            Image.new("RGB", (2048, 858), "teal").save(image, compress_level=1)
            np.save(image.with_name("frame_0404_depth.npy"), np.full((858, 2048), 5, np.float32))
            image.with_stem("frame_0404_dyn_mask").unlink()

    for side in ("train", "test"):
        tiny.edit_transforms(tiny_scene, enlarge, side)
    model, views = fresh(find_method("3dgs"), tiny_scene, ["depth"], initial_points=10)
    assert frames_of(model, views).read(0).rgb.shape == (858, 2048, 3)
    protocol = charge.run("nearest", tiny_scene, "dense", tmp_path / "run", metrics="psnr").protocol
    assert (protocol.downscale, protocol.image_sizes) == (1, [(2048, 858)])


def test_a_method_that_moves_its_cameras_does_not_move_the_benchmarks(tiny_scene, tmp_path):
    class Refining(Nearest):
        def fit(self, train):
            super().fit(train)
            for view in train:
                view.camera.world_from_camera[2, 3] += 1

        def render(self, camera, time):
            image = super().render(camera, time)
            camera.world_from_camera[0, 3] += 1
            return image

    plain, refined = (
        charge.run(method, tiny_scene, "dense", tmp_path / method.__name__, metrics="psnr,fov_overlap")
        for method in (Nearest, Refining)
    )
    assert (refined.protocol, refined.views) == (plain.protocol, plain.views)


def test_a_run_is_repeated_from_its_record_with_no_compiler_on_the_path(still_scene, tmp_path):
    first = short_run("3dgs", still_scene, tmp_path / "first", seed=5)
    assert first.provenance.versions["charge"] == charge.__version__
    record = json.loads((tmp_path / "first/run.json").read_text())
    method = record["method"]
    command = [sys.executable, "-m", "charge", "run", method["name"], still_scene, "--task", record["task"]]
    # The other preset, so that a setting which the record lacked would show.
    command += ["--preset", "paper", "--seed", str(method["settings"].pop("seed")), "--metrics", "psnr"]
    command += [f"--set={key}={json.dumps(value)}" for key, value in method["settings"].items()]
    subprocess.run([*command, "--out", tmp_path / "again"], check=True, env=os.environ | {"PATH": ""})
    assert json.loads((tmp_path / "again/result.json").read_text())["views"] == first.views
    assert json.loads((tmp_path / "again/run.json").read_text())["data"] == record["data"]
