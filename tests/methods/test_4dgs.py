import numpy as np
import pytest
import torch
from scipy.interpolate import RegularGridInterpolator
from splat.training import fresh, run_steps

from charge.methods.hexplane_gaussians import HexplaneGaussians
from charge.splat import hexplane


@pytest.fixture
def training(moving_scene):
    return fresh(
        HexplaneGaussians,
        moving_scene,
        initial_points=600,
        coarse_steps=3,
        resolution=6,
        batch=1,
        time_rows=4,
    )


def random_field(channels):
    generator = torch.Generator().manual_seed(0)
    shapes = [(700, 3), (3, 5, 5, channels), (3, 9, 9, channels), (3, 4, 5, channels), (3, 4, 9, channels)]
    points, *planes = (torch.randn(shape, generator=generator).requires_grad_() for shape in shapes)
    return points, planes[:2], planes[2:]


def test_features_are_the_product_of_six_planes_at_each_level(device):
    points, space, spacetime = random_field(16)
    actual = hexplane.features(
        points.to(device), 0.4, *([p.to(device) for p in ps] for ps in (space, spacetime))
    )
    inside, expected = points.detach().numpy().clip(-1, 1), []
    for planes, lines in zip(space, spacetime, strict=True):
        grid, product = np.linspace(-1, 1, planes.shape[1]), 1
        for axis in range(3):
            product *= RegularGridInterpolator((grid, grid), planes[axis].detach().double().numpy())(
                inside[:, [axis, (axis + 1) % 3]]
            )
            product *= RegularGridInterpolator(
                (np.linspace(0, 1, 4), grid), lines[axis].detach().double().numpy()
            )((0.4, inside[:, axis]))
        expected.append(product)
    np.testing.assert_allclose(actual.detach().cpu(), np.hstack(expected), atol=1e-4)


@pytest.mark.parametrize("channels", [16, 32])
def test_the_kernels_gradients_are_autograds(channels):
    points, space, spacetime = random_field(channels)
    fused = hexplane.features(points, 1.0, space, spacetime)
    plain = torch.cat(
        [hexplane.sampled_level(points, a, b[:, -1]) for a, b in zip(space, spacetime, strict=True)], 1
    )
    weights = torch.randn(fused.shape, generator=torch.Generator().manual_seed(1))
    actual, expected = (
        torch.autograd.grad(out, [points, *space, *spacetime], weights) for out in (fused, plain)
    )
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-4)


def test_features_start_constant_in_time(training):
    model, _ = training
    means = model.gaussians(0).means
    torch.testing.assert_close(model.features(means, 0.1), model.features(means, 0.9))


def test_the_coarse_stage_ignores_time_and_the_fine_one_starts_its_optimiser_anew(training):
    model, views = training
    run_steps(model, views, 3)
    assert torch.equal(model.gaussians(0).means, model.gaussians(1).means)
    assert (model.shared["planes.time0"] == 1).all()
    run_steps(model, views, 10)
    assert not torch.equal(model.gaussians(0).means, model.gaussians(1).means)
    assert model.cloud.state(with_optimiser=True)["positions/steps"] == model.stage_step == 7


def test_one_set_serves_all_times_with_changes_before_activation(training):
    model, _ = training
    canonical = model.gaussians(0)
    model.step = 4
    with torch.no_grad():
        model.shared["network.log_scales.out.bias"].fill_(np.log(2))
        model.shared["network.opacity_logits.out.bias"].fill_(np.log(9))
    for time in (0, 1):
        torch.testing.assert_close(model.gaussians(time).scales, 2 * canonical.scales)
        np.testing.assert_allclose(model.gaussians(time).opacities.detach(), 0.5, atol=1e-6)


def test_the_regularisers_have_their_closed_forms(training):
    model, _ = training
    model.step, rows = 4, torch.arange(4.0)[:, None, None]
    with torch.no_grad():
        for level in range(2):
            model.shared[f"planes.space{level}"].fill_(0.3)
        assert model.penalty([]) == 0
        model.shared["planes.time0"].add_(rows)  # linear in time: only its distance from 1 counts
        assert model.penalty([]).item() == pytest.approx(3 * 1e-4 * 1.5)
        model.shared["planes.time0"].copy_(1 + rows**2)
        assert model.penalty([]).item() == pytest.approx(3 * 1e-4 * 3.5 + 3 * 1e-3 * 4)
