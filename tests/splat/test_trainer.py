"""The shared parts of training, through the plain model."""

import numpy as np
import pytest
import torch
from splat.training import fresh, run_steps

import charge
from charge.methods.static_gaussians import StaticGaussians
from charge.splat import density
from charge.splat.frames import Frames
from charge.splat.parameters import Cloud, Parameters


def test_adam_matches_torchs_with_a_rate_of_its_own_for_the_first_column(device):
    start = torch.randn(5, 4, 3, generator=torch.Generator().manual_seed(0)).to(device)
    ours = Parameters({"x": start.clone().requires_grad_()})
    first, rest = start[:, :1].clone().requires_grad_(), start[:, 1:].clone().requires_grad_()
    theirs = torch.optim.Adam([{"params": [first], "lr": 0.02}, {"params": [rest], "lr": 0.001}], eps=1e-15)
    for _ in range(20):
        theirs.zero_grad()
        (ours["x"].sin().sum() + first.sin().sum() + rest.sin().sum()).backward()
        ours.step({"x": (0.02, 0.001)})
        theirs.step()
    torch.testing.assert_close(ours["x"], torch.cat([first, rest], 1), atol=1e-4, rtol=0)


def test_kept_rows_keep_their_momentum_and_new_ones_have_none():
    cloud = Cloud({"opacity_logits": torch.zeros(3, requires_grad=True)})
    cloud["opacity_logits"].grad = torch.tensor([1.0, 2, 3])
    cloud.step({"opacity_logits": 0.1})
    cloud.replace_rows(torch.tensor([True, False, True]), {"opacity_logits": torch.tensor([7.0])})
    state = cloud.state(with_optimiser=True)
    np.testing.assert_allclose(state["opacity_logits/trained"], [-0.1, -0.1, 7], rtol=1e-5)
    np.testing.assert_allclose(state["opacity_logits/mean"], [0.1, 0.3, 0], rtol=1e-5)


def test_small_gaussians_clone_and_large_ones_split_within_the_budget(still_scene):
    model, _ = fresh(StaticGaussians, still_scene, initial_points=4)
    cloud = model.cloud
    with torch.no_grad():
        cloud["log_scales"][:] = (torch.tensor([[0.005], [0.05], [0.05], [0.005]]) * cloud["reach"]).log()
        cloud["pull"][:] = torch.tensor([[8e-4, 2], [3e-4, 1], [3e-4, 2], [2.1e-4, 1]])
    before = cloud.rows(torch.arange(4))
    density.grow(cloud, 2e-4, 2, model.settings, np.random.default_rng(0))
    after = cloud.rows(slice(None))
    torch.testing.assert_close(after["positions"][:4], before["positions"][[0, 2, 3, 0]])
    torch.testing.assert_close(after["log_scales"][4:].exp(), before["log_scales"][[1, 1]].exp() / 1.6)
    assert 0 < (after["positions"][4:] - before["positions"][1]).abs().max() < 0.2


def test_a_far_gaussian_is_judged_by_its_size_for_its_distance(still_scene):
    model, _ = fresh(StaticGaussians, still_scene)
    far = int((model.cloud["reach"] > 20).sum())
    density.prune(model.cloud, model.settings, by_size=True)
    assert (model.cloud["reach"] > 20).sum() > 0.9 * far > 50


def test_harmonics_grow_and_opacity_resets_on_schedule(still_scene):
    model, views = fresh(StaticGaussians, still_scene, degree_every=4, reset_every=10)
    for step, terms in ((3, 1), (4, 4), (7, 4), (9, 9)):
        run_steps(model, views, step)
        assert model.cloud["harmonics"].any(dim=2).any(dim=0).sum() == terms
    assert model.gaussians(0).opacities.max() > 0.1
    run_steps(model, views, 10)
    assert model.gaussians(0).opacities.max().item() == pytest.approx(0.01)


def test_a_shortened_schedule_does_not_end_on_a_split_or_a_reset(still_scene):
    model, views = fresh(
        StaticGaussians, still_scene, steps=10, densify_from=0, densify_every=10, reset_every=10
    )
    count = len(model.cloud)
    run_steps(model, views, 10)
    assert len(model.cloud) == count
    assert model.gaussians(0).opacities.max() > 0.1


def test_every_view_is_drawn_once_in_each_pass(still_scene):
    model, _ = fresh(StaticGaussians, still_scene, initial_points=4, batch=2)
    draws = [row for step in range(1, 8) for row in model.batch(step, np.zeros(7))]
    assert sorted(draws[:7]) == sorted(draws[7:]) == list(range(7))
    assert draws[:7] != draws[7:]


def test_the_cache_is_bounded_and_frames_come_in_order(moving_scene, monkeypatch):
    model, views = fresh(StaticGaussians, moving_scene, initial_points=4)
    images, reads = [view.rgb() for view in views], []
    read = charge.View.rgb
    monkeypatch.setattr(charge.View, "rgb", lambda view: reads.append(view.name) or read(view))
    frames = Frames(views, model.clip, model.device, cache_bytes=5 * images[0].nbytes + 1)
    for expected_reads in (36, 36 + 31):
        streamed = [frame.rgb for batch in frames.stream([row] for row in range(36)) for frame in batch]
        np.testing.assert_array_equal(streamed, images)
        assert len(reads) == expected_reads
