"""The defining traits of `d-3dgs` and `sc-gs`."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from splat.training import fresh, run_steps

from charge.methods import control_points
from charge.methods.controlled_gaussians import ControlledGaussians
from charge.methods.deformable_gaussians import DeformableGaussians

SMALL = {"initial_points": 800, "warm_up": 2, "depth": 4, "width": 16}
TURN = Rotation.from_rotvec([0.3, -0.5, 0.8])


@pytest.fixture
def deformable(video_scene):
    return fresh(DeformableGaussians, video_scene, **SMALL)


@pytest.fixture
def controlled(video_scene):
    model, views = fresh(
        ControlledGaussians, video_scene, **SMALL, controls=32, reduce_at=4, control_steps=5, detached_steps=0
    )
    assert len(model.gaussians(0).means) == 32
    run_steps(model, views, 8)
    return model


def test_no_gradient_reaches_a_mean_through_the_network(deformable):
    model, views = deformable
    run_steps(model, views, 6)
    model.gaussians(0.3).means.sum().backward()
    assert model.shared["network.0.place.weight"].grad.any()
    torch.testing.assert_close(model.cloud["positions"].grad, model.cloud["reach"].expand(-1, 3))


def test_the_warm_up_ignores_time_and_then_only_geometry_varies(deformable):
    model, views = deformable
    for step, varying in ((2, set()), (6, {"means", "quaternions", "scales"})):
        run_steps(model, views, step)
        a, b = (model.gaussians(time).tensors() for time in (0, 1))
        assert {name for name in a if not torch.equal(a[name], b[name])} == varying


def test_time_noise_anneals_to_nothing_and_never_reaches_a_render(deformable, monkeypatch):
    model, views = deformable

    def noise(steps):
        return np.std([model.time_noise() for model.step in steps])

    assert noise(range(400)) == pytest.approx(0.1 / 12, rel=0.1)
    assert noise(range(9800, 10_200)) == pytest.approx(0.05 / 12, rel=0.1)
    assert noise(range(20_000, 20_010)) == 0
    model.step, asked, gaussians = 10, [], model.gaussians
    monkeypatch.setattr(model, "gaussians", lambda time: asked.append(time) or gaussians(time))
    model.draw(model.clip.camera(views[0].camera), 0.5)
    run_steps(model, views, 11)
    assert asked[0] == 0.5
    assert 0 < abs(asked[1] * 11 - round(asked[1] * 11)) < 0.5


def test_the_network_sees_the_controls_and_not_the_gaussians(controlled, monkeypatch):
    rows, deformation = [], controlled.deformation
    monkeypatch.setattr(
        controlled, "deformation", lambda means, t: rows.append(len(means)) or deformation(means, t)
    )
    assert (len(controlled.gaussians(0.5).means), rows) == (800, [32])


def test_three_weights_sum_to_one_and_fall_with_distance(controlled):
    weights = controlled.weights(controlled.gaussians(0).means)
    assert weights.shape == (800, 3)
    np.testing.assert_allclose(weights.detach().sum(1), 1, atol=1e-6)
    controls, rows = torch.tensor([[1.0, 0], [0, 2], [9, 9]]), torch.tensor([[0, 1]])
    weights = control_points.skinning_weights(
        torch.zeros(1, 2), controls, torch.tensor([1.0, 2, 1]), torch.tensor([1, 0.5, 1]), rows
    )
    np.testing.assert_allclose(weights, [[2 / 3, 1 / 3]], atol=1e-6)


def test_rigid_motion_of_the_controls_moves_the_means_rigidly():
    rng = np.random.default_rng(0)
    means, controls = (torch.tensor(rng.normal(size=(count, 3))).float() for count in (50, 9))
    moved, expected = (torch.tensor(TURN.apply(p.numpy()) + np.arange(3)).float() for p in (controls, means))
    turns = torch.tensor(TURN.as_quat(scalar_first=True)).float().expand(9, 4)
    rows, weights = (
        control_points.nearest(means, controls, 3),
        torch.tensor(rng.dirichlet([1] * 3, 50)).float(),
    )
    torch.testing.assert_close(
        control_points.skinned(means, controls, (turns, moved - controls), rows, weights), expected
    )


def test_rigidity_costs_nothing_for_rigid_motion_and_its_closed_form_for_stretch():
    points = torch.tensor([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]).double()
    turned = torch.tensor(TURN.apply(points.numpy())) + 5
    assert control_points.rigidity_error(points, turned, 9) < 1e-20
    assert control_points.rigidity_error(points, 1.1 * turned, 9).item() == pytest.approx(
        0.1**2 * 2 * (3 + 3 * 2)
    )
    assert control_points.rigidity_error(points, points * torch.tensor([1, 1, -1]), 9) > 1


def test_controls_are_added_where_gaussians_are_pulled_and_unused_ones_removed(controlled):
    model, controls = controlled, controlled.controls
    controls.replace_rows(
        added=controls.rows(torch.tensor([0])) | {"positions": torch.tensor([[0.0, 0, 1e5]])}
    )
    used = len(model.cloud["controls"].unique())
    model.cloud["pull"][:] = torch.tensor([0, 1])
    model.cloud["pull"][(model.cloud["controls"] == 5).any(1), 0] = 1
    model.settings = replace(model.settings, max_controls=used + 1, densify_gradient=0.999)
    model.adapt_controls()
    assert len(controls) == used + 1
    assert controls["positions"][:, 2].max() < 1e4
    assert model.cloud["controls"].max() == used
