from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from scipy.spatial.transform import Rotation
from splat.training import frames_of, fresh, run_steps
from traced_scene import STEP_M

import charge
from charge import ChargeError
from charge.methods.mosca import pretrained, priors, scaffold, supervision, tracks
from charge.methods.mosca.method import Mosca
from charge.splat.model import activated

SMALL = {
    "priors": "classical",
    "initial_points": 2000,
    "tracks": 3000,
    "dynamic_points": 600,
    "geometry_steps": 5,
    "neighbours": 6,
}
BALL = np.array([0, 0.1, 0.75])
CPU = torch.device("cpu")


@pytest.fixture
def training(video_scene):
    return fresh(Mosca, video_scene, **SMALL)


def in_world(model, positions):
    return positions.detach().numpy() * model.clip.extent + model.clip.origin


def spinning_body(count=30, frames=12):
    body = np.random.default_rng(0).normal(0, 0.1, (count, 3))
    turns = Rotation.from_rotvec(np.outer(range(frames), [0, 0.02, 0.06]))
    return np.stack([turns[t].apply(body) + np.array([0.02 * t, 0, 2]) for t in range(frames)], axis=1), turns


def test_nodes_are_lifted_tracks_of_what_moves(training):
    model, _ = training
    paths = in_world(model, model.shared["node_positions"])
    assert np.median(np.linalg.norm(paths[:, 0] - BALL, axis=1)) < 0.7
    assert np.median(paths[:, -1, 0] - paths[:, 0, 0]) == pytest.approx(11 * STEP_M[0], abs=0.12)


def test_chained_flow_follows_a_known_motion_until_it_fails_or_leaves():
    def flow(t, other):
        field = np.full((10, 20, 2), (2.0 * (other - t), 0))
        field[7:] *= 1 if (t, other) != (3, 2) else -1
        return field

    found = tracks.chained(flow, 5, np.array([[2, 9.5, 3.5], [0, 4.5, 8.5], [4, 4.5, 1.5]]))
    np.testing.assert_allclose(found.pixels[0], [(5.5 + 2 * t, 3.5) for t in range(5)])
    assert found.visible.astype(int).tolist() == [[1, 1, 1, 1, 1], [1, 1, 1, 0, 0], [0, 0, 1, 1, 1]]


def test_a_track_ends_where_it_slides_onto_another_surface():
    inverse_depth = np.array([[1, 1.01, 1.02, 0.5, 0.5], [1, 1, 0.2, 0.7, 0.7]])
    found = tracks.Tracks(np.zeros((2, 5, 2)), np.array([[1, 1, 1, 1, 1], [1, 1, 0, 1, 1]], bool))
    assert tracks.on_one_surface(found, inverse_depth).visible.tolist() == [[1, 1, 1, 0, 0], [1, 1, 0, 1, 1]]


def test_true_depth_puts_the_nodes_on_the_moving_surface(video_scene):
    model, views = fresh(Mosca, video_scene, side_inputs=["depth", "dynamic_mask"], **SMALL)
    offsets = in_world(model, model.shared["node_positions"]) - BALL - np.outer(range(12), STEP_M)
    assert np.median(np.abs(np.linalg.norm(offsets, axis=2) - 0.5)) < 0.02
    frame = frames_of(model, views).read(3)
    drawn = model.draw_to_train(frame, None)
    true_error = supervision.depth_error(model.shared.tensors, drawn.rendering, 3)
    model.shared["prior_depth"][3] = 0.1 + 4 * model.shared["prior_depth"][3]
    assert supervision.depth_error(model.shared.tensors, drawn.rendering, 3).item() == pytest.approx(
        true_error.item(), abs=0.01
    )
    assert true_error < supervision.depth_error(model.shared.tensors, drawn.rendering, 11)


def test_only_a_moving_points_track_strays_from_every_fixed_point(video_scene):
    cameras = [view.camera for view in charge.open_scene(video_scene).task("dense").train]
    points = [[(0.3, 1, 0.2), (40, 900, 3), (0, 0, 0.5 + 0.3 * np.sin(t))] for t in range(12)]
    pixels = np.stack([c.project(np.array(p))[0] for c, p in zip(cameras, points, strict=True)], axis=1)
    errors = tracks.static_error_px(tracks.Tracks(pixels, np.ones((3, 12), bool)), cameras)
    assert errors[:2].max() < 1e-3
    assert errors[2] > 1


def test_the_warp_is_the_identity_at_birth_and_carries_rigid_motion_rigidly(training):
    model, views = training
    run_steps(model, views, 5)
    dynamic, births = model.clouds[1], model.shared["births"]
    means, born = activated(dynamic.tensors).means, births[dynamic["carriers"][:, 0] % len(births)]
    for frame in (0, 7):
        torch.testing.assert_close(
            model.warp(means, frame)[1][born == frame], means[born == frame], atol=1e-5, rtol=0
        )
    np.testing.assert_allclose(model.warp(means, 3.5)[0].detach().norm(dim=1), 1, atol=1e-5)

    turns = spinning_body()[1]
    with torch.no_grad():
        start = model.shared["node_positions"][:, 0].numpy().copy()
        model.shared["node_positions"][:] = torch.tensor(np.stack([turn.apply(start) for turn in turns], 1))
        model.shared["node_turns"][:] = torch.tensor(turns.as_quat(scalar_first=True))
        model.shared["most_radius"].fill_(100)
        np.testing.assert_allclose(
            model.warp(means, 11)[1][born == 0], turns[11].apply(means[born == 0]), atol=1e-4
        )


def test_what_one_frame_showed_is_drawn_in_the_others(training):
    model, views = training
    dynamic, births = model.clouds[1], model.shared["births"]
    model.cloud.replace_rows(torch.zeros(len(model.cloud), dtype=torch.bool))
    dynamic.replace_rows(dynamic["carriers"][:, 0] % len(births) == 0)
    alpha = model.rasterise(model.clip.camera(views[-1].camera), 1).alpha.detach().numpy()
    camera, pixels = views[-1].camera, views[-1].camera.pixel_centres()
    centre = (alpha[..., None] * pixels).sum((0, 1)) / alpha.sum()
    now, then = (np.linalg.norm(centre - camera.project(BALL + t * STEP_M)[0]) for t in (11, 0))
    assert now < then / 2


def test_the_geometry_stage_recovers_a_hidden_node_and_leaves_the_visible(training):
    model, _ = training
    truth, _ = spinning_body()
    visible, guess = np.ones(truth.shape[:2], bool), truth.copy()
    visible[0, 4:9], guess[0, 4:9] = False, truth[0, 4:9] + 0.05
    model.adopt(
        replace(
            scaffold.build(truth, visible | True, 1e-3, 30, 1),
            paths=guess,
            neighbours=np.argsort(np.linalg.norm(truth[:, None, 0] - truth[:, 0], axis=2))[:, :10],
        ),
        np.arange(12),
        0.1,
    )
    model.settings = replace(model.settings, geometry_steps=400)
    model.settle_geometry(visible)
    found = model.shared["node_positions"].detach().numpy()
    np.testing.assert_array_equal(found[visible], truth[visible].astype(np.float32))
    assert np.abs(found[~visible] - truth[~visible]).max() < 0.01


def test_parts_that_touch_and_then_part_are_not_neighbours():
    paths = np.zeros((3, 12, 3))
    paths[1, :, 0], paths[2, :, 1] = 0.3, np.linspace(0.01, 2, 12)
    nodes = scaffold.build(paths, np.ones((3, 12), bool), unit=0.1, most=10, neighbours=3)
    assert nodes.neighbours.tolist() == [[0, 1, 0], [1, 0, 1], [2, 2, 2]]


def test_a_lost_track_moves_on_with_its_neighbours():
    paths = np.arange(6.0)[None, :, None] * (1, 0, 0) + np.array([0, 1, 2])[:, None, None]
    visible = np.array([[1] * 6, [0, 0, 1, 1, 0, 0], [1, 0, 0, 1, 1, 1]], bool)
    np.testing.assert_allclose(scaffold.filled(np.where(visible[..., None], paths, 99), visible), paths)


def test_relative_depth_is_aligned_on_still_pixels():
    truth, still = np.random.default_rng(0).uniform(0.1, 1, (9, 9)), np.arange(81).reshape(9, 9) > 20
    np.testing.assert_allclose(priors._aligned(7 * truth - 2, np.where(still, truth, 0.1), still), truth)


def test_several_cameras_are_refused(moving_scene, tmp_path):
    with pytest.raises(ChargeError, match="Mono task"):
        charge.run("mosca", moving_scene, "dense", tmp_path, metrics="psnr")


@pytest.fixture(scope="module")
def depth_folder(tmp_path_factory):
    """Depth Anything's real architecture, small and with random weights."""
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, Dinov2Config

    torch.manual_seed(0)
    backbone = Dinov2Config(
        hidden_size=12,
        num_attention_heads=2,
        num_hidden_layers=4,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    sizes = {
        "reassemble_hidden_size": 12,
        "neck_hidden_sizes": [4] * 4,
        "fusion_hidden_size": 4,
        "head_hidden_size": 4,
    }
    folder = tmp_path_factory.mktemp("depth")
    config = DepthAnythingConfig(backbone_config=backbone, initializer_range=0.3, **sizes)
    DepthAnythingForDepthEstimation(config).save_pretrained(folder)
    return folder


def test_the_depth_network_gives_a_map_of_the_images_size(depth_folder, video_scene):
    image = charge.open_scene(video_scene).task("dense").train[0].rgb()
    inverse_depth = pretrained.DepthNetwork(str(depth_folder), CPU)(image)
    assert inverse_depth.shape == (40, 64)
    assert inverse_depth.std() > 0


def test_missing_or_partial_weights_are_an_error(depth_folder, tmp_path):
    with pytest.raises(ChargeError, match="depth_model=FOLDER"):
        pretrained.DepthNetwork(str(tmp_path), CPU)
    (tmp_path / "config.json").write_bytes((depth_folder / "config.json").read_bytes())
    save_file({"head.conv3.bias": torch.zeros(1)}, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(ChargeError, match="not among them"):
        pretrained.DepthNetwork(str(tmp_path), CPU)


def test_the_pretrained_route_trains_on_the_real_architectures(depth_folder, video_scene, tmp_path):
    tapir = pytest.importorskip(
        "tapnet.torch.tapir_model", reason="needs the tracker's code, which has no package"
    )
    with pytest.raises(ChargeError, match="track_model=FOLDER"):
        pretrained.Tracker(str(tmp_path), CPU)
    torch.manual_seed(0)
    weights = tapir.TAPIR(pyramid_level=1).state_dict()
    weights["torch_cost_volume_track_mods.occ_out.bias"].fill_(-50)  # so that tracks count as visible
    torch.save(weights, tmp_path / "bootstapir_checkpoint_v2.pt")
    settings = {
        "steps": 6,
        "tracks": 100,
        "geometry_steps": 2,
        "depth_model": str(depth_folder),
        "track_model": str(tmp_path),
    }
    options = {"preset": "paper", "settings": settings, "frames": slice(6), "metrics": "psnr"}
    result = charge.run("mosca", video_scene, "dense", tmp_path / "run", **options)
    assert result.method.settings["priors"] == "pretrained"
    assert 5 < result.summary["psnr"] < 40
