from dataclasses import replace

import numpy as np
import pytest
import torch
from painted_scene import write_painted_scene

import charge
from charge.methods.settings import resolve_settings
from charge.methods.spark.depth import Sweep, on_every_pixel
from charge.methods.spark.method import Spark
from charge.methods.spark.sweep import path_sums
from charge.splat.initial.matching import Matcher
from charge.splat.parameters import Cloud


def fitted(scene, setup="dense", **settings):
    method = Spark(**resolve_settings(Spark, "quick", setup, {"device": "cpu", "steps": 12} | settings, 0))
    method.fit(charge.open_scene(scene).task("dense").train.for_method())
    return method


def test_lent_rows_step_as_they_would_alone_and_the_others_stay():
    start, rows = torch.randn(6, 3, generator=torch.Generator().manual_seed(0)), torch.tensor([1, 4])
    cloud, alone = Cloud({"a": start.clone().requires_grad_()}), start[rows].requires_grad_()
    optimiser = torch.optim.Adam([alone], lr=0.1, eps=1e-15)
    for _ in range(5):
        cloud.lend(rows)["a"].pow(4).sum().backward()
        cloud.step({"a": 0.1})
        optimiser.zero_grad()
        alone.pow(4).sum().backward()
        optimiser.step()
    torch.testing.assert_close(cloud["a"].detach(), start.index_copy(0, rows, alone.detach()))


def test_a_moving_gaussian_follows_its_velocity_and_fades(moving_scene):
    (model,) = fitted(moving_scene).models
    still, moving = model.clouds
    with torch.no_grad():
        moving["peak_frames"].fill_(-100)[0] = 1
        moving["log_lifetimes"].fill_(np.log(2))
        moving["velocities"][0] = torch.tensor([0.1, 0, -0.2])
        at_peak, later = (model.gaussians(frame / 5) for frame in (1, 4))
    assert len(later.means) == len(still) + 1 + len(model.other_clouds["backdrop"])
    shift = (later.means - at_peak.means)[len(still)] / moving["reach"][0]
    assert shift.tolist() == pytest.approx([0.3, 0, -0.6], abs=1e-5)
    assert (later.opacities / at_peak.opacities)[len(still)].item() == pytest.approx(np.exp(-0.5 * 1.5**2))


def test_a_longer_clip_draws_no_more_gaussians(tmp_path):
    def drawn(frames):
        scene = write_painted_scene(tmp_path / str(frames), range(frames), size=(48, 30))
        (model,) = fitted(scene, key_every=1, initial_per_key=60, steps=1).models
        model.gaussians(0.5)
        return len(model.clouds[1].lent_rows), len(model.clouds[1])

    (short, stored), (long, more_stored) = drawn(8), drawn(24)
    assert more_stored > 1.5 * stored and long < 0.5 * more_stored and long < 2 * short


@pytest.mark.parametrize("setup", ["dense", "sparse"])
def test_one_frame_has_nothing_that_moves(still_scene, setup):
    method = fitted(still_scene, setup, steps=60, densify_from=5, densify_every=10)
    assert len(method.models[0].clouds[1]) == 0
    assert (
        charge.score(charge.open_scene(still_scene).task("dense"), method.render, metrics="psnr").summary[
            "psnr"
        ]
        > 23
    )


def test_each_rival_covers_the_scene_alone(still_scene):
    (model,) = fitted(still_scene, "sparse", steps=150).models
    view = charge.open_scene(still_scene).task("dense").train[1]
    with torch.no_grad():
        drawn = [model.gaussians(0, alone) for alone in (-1, 1)]
        images = [model._draw(each, model.clip.camera(view.camera), None)[0].numpy() for each in drawn]
    assert not (drawn[0].opacities * drawn[1].opacities)[: len(model.cloud)].any()
    truth = view.rgb() / 255
    assert max(np.abs(image - truth).mean() for image in images) < 0.5 * np.abs(truth - truth.mean()).mean()


def test_the_sweep_finds_the_true_depth(still_scene):
    train = charge.open_scene(still_scene).task("dense").train
    matched = Matcher(train.for_method(), 1000, 0).instant(0.0, [], whole=True)
    truth = {view.name: 1 / view.depth() for view in train}
    for own in Sweep.of(matched).completed([on_every_pixel(own) for own in matched]):
        errors_px = np.abs(own.inverse_depth - truth[own.picture.view.name]) / own.tolerance
        assert np.median(errors_px) < 0.5 and np.mean(errors_px < 2) > 0.75


def test_paths_carry_a_depth_across_what_says_nothing():
    costs = np.zeros((5, 9, 12), np.float32)
    costs[:, :2] = np.arange(12) != 7
    assert (path_sums(costs, np.zeros((5, 9, 3), np.float32)).argmin(axis=2) == 7).all()


def test_a_video_is_learnt(video_scene):
    task = charge.open_scene(video_scene).task("dense")
    method = fitted(video_scene, "mono", steps=250)
    errors = [np.abs(method.render(view.camera, view.time) - view.rgb() / 255).mean() for view in task.train]
    assert max(errors) < 0.03 and len(method.models[0].clouds[1]) > 0


def test_points_that_recur_at_every_key_frame_keep_their_size(still_scene):
    method = fitted(still_scene, steps=1)
    (model,), views = method.models, charge.open_scene(still_scene).task("dense").train.for_method()
    once = model.find_points(views, method)

    def sizes(keys):
        again = [replace(once, times_s=once.times_s + key, changing=~once.changing) for key in range(keys)]
        model.initialise(once.joined(again), views)
        return model.clouds[1]["log_scales"].detach()

    assert sizes(30).median().item() == pytest.approx(sizes(3).median().item(), abs=0.01)
    assert model.initial_rows(once.joined([once] * 5))["log_scales"].isfinite().all()
