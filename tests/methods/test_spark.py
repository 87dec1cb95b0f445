from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from painted_scene import ROLLING, write_painted_scene
from scipy.spatial.transform import Rotation
from traced_scene import camera_at

import charge
from charge.methods.settings import resolve_settings
from charge.methods.spark import lives, rivals
from charge.methods.spark.backdrop import guessed_colours
from charge.methods.spark.depth import Sweep, on_every_pixel
from charge.methods.spark.guesses import along_lines_of_sight, still_shares
from charge.methods.spark.method import Spark
from charge.methods.spark.sweep import path_sums
from charge.splat.initial.matching import Matcher
from charge.splat.parameters import Cloud
from charge.splat.trainer import new_model


def fitted(scene, setup="dense", **settings):
    method = Spark(**resolve_settings(Spark, "quick", setup, {"device": "cpu", "steps": 12} | settings, 0))
    method.fit(charge.open_scene(scene).task("dense").train.for_method())
    return method


def test_lent_rows_step_as_they_would_alone_and_the_others_stay():
    start, rows = torch.randn(6, 3, generator=torch.Generator().manual_seed(0)), slice(1, 4)
    cloud, alone = Cloud({"a": start.clone().requires_grad_()}), start[rows].clone().requires_grad_()
    optimiser = torch.optim.Adam([alone], lr=0.1, eps=1e-15)
    for _ in range(5):
        cloud.lend(rows)["a"].pow(4).sum().backward()
        cloud.step({"a": 0.1})
        optimiser.zero_grad()
        alone.pow(4).sum().backward()
        optimiser.step()
    torch.testing.assert_close(cloud["a"].detach(), torch.cat([start[:1], alone.detach(), start[4:]]))


def test_sorting_a_cloud_takes_the_momentum_along():
    def stepped(sort):
        cloud = Cloud({"a": torch.tensor([3.0, 1, 2], requires_grad=True), "key": torch.tensor([2.0, 0, 1])})
        for step in range(4):
            if sort and step == 2:
                cloud.sort_by("key")
            cloud["a"].pow(4).sum().backward()
            cloud.step({"a": 0.3})
        return cloud["a"].detach()

    torch.testing.assert_close(stepped(True), stepped(False)[[1, 2, 0]])


def test_a_moving_gaussian_follows_its_velocity_and_fades():
    rows = {"positions": [[1.0, 2, 3]], "velocities": [[0.1, 0, -0.2]], "peak_frames": [1.0]}
    rows = {name: torch.tensor(values) for name, values in rows.items()}
    moved, presence = lives.at_frame(rows | {"log_lifetimes": torch.tensor([2.0]).log()}, 4)
    assert moved["positions"][0].tolist() == pytest.approx([1.3, 2, 2.4])
    assert presence.item() == pytest.approx(np.exp(-0.5 * 1.5**2))


def test_a_flock_shares_the_gradient_of_its_velocity():
    numbers = lives.flocks(np.array([0, 0, 0, 1]), np.array([[2, 0, 0], [2, 0, 1], [2, 0, 0], [2, 0, 0]]))
    own, copies = (torch.zeros(4, 3, requires_grad=True) for _ in range(2))
    rows = lives.flocking({"velocities": own, "flock_velocities": copies, "flocks": torch.tensor(numbers)})
    (rows["velocities"][:, 0] @ torch.tensor([1.0, 2, 4, 8])).backward()
    assert own.grad[:, 0].tolist() == [1, 2, 4, 8] and copies.grad[:, 0].tolist() == [5, 2, 5, 8]


@given(st.tuples(*[st.integers(-9, 9)] * 3).filter(any))
def test_the_third_axis_lies_on_the_line_of_sight(line):
    w, *axis = along_lines_of_sight(np.array([line], float))[0]
    np.testing.assert_allclose(np.cross(Rotation.from_quat([*axis, w]).apply([0, 0, 1]), line), 0, atol=1e-9)


def test_a_moving_point_is_doubted_as_far_as_still_ones_share_its_colour():
    red, grey, rng = [0.9, 0.1, 0.1], [0.5] * 3, np.random.default_rng(0)
    shares = still_shares(np.array([red, red, red, grey]), np.array([grey] * 50), rng)
    assert shares.tolist() == pytest.approx([0, 0, 0, 1 / (1 + 1 / 4)], abs=0.15)
    assert still_shares(np.array([red]), np.empty((0, 3)), rng).tolist() == [0]


@pytest.mark.parametrize(("fixture", "setup"), [("still_scene", "sparse"), ("video_scene", "mono")])
def test_a_guessed_point_is_long_towards_its_camera_and_a_known_one_is_round(request, fixture, setup):
    train = charge.open_scene(request.getfixturevalue(fixture)).task("dense").train
    settings = {"device": "cpu", "depth_spread": 0.5, "few_cameras": 0}
    method = Spark(**resolve_settings(Spark, "quick", setup, settings, 0))

    def long_ones(side_inputs):
        model = new_model(Spark.model_type, method, train.for_method(side_inputs), torch.device("cpu"))
        gaussians = model.clip.in_world(model.gaussians(0))
        parts = gaussians.means, gaussians.quaternions, gaussians.scales
        return [part.detach()[gaussians.scales[:, 2] > gaussians.scales[:, 0]].numpy() for part in parts]

    means, quaternions, scales = long_ones([])
    axes = Rotation.from_quat(quaternions[:, [1, 2, 3, 0]]).apply([0, 0, 1])
    lines = means - np.array([view.camera.position for view in train])[:, None]
    cameras = np.linalg.norm(np.cross(lines, axes), axis=2).argmin(axis=0)
    along = np.abs((lines[cameras, range(len(means))] * axes).sum(axis=1))
    assert len(means) > 20 and np.median(scales[:, 2] / along) == pytest.approx(0.5, abs=0.01)
    assert not len(long_ones(["depth"])[0])


@given(st.sets(st.integers(0, 60), min_size=1), st.floats(-5, 65), st.integers(1, 17))
def test_a_key_outside_the_window_would_weigh_nothing(key_frames, frame, width):
    place, window = lives.key_window(frame, sorted(key_frames), width)
    weights = lives.window_weights(torch.arange(len(key_frames)).double(), place, width)
    assert set(weights.nonzero()[:, 0].tolist()) <= set(window) and weights.sum() > 1 - 1e-9 - (width == 1)


def test_a_longer_clip_and_run_draw_no_more_gaussians(tmp_path):
    def counts(frames):
        scene = write_painted_scene(tmp_path / str(frames), range(frames), size=(48, 30))
        settings = {"key_every": 1, "initial_per_key": 40, "growth_rounds": 2, "steps": 10 * frames}
        (model,) = fitted(scene, **settings).models
        return len(model.gaussians(0.5).means), len(model.clouds[2])

    (short, stored), (long, more_stored) = counts(4), counts(16)
    assert more_stored > 2 * stored and long < 1.1 * short


def test_a_long_video_has_points_throughout_even_where_its_camera_rests(tmp_path):
    path = [lambda frame: (0.7 * min(frame, 15) - 5, 12 + 0.02 * (min(frame, 15) - 7) ** 2)]
    views = (
        charge.open_scene(write_painted_scene(tmp_path, range(32), path, things=ROLLING)).task("dense").train
    )
    method = Spark(**resolve_settings(Spark, "quick", "mono", {"device": "cpu", "key_every": 1}, 0))
    seeds = method.model_type.find_points(views.for_method(), method)
    frames = np.unique(seeds.times_s[seeds.changing] * 96).round()
    assert (frames < 16).sum() > 12 and (frames >= 16).any()


def test_an_unseen_camera_keeps_its_distance_from_the_gaussians_and_its_aim():
    camera = camera_at(20, 15, (64, 40))
    middle = camera.position + 3 * camera.world_from_camera[:3, 2]
    unseen = rivals.unseen_camera(camera, torch.tensor(middle).expand(5, 3), np.random.default_rng(0))
    pixel, depth_z = unseen.project(middle)
    assert [*pixel, depth_z] == pytest.approx([*camera.K[:2, 2], 3])
    assert np.linalg.norm(unseen.position - camera.position) > 0.05


@pytest.mark.parametrize(("has_horizon", "above", "below"), [(True, 1, 0), (False, 0.5, 0.5)])
def test_the_backdrop_continues_a_horizon_and_is_grey_without_one(has_horizon, above, below):
    camera, (rows, columns) = camera_at(0, 0, (64, 40)), np.mgrid[:40, :64]
    white = rows < 20 if has_horizon else columns < 32
    view = SimpleNamespace(camera=camera, rgb=lambda: np.dstack([255 * white] * 3))
    colours = guessed_colours(np.array([[1, 0, 2.0], [1, 0, -2]]), [view])
    np.testing.assert_allclose(colours, [[above] * 3, [below] * 3], atol=0.02)


def test_a_setting_that_would_do_nothing_is_refused():
    with pytest.raises(charge.ChargeError, match="no setting 'densify_until'"):
        resolve_settings(Spark, "quick", "dense", {"densify_until": 5}, 0)


@pytest.mark.parametrize("setup", ["dense", "sparse"])
def test_one_frame_has_nothing_that_moves(still_scene, setup):
    method = fitted(still_scene, setup, steps=60)
    assert [len(cloud) for cloud in method.models[0].clouds[1:]] == [0, 0]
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
        both, rows = model.with_rivals(0)
        drawn = [rivals.showing(both, rows["rivals"], alone) for alone in (-1, 1)]
        images = [model.draw_finely(each, model.clip.camera(view.camera))[0].numpy() for each in drawn]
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


def test_more_cameras_weaken_the_priors_in_proportion(still_scene):
    train = charge.open_scene(still_scene).task("dense").train

    def penalty(few_cameras):
        settings = {"device": "cpu", "few_cameras": few_cameras}
        method = Spark(**resolve_settings(Spark, "quick", "sparse", settings, 0))
        model = new_model(Spark.model_type, method, train.for_method(), torch.device("cpu"))
        frame = SimpleNamespace(camera=model.clip.camera(train[0].camera), time=0)
        return model.penalty([model.draw_to_train(frame, None)]).item()

    assert penalty(1) == pytest.approx(penalty(0) / len(train)) and penalty(99) == penalty(0) > 0


def test_a_video_is_learnt(video_scene):
    task = charge.open_scene(video_scene).task("dense")
    method = fitted(video_scene, "mono", steps=250)
    errors = [np.abs(method.render(view.camera, view.time) - view.rgb() / 255).mean() for view in task.train]
    assert max(errors) < 0.03 and len(method.models[0].clouds[2]) > 0


def test_points_that_recur_at_every_key_frame_keep_their_size(still_scene):
    method = fitted(still_scene, steps=1)
    (model,), views = method.models, charge.open_scene(still_scene).task("dense").train.for_method()
    once = model.find_points(views, method)

    def sizes(keys):
        again = [replace(once, times_s=once.times_s + key, changing=~once.changing) for key in range(keys)]
        model.initialise(once.joined(again), views)
        return model.clouds[2]["log_scales"].detach()

    assert sizes(30).median().item() == pytest.approx(sizes(3).median().item(), abs=0.01)
    assert model.initial_rows(once.joined([once] * 5))["log_scales"].isfinite().all()
