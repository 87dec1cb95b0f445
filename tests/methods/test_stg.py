from dataclasses import replace

import numpy as np
import pytest
import torch
from splat.training import frames_of, fresh, run_steps

from charge.methods.guided_sampling import error_pixels, guided_points
from charge.methods.spacetime_gaussians import SpacetimeGaussians


@pytest.fixture
def training(moving_scene):
    return fresh(SpacetimeGaussians, moving_scene, initial_points=3000)


def randomise(*tensors):
    for tensor in tensors:
        tensor.detach().normal_(generator=torch.Generator().manual_seed(0))


def test_opacity_peaks_at_its_time_and_is_down_by_e_a_lifetime_away(training):
    model, _ = training
    model.cloud["peak_times"].detach().fill_(0.3)
    model.cloud["log_lifetimes"].detach().fill_(np.log(0.2))
    opacities = [model.gaussians(time).opacities[0].item() for time in (0.1, 0.3, 0.5)]
    assert opacities == pytest.approx([0.1 / np.e, 0.1, 0.1 / np.e], rel=1e-5)


def test_paths_are_cubic_and_the_peak_learns_only_through_opacity(training):
    model, _ = training
    cloud = model.cloud
    randomise(cloud["motion"], cloud["spin"], cloud["time_features"])
    g = model.gaussians(0.7)
    delta, (b1, b2, b3) = 0.7 - cloud["peak_times"][:, None], cloud["motion"].split(3, 1)
    torch.testing.assert_close(
        g.means / cloud["reach"], cloud["positions"] + b1 * delta + b2 * delta**2 + b3 * delta**3
    )
    torch.testing.assert_close(g.quaternions, cloud["quaternions"] + cloud["spin"] * delta)
    (g.means.sum() + g.quaternions.sum() + g.channels.sum()).backward()
    assert cloud["peak_times"].grad is None
    g.opacities.sum().backward()
    assert cloud["peak_times"].grad.all()


def test_the_decoder_runs_on_splatted_features_and_the_ray(training):
    model, views = training
    randomise(model.shared["decoder.out"])
    camera = model.clip.camera(views[0].camera)
    with torch.no_grad():
        image, rendering = model.draw(camera, 0.5)
    ray = camera.world_from_camera[:3, :3] @ np.linalg.solve(camera.K, [50.5, 7.5, 1])
    features = rendering.image[7, 50].numpy()
    hidden, out = (model.shared[f"decoder.{name}"].detach().numpy() for name in ("hidden", "out"))
    logits = features[:3] + out @ (
        hidden @ [*features[3:], *camera.position, *ray / np.linalg.norm(ray)]
    ).clip(0)
    assert len(features) == 9
    np.testing.assert_allclose(image[7, 50], 1 / (1 + np.exp(-logits)), atol=1e-5)


def test_initial_points_carry_their_frames_time(training):
    model, _ = training
    np.testing.assert_allclose(model.cloud["peak_times"].detach().unique(), np.linspace(0, 1, 6), atol=1e-6)


def test_a_step_takes_two_cameras_at_one_instant(training):
    model, views = training
    for step in range(1, 20):
        a, b = (views[row] for row in model.batch(step, frames_of(model, views).times))
        assert a.frame == b.frame
        assert a.camera_name != b.camera_name


def test_guided_samples_lie_on_the_rays_of_large_errors(training):
    truth = torch.full((40, 64, 3), 0.5)
    image = truth.clone()
    image[12:20, 24:28] += 0.2
    image[12:20, 28:32] -= 0.2
    assert sorted(map(tuple, error_pixels(image, truth))) == [
        (26.5, 14.5),
        (26.5, 18.5),
        (30.5, 14.5),
        (30.5, 18.5),
    ]

    model, views = training
    run_steps(model, views, 5)
    assert len(guided_points(model, frames_of(model, views), ssim_below=0.0)) == 0
    frames = frames_of(model, views[:1])
    points, frame = guided_points(model, frames, ssim_below=1.0), frames.read(0)
    expected = error_pixels(model.draw(frame.camera, 0)[0].detach(), frame.rgb / 255)
    pixels, depths_z = views[0].camera.project(points.positions)
    np.testing.assert_allclose(pixels, np.tile(expected, (2, 1)), atol=1e-6)
    near, far = np.split(depths_z, 2)
    assert len(near) > 3
    np.testing.assert_allclose(far / near, 7.5 / 0.7, rtol=0.11)


def test_long_scenes_train_in_chunks(training):
    model, views = training
    assert [len(clip) for clip in model.settings.clips(range(120))] == [50, 50, 20]
    method = replace(model.settings, steps=1, chunk_frames=4)
    method.fit(views)
    assert [(round(m.clip.first_s * 96), m.clip.frames) for m in method.models] == [(0, 4), (8, 2)]
    assert [len(method.gaussians(frame / 96).means) for frame in (6.9, 7.1)] == [
        len(m.cloud) for m in method.models
    ]
