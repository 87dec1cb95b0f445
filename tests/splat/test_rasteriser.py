"""What must hold on every device: the equations, closed forms and edge cases."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from splat.equations import assert_agree, oblique_camera, outcome, random_gaussians, reference

from charge.geometry.camera import Camera
from charge.splat.gaussians import Gaussians, InvalidGaussiansError
from charge.splat.rasteriser import rasterise

# gsplat projects in float32, and recovers transmittance from 1 - alpha.
TOLERANCE = {"cpu": 3e-5, "cuda": 1e-3}
AHEAD = Camera(np.array([[20.0, 0, 6.5], [0, 30, 4.5], [0, 0, 1]]), np.eye(4), 19, 11)


def balls(device, means, radii, opacities, channels=None):
    means, radii, opacities, channels = (
        torch.tensor(np.array(values), dtype=torch.float32, device=device)
        for values in (means, radii, opacities, np.eye(len(means)) if channels is None else channels)
    )
    quaternions = torch.ones(len(means), 4, device=device)
    return Gaussians(means, quaternions, radii[:, None].expand(-1, 3), opacities, channels=channels)


@pytest.mark.parametrize(
    ("scene", "options"),
    [
        ({}, {}),
        *(({}, {"degree": degree}) for degree in range(3)),
        *(({"terms": terms}, {}) for terms in (1, 4, 9)),
        ({"terms": 0, "channels": 1}, {}),
        ({"terms": 0, "channels": 9}, {}),
        ({"channels": 3}, {"background": [0.2, 0.9, 0.4, -1.0, 0.0, 2.0]}),
        ({"terms": 0, "channels": 40}, {"background": [0.5] * 40}),
        ({"size": 0.04}, {"blur_px2": 0.1, "compensate_blur": True}),
        ({"size": 0.7}, {}),
        ({"size": 1e-6}, {}),
        ({}, {"near_z": 3.5}),
    ],
    ids=str,
)
def test_images_and_gradients_follow_the_equations(device, scene, options):
    gaussians, camera = random_gaussians(**scene), oblique_camera()
    actual = outcome(rasterise, gaussians, camera, device, **options)
    assert_agree(actual, outcome(reference, gaussians, camera, **options), TOLERANCE[device])


@pytest.mark.parametrize("size", [(1, 1), (3, 17), (32, 16), (33, 9)], ids=str)
def test_any_image_size(device, size):
    gaussians, camera = random_gaussians(37), oblique_camera(*size)
    actual = outcome(rasterise, gaussians, camera, device)
    assert_agree(actual, outcome(reference, gaussians, camera), TOLERANCE[device])


def test_one_gaussian_has_its_closed_form(device):
    drawn = rasterise(balls(device, [[0, 0, 2]], [0.2], [0.8]), AHEAD, background=[0.25])
    y, x = np.mgrid[:11, :19]
    alpha = 0.8 * np.exp(-((x - 6) ** 2 / (2**2 + 0.3) + (y - 4) ** 2 / (3**2 + 0.3)) / 2)
    alpha[alpha < 1 / 255] = 0
    np.testing.assert_allclose(drawn.alpha.cpu(), alpha, atol=1e-6)
    np.testing.assert_allclose(drawn.image[..., 0].cpu(), alpha + 0.25 * (1 - alpha), atol=1e-6)
    np.testing.assert_allclose(drawn.depth_z.cpu(), np.where(alpha > 0, 2, np.inf), rtol=1e-4)
    assert drawn.radii_px.tolist() == [[7, 10]]


def test_blending_follows_depth_then_row_and_stops_when_opaque(device):
    means = [[0, 0, z] for z in (3, 1, 1, 4, 5)]
    drawn = rasterise(balls(device, means, [0.1] * 5, [0.9, 0.5, 0.6, 1, 0.5]), AHEAD)
    np.testing.assert_allclose(drawn.image[4, 6].cpu(), [0.18, 0.5, 0.3, 0, 0], atol=1e-6)


def test_an_infinite_depth_does_not_spoil_gradients(device):
    gaussians = balls(device, [[0, 0, 2]], [0.1], [0.8])
    gaussians.means.requires_grad_()
    depth_z = rasterise(gaussians, AHEAD).depth_z
    depth_z[depth_z.isfinite()].mean().backward()
    np.testing.assert_allclose(gaussians.means.grad.cpu(), [[0, 0, 1]], atol=1e-3)


def test_leaving_depth_out_changes_nothing_else(device):
    gaussians = balls(device, [[0, 0, 2], [0.1, 0, 3]], [0.2, 0.3], [0.8, 0.7])
    drawn = rasterise(gaussians, AHEAD, background=[0.1, 0.2], with_depth=False)
    torch.testing.assert_close(drawn.image, rasterise(gaussians, AHEAD, background=[0.1, 0.2]).image)
    with pytest.raises(RuntimeError, match="with_depth"):
        _ = drawn.depth_z


@pytest.mark.parametrize(("unit", "origin"), [(2.0**-20, 0), (2.0**20, 0), (1, 6.4e6)])
def test_scale_and_origin_do_not_matter(device, unit, origin):
    gaussians, camera = random_gaussians(), oblique_camera()
    pose = camera.world_from_camera.copy()
    pose[:3, 3] = pose[:3, 3] * unit + origin
    means = gaussians.means.double() * unit + origin
    moved = replace(gaussians, means=means, scales=gaussians.scales * unit)
    actual = outcome(rasterise, moved, replace(camera, world_from_camera=pose), device)
    expected = outcome(reference, moved, replace(camera, world_from_camera=pose))
    assert_agree(actual, expected, TOLERANCE[device])
    np.testing.assert_allclose(actual["image"], rasterise(gaussians, camera).image, atol=1e-4)


@pytest.mark.parametrize("count", [0, 9])
def test_nothing_to_draw_gives_the_background_and_zero_gradients(device, count):
    gaussians = random_gaussians(count)
    # Behind the camera, at it, in its plane, nearly so, and far to one side.
    means = torch.tensor([[0, 0, -1], [0, 0, 0], [1, 0, 0], [0, 0, 1e-25], *[[1e3, 0, 1]] * 5])
    results = outcome(rasterise, replace(gaussians, means=means[:count]), AHEAD, device, background=[0.5] * 3)
    assert (results.pop("image") == 0.5).all()
    assert results.pop("d_background").all()
    assert [name for name, result in results.items() if result.any()] == []


def test_a_huge_gaussian_covers_the_image_evenly(device):
    results = outcome(rasterise, balls("cpu", [[0, 0, 1]], [1e4], [0.5]), AHEAD, device)
    np.testing.assert_allclose(results["alpha"], 0.5, atol=1e-6)
    assert all(result.isfinite().all() for result in results.values())


def test_the_sign_of_a_scale_is_ignored(device):
    gaussians, camera = random_gaussians(), oblique_camera()
    mirrored = replace(gaussians, scales=gaussians.scales * torch.tensor([1, -1, 1]))
    actual, expected = (outcome(rasterise, g, camera, device) for g in (mirrored, gaussians))
    expected["d_scales"][:, 1] *= -1
    assert_agree(actual, expected, TOLERANCE[device])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("name", ["means", "quaternions", "scales", "opacities", "harmonics", "channels"])
def test_a_value_that_is_not_finite_is_named(device, name, value):
    gaussians = random_gaussians(20, channels=2)
    gaussians.means[13], gaussians.opacities[13] = 0, 0.5  # harmonics are read only where they are drawn
    getattr(gaussians, name).view(20, -1)[13, -1] = value
    with pytest.raises(InvalidGaussiansError, match=f"{name} of 1 of 20 .* row 13"):
        outcome(rasterise, gaussians, oblique_camera(), device)


def test_a_zero_quaternion_is_named(device):
    gaussians = random_gaussians(20)
    gaussians.quaternions[4] = 0
    with pytest.raises(InvalidGaussiansError, match=r"quaternions .* zero.* row 4"):
        outcome(rasterise, gaussians, oblique_camera(), device)
