"""Other people's scenes, as they were downloaded."""

import numpy as np
import pytest

import charge
from charge import ChargeError, Shot


def render_and_check(shot, out, frames=slice(8, 10)):
    cameras = "Dense_02_0[12],DenseTest_01_01,MonoSplineFast"
    charge.render_scene(shot, out, size=(160, 68), frames=frames, samples=1, cameras=cameras)
    scene = charge.open_scene(out)
    assert not charge.check_scene(scene).problems
    view = scene.task("dense").train[0]
    assert np.nanmax(np.abs(view.flow_forward()[view.dynamic_mask()])) > 0
    return scene


@pytest.mark.blender
@pytest.mark.parametrize(
    "name",
    [
        "Fox.glb",
        "CesiumMilkTruck.glb",
        "MorphStressTest.glb",
        "Knight.glb",
        "guy.blend",
        "falling_cubes.blend",
        "spring.blend",
    ],
)
def test_a_scene_renders_with_no_option(shared, tmp_path, name):
    render_and_check(shared / "scenes" / name, tmp_path)


@pytest.mark.blender
def test_a_scene_with_a_lost_library_renders_with_the_option_that_its_refusal_names(shared, tmp_path):
    path = shared / "scenes/03_all_animations.blend"
    with pytest.raises(ChargeError, match=r"field\.hdr.*glTF2\.blend.*--allow-missing"):
        render_and_check(path, tmp_path)
    assert render_and_check(Shot(path, allow_missing=True), tmp_path).manifest.render["neutral_lighting"]


@pytest.mark.blender
def test_a_model_stands_in_another_file_under_a_sky(shared, tmp_path):
    scenes = shared / "scenes"
    town, sky = scenes / "town/town_model.gltf", scenes / "dawn.hdr"
    scene = render_and_check(Shot(scenes / "Fox.glb", clip="Run", height=0.8, set=town, sky=sky), tmp_path)
    assert 1 < scene.manifest.rig["radius"] < 5
    assert np.isfinite(scene.task("dense").train[0].depth()).mean() > 0.9
