"""The opt-in metrics, on cases with known answers."""

import numpy as np
import pytest
from tiny_scene import FOCAL_PX, HEIGHT, TEST, WALL_M, WIDTH, truth
from traced_scene import write_traced_scene

import charge
from charge import ChargeError
from charge.scoring.extras.flicker import flicker


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return charge.open_scene(write_traced_scene(tmp_path_factory.mktemp("traced"))).task("mono-spline-fast")


def by_time(task, make):
    return lambda camera, time: make(next(view for view in task.test if view.time == time))


def test_pixels_that_no_training_view_saw_are_left_out(tiny_scene):
    for path in tiny_scene.glob("Dense/Dense_00_01/*_depth.npy"):
        np.save(path, np.full((HEIGHT, WIDTH), 1, np.float32))  # something hides the wall from this camera
    task = charge.open_scene(tiny_scene).task("dense")
    views = iter(task.test)

    def render(camera, time):
        view = next(views)
        image = truth(view.camera_name, view.frame) + 5
        image[:, WIDTH - round(FOCAL_PX * TEST[view.camera_name] / WALL_M) :] = 0
        return image

    summary = charge.score(task, render, metrics="psnr,psnr_seen").summary
    assert summary["psnr_seen"] == pytest.approx(20 * np.log10(255 / 5))
    assert summary["seen_share"] == pytest.approx(1 - (2 + 9) / 2 / WIDTH)
    assert summary["psnr"] < 20


def test_an_error_that_travels_with_the_surface_does_not_flicker():
    error = np.random.default_rng(0).normal(size=(8, 12, 3))
    forward = np.full((8, 12, 2), (2.0, 0))
    assert flicker(np.roll(error, 2, axis=1), -forward, error, forward) == pytest.approx(0)
    assert flicker(np.roll(error, 2, axis=1) + 0.25, -forward, error, forward) == pytest.approx(0.25)
    assert flicker(error, -forward, error, 0 * forward) is None
    assert flicker(error, np.nan * forward, error, forward) is None


def test_flicker_is_the_change_of_the_error_from_frame_to_frame(task):
    result = charge.score(
        task, by_time(task, lambda view: view.rgb() + np.uint8(4 * (view.frame % 2))), metrics="flicker"
    )
    assert [view["flicker"] for view in result.views] == [None, *[pytest.approx(4 / 255)] * 2]
    assert list(result.by_camera_kind) == ["T"]


def test_depth_error_is_relative_and_unaligned(task, tmp_path):
    def error(make):
        return charge.score(
            task, charge.View.rgb, metrics="depth_error", render_depth=by_time(task, make)
        ).summary

    assert error(lambda view: 1.2 * view.depth()) == {"depth_error": pytest.approx(0.2)}
    assert error(lambda view: np.inf * view.depth()) == {"depth_error": 1}
    with pytest.raises(ChargeError, match=r"T/frame_0000_depth\.npy is missing"):
        charge.score(task, tmp_path, metrics="depth_error")
    with pytest.raises(ChargeError, match="shape"):
        error(lambda view: view.depth().T)


def test_a_run_writes_the_depth_that_it_scores(still_scene, tmp_path):
    with pytest.raises(ChargeError, match="render_depth"):
        charge.run("nearest", still_scene, "dense", tmp_path, metrics="depth_error")
    charge.run("3dgs", still_scene, "dense", tmp_path, settings={"steps": 60}, metrics="psnr")
    result = charge.run("3dgs", still_scene, "dense", tmp_path, settings={"steps": 60}, metrics="depth_error")
    rescored = charge.score(
        charge.open_scene(still_scene).task("dense"), tmp_path / "renders", metrics="depth_error"
    )
    assert rescored.summary == result.summary
    assert result.summary["depth_error"] < 0.15


def test_a_metric_that_the_task_cannot_give_is_refused(tiny_scene, tiny_renders):
    with pytest.raises(ChargeError, match=r"no flow_forward.*flicker"):
        charge.score(charge.open_scene(tiny_scene).task("dense"), tiny_renders, metrics="flicker")


def test_mono_cameras_are_fixed_stereo_or_orbit():
    names = "DenseTest_01_02", "MonoSplineFast_Left1x", "MonoSplineFast_Right2x", "MonoSplineFast_Orbital"
    kinds = [charge.data.layout.camera_kind(name, "mono-spline-fast") for name in names]
    assert kinds == ["fixed", "stereo", "stereo", "orbit"]
