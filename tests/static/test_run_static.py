import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import painted_scene
import pytest
import torch
from painted_scene import write_painted_scene
from splat_scene import random_splats, write_splat_scene

import charge
from charge.data.modalities import write_modality
from charge.methods.static import colmap
from charge.splat.trainer import DivergedError

SPLATS = random_splats()


class Oracle:
    """Answers in torch tensors, with the cameras that the test gives it."""

    cameras: ClassVar[list] = []
    calls: ClassVar[list] = []

    def __init__(self, peek: str = ""):
        self.peek = peek

    def predict(self, images):
        self.calls.append(len(images))
        if self.peek:
            Path(self.peek).read_bytes()
        cameras = self.cameras[: len(images)]
        poses, K = (
            torch.tensor(np.array([getattr(c, name) for c in cameras])) for name in ("world_from_camera", "K")
        )
        return charge.Prediction(poses, K, gaussians=charge.Splats(*map(torch.tensor, vars(SPLATS).values())))


@pytest.fixture
def scene(tmp_path):
    scene = charge.open_scene(write_splat_scene(tmp_path / "scene", SPLATS, range(40), size=(32, 24)))
    task = scene.task("dense", slice(0, 1))
    Oracle.cameras, Oracle.calls = [view.camera for view in [*task.train, *task.test]], []
    return scene


def test_a_run_resumes_and_repairs(scene, tmp_path):
    def run(**options):
        Oracle.calls.clear()
        return charge.run_static(Oracle, scene, "dense", tmp_path / "run", metrics="psnr", **options)

    first = run()
    assert Oracle.calls == [4, 4, 6, 6] and first.summary["nvs_targets_psnr"] > 65
    assert (
        first.method.model_size_mb > 0
        and (tmp_path / "run/renders/nvs_umeyama/test_9/frame_0039.png").exists()
    )
    assert run(protocol="vggt").summary == first.summary and Oracle.calls == []
    for name, calls in [
        ("frame_0019.ply", [4]),
        ("frame_0039.npz", [4]),
        ("frame_0039_with_targets.npz", [6]),
    ]:
        path = tmp_path / "run/predictions" / name
        path.write_bytes(path.read_bytes()[:-20])
        assert run().summary == first.summary and Oracle.calls == calls
    with pytest.raises(charge.ChargeError, match="--seed was 0"):
        run(seed=1)


def test_K_is_stored_for_the_full_image_under_downscaling(scene, tmp_path):
    full_K, Oracle.cameras = Oracle.cameras[0].K, [camera.downscaled(2) for camera in Oracle.cameras]
    charge.run_static(Oracle, scene, "dense", tmp_path / "run", metrics="psnr", downscale=2)
    assert np.load(tmp_path / "run/predictions/frame_0019.npz")["K"][0] == pytest.approx(full_K)


def run_edited(edit, scene, out):
    class Edited(Oracle):
        def predict(self, images):
            return edit(super().predict(images))

    return charge.run_static(Edited, scene, "dense", out, metrics="psnr", frames=slice(20))


def with_splats(**changes):
    return lambda found: replace(found, gaussians=replace(SPLATS, **changes))


def test_tensors_may_be_bfloat16(scene, tmp_path):
    def halve(found):
        return charge.Prediction(found.world_from_camera.bfloat16().requires_grad_())

    assert run_edited(halve, scene, tmp_path / "run").summary["auc_30"] > 0.95


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (with_splats(opacities=np.log(SPLATS.opacities / (1 - SPLATS.opacities))), "sigmoid"),
        (with_splats(scales=np.log(SPLATS.scales)), "logarithms"),
        (lambda found: replace(found, depth=[np.ones((2, n)) for n in (1, 2, 3, 4)]), "different shapes"),
    ],
)
def test_a_models_usual_mistakes_are_named(scene, tmp_path, edit, message):
    with pytest.raises(charge.ChargeError, match=f"frame 19.*{message}"):
        run_edited(edit, scene, tmp_path / "run")


def test_colmap_keeps_its_cameras_and_goes_on_where_training_diverges(scene, tmp_path, monkeypatch):
    def recover(paths, *_):
        cameras = Oracle.cameras[: len(paths)]
        poses, K = np.array([c.world_from_camera for c in cameras]), np.array([c.K for c in cameras])
        return charge.Prediction(poses, K), 10.0

    def diverge(*_):
        raise DivergedError(7, "every Gaussian has been pruned")

    monkeypatch.setattr(colmap, "recover_cameras", recover)
    monkeypatch.setattr(colmap.Colmap, "fit", diverge)
    result = charge.run_static("colmap", scene, "dense", tmp_path / "run", metrics="psnr")
    assert (result.summary["auc_5"], result.summary["abs_rel"]) == (1, 1)
    assert result.failures["pixels_without_depth"] == 2 * 4 * 32 * 24


def test_the_first_pass_cannot_open_a_test_image(scene, tmp_path):
    settings = {"peek": str(scene.task("dense").test[19].path())}
    with pytest.raises(charge.ChargeError, match="belongs to a test view"):
        charge.run_static(Oracle, scene, "dense", tmp_path / "run", settings=settings, metrics="psnr")


def test_no_first_pass_of_any_task_comes_after_a_test_image(scene, tmp_path):
    sparse = shutil.copytree(scene.root / "Dense", scene.root / "Sparse")
    (sparse / "transforms_train.json").rename(sparse / "transforms_train_3views.json")
    results = charge.run_static(Oracle, scene, ["dense", "sparse-3"], tmp_path / "run", metrics="psnr")
    assert Oracle.calls == [4, 4, 4, 4, 6, 6, 6, 6]
    assert [result.task for result in results] == ["dense", "sparse-3"]


def test_a_corrected_model_does_not_keep_its_refused_predictions(scene, tmp_path, monkeypatch):
    def normalised(found):
        return replace(found, K=found.K / torch.tensor([[32], [24], [1]]))

    with pytest.raises(charge.ChargeError, match="principal point"):
        run_edited(normalised, scene, tmp_path / "run")
    monkeypatch.setattr("charge.workflows.run_static.code_digest", lambda _: "corrected")
    assert run_edited(lambda found: found, scene, tmp_path / "run").summary["nvs_umeyama_psnr"] > 65


def test_a_video_is_no_static_task(video_scene, tmp_path):
    with pytest.raises(charge.ChargeError, match="has 1 training"):
        charge.run_static("colmap", video_scene, "dense", tmp_path)


def test_the_manuals_model_runs(scene, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
    (tmp_path / "flat.py").write_text(re.search(r"```python\n(# flat.py.*?)```", manual, re.DOTALL)[1])
    options = ["--task", "dense", "--out", "run"]
    command = [sys.executable, "-m", "charge", "run-static", "flat:Flat", "scene", *options]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "AbsRel" in printed and "PSNR" not in printed


def test_colmap_recovers_a_scene_and_goes_on_without_a_blank_camera(tmp_path, monkeypatch):
    monkeypatch.setattr(painted_scene, "_WAVES", 3 * painted_scene._WAVES)  # fine enough for SIFT
    grid = [(azimuth, elevation) for azimuth in (-10, 0, 10) for elevation in (12, 20)]
    task = charge.open_scene(write_painted_scene(tmp_path / "scene", train=grid, size=(320, 200))).task(
        "dense"
    )
    write_modality(task.train[5].path(), "rgb", np.zeros((200, 320, 3), np.uint8))
    settings = {"steps": 60, "initial_points": 20_000}
    result = charge.run_static(
        "colmap", task.scene, "dense", tmp_path / "run", settings=settings, metrics="psnr"
    )
    assert result.failures["unrecovered_cameras"] == 1 and 0.55 < result.summary["auc_30"] <= 10 / 15
    assert result.summary["delta_1_25"] > 0.5 and result.summary["nvs_targets_psnr"] > 17


def test_colmap_that_recovers_nothing_scores_the_worst(tiny_scene, tmp_path):
    result = charge.run_static("colmap", tiny_scene, "dense", tmp_path / "run", metrics="psnr")
    assert (result.summary["auc_30"], result.summary["abs_rel"]) == (0, 1)
    assert result.failures["failed_alignments"] == 2
