import numpy as np
import pytest
import torch
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation, Slerp
from splat.training import frames_of, fresh, run_steps

from charge.methods.keyframe_gaussians import KeyframeGaussians
from charge.splat import keyframes
from charge.splat.model import Drawn

GROWTH = {"interval": 2, "first_frames": 2, "added_frames": 2, "extend_every": 10}


@pytest.fixture
def training(moving_scene):
    return fresh(KeyframeGaussians, moving_scene, initial_points=1500, **GROWTH)


def extract(model, views):
    frame = frames_of(model, views).read(0)
    with torch.no_grad():
        view = Drawn(frame, *model.draw(frame.camera, 0))
        model.extract(view)


def test_paths_hit_their_keyframes_with_continuous_velocity():
    keys = np.random.default_rng(0).normal(size=(6, 3))
    spline = CubicHermiteSpline(range(4), keys[1:-1], (keys[2:] - keys[:-2]) / 2)
    for time in np.linspace(0, 3, 13):
        np.testing.assert_allclose(
            keyframes.position_at(torch.tensor(keys)[None], time)[0], spline(time), atol=1e-12
        )


def test_rotations_are_slerped():
    keys = np.random.default_rng(0).normal(size=(6, 4))
    slerp = Slerp(range(4), Rotation.from_quat(keys[1:-1]))
    for time in np.linspace(0, 3, 13):
        actual = Rotation.from_quat(keyframes.rotation_at(torch.tensor(keys)[None], time)[0].numpy())
        assert (actual * slerp(time).inv()).magnitude() < 1e-6


def test_new_keyframes_go_on_at_the_latest_velocity():
    positions, quaternions = torch.zeros(1, 8, 3), torch.arange(8.0)[None, :, None].repeat(1, 1, 4)
    positions[0, :6, 0] = torch.tensor([9, 5, 0, 1, 4, 6])
    keyframes.extrapolate(positions, quaternions, last=5)
    assert positions[0, 5:, 0].tolist() == [6, 8, 10]
    assert quaternions[0, 4:, 0].tolist() == [4, 5, 5, 5]


def test_all_start_static_and_extraction_takes_the_movers_on_their_old_path(training):
    model, views = training
    static, dynamic = model.clouds
    assert (len(static), len(dynamic)) == (1500, 0)
    pixels, _ = model.clip.camera(views[0].camera).project(model.gaussians(0).means.detach().numpy())
    movers = np.flatnonzero(views[0].camera.contains(pixels) & (static["reach"][:, 0] == 1).numpy())[::30]
    static["drift"].detach()[movers] = torch.tensor([0.1, 0, 0.05])
    before = model.gaussians(0.7).means[movers]
    extract(model, views)
    assert len(dynamic) == len(movers) > 3
    assert not static["drift"].any()
    torch.testing.assert_close(model.gaussians(0.7).means[len(static) :], before)


def test_no_frame_beyond_the_duration_is_sampled(training):
    model, views = training
    times = frames_of(model, views).times
    for steps, last_frame in ((range(1, 10), 2), (range(10, 20), 6), (range(20, 60), 10)):
        assert max(views[row].frame for step in steps for row in model.batch(step, times)) == last_frame


def test_a_short_schedule_still_reaches_the_last_frame(moving_scene):
    model, _ = fresh(KeyframeGaussians, moving_scene, initial_points=10, steps=10, **GROWTH)
    assert model.duration(7) == 5


def test_presence_is_exactly_one_on_the_plateau_and_fades_from_the_nearer_end(training):
    model, views = training
    model.cloud["drift"].detach().fill_(0.01)
    extract(model, views)
    model.clouds[1]["plateaus"].detach()[:] = torch.tensor([1.0, 2])
    model.clouds[1]["log_fades"].detach()[:] = torch.tensor([0.5 - 0.127, 1 - 0.127]).log()
    assert [model.presence(time)[0].item() for time in (1, 1.5, 2)] == [1, 1, 1]
    assert [model.presence(time)[0].item() for time in (0.5, 3)] == pytest.approx([1 / np.e] * 2)


def test_backtracking_removes_a_planted_gaussian(moving_scene):
    settings = {"initial_opacity": 0.7, "first_frames": 1, "extend_every": 1000, "random_background": False}
    model, views = fresh(KeyframeGaussians, moving_scene, **settings)
    run_steps(model, views, 200)
    planted, count = model.cloud.rows(torch.tensor([0])), len(model.cloud)
    planted["positions"][:] = model.tensor(model.clip.from_world(np.array([0.6, -1, 0.8])))
    planted["reach"][:], planted["log_scales"][:], planted["opacity_logits"][:] = 1, np.log(0.04), 7
    planted["harmonics"][:, 0] = torch.tensor([2, -2, 2])
    model.cloud.replace_rows(added=planted)
    model.backtrack(frames_of(model, views))
    assert model.cloud["opacity_logits"].max() < 7
    assert len(model.cloud) > 0.75 * count


def test_the_optimiser_is_radam(training):
    model, _ = training
    logits = model.cloud["opacity_logits"]
    copy = logits.detach().clone().requires_grad_()
    radam = torch.optim.RAdam([copy], lr=0.05, eps=1e-15)
    for model.step in range(1, 40):
        logits.grad, copy.grad = (1e-6 * tensor.detach().cos() for tensor in (logits, copy))
        model.optimise()
        radam.step()
    torch.testing.assert_close(logits, copy, atol=1e-5, rtol=0)
