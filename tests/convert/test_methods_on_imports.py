"""The splatting methods on data sets that are unlike Charge's own."""

import numpy as np
import other_data_sets as other
import pytest

import charge
from charge.splat.initial.points import initial_points


@pytest.fixture(scope="module")
def cut_out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("d-nerf")
    source = other.write_d_nerf(folder / "source", train=24)
    return charge.import_scene(source, folder / "scene", background="250,120,0")


def test_initial_points_of_a_cut_out_object_lie_on_it(cut_out):
    points = initial_points(cut_out.task("default").train.for_method(), 3000, [0.0], seed=0)
    positions = points.positions @ other.TILTED[:3, :3]
    gaps = [np.abs(np.linalg.norm(positions - ball.centre, axis=1) - ball.radius) for ball in other.OBJECTS]
    # The cameras are 4 away, and the larger ball travels 0.5.
    assert len(points) > 2000 and np.quantile(np.min(gaps, axis=0), 0.9) < 0.5


@pytest.mark.parametrize("method", ["d-3dgs", "stg", "mosca", "spark"])
def test_a_model_is_drawn_over_the_data_sets_background(cut_out, tmp_path, method):
    settings = {"steps": 3, "initial_points": 500} | ({"geometry_steps": 2} if method == "mosca" else {})
    charge.run(method, cut_out, "default", tmp_path, settings=settings, metrics="psnr")
    view = cut_out.task("default").test[0]
    corner = charge.load_run(tmp_path).render(view.camera, view.time)[0, 0]
    np.testing.assert_allclose(corner, [250, 120, 0], atol=4)


def test_mosca_takes_a_sensors_depth_with_its_holes(tmp_path):
    scene = charge.import_scene(other.write_dycheck(tmp_path / "source", 10), tmp_path / "scene")
    options = {"settings": {"steps": 3, "geometry_steps": 2}, "side_inputs": "depth", "metrics": "psnr"}
    assert charge.run("mosca", scene, "default", tmp_path / "run", **options).summary["psnr_covisible"] > 15


@pytest.mark.parametrize(
    ("write", "most_gaussians"), [(other.write_dycheck, 16_000), (other.write_neural_3d_video, 60_000)]
)
def test_a_video_and_a_rig_each_get_their_preset(tmp_path, write, most_gaussians):
    scene = charge.import_scene(write(tmp_path / "source", 10), tmp_path / "scene")
    result = charge.run("3dgs", scene, "default", tmp_path / "run", settings={"steps": 2}, metrics="psnr")
    assert result.method.settings["max_gaussians"] == most_gaussians
