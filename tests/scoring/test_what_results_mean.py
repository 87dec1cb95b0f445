"""A score means one thing, whichever way it was asked for, and its result says what it was taken on."""

import json
import subprocess
import sys

import numpy as np
import other_data_sets as other
import pytest
import tiny_scene as tiny
from PIL import Image

import charge


def test_run_command_and_function_give_one_score_and_name_its_network(tiny_scene, tmp_path):
    ran = charge.run("nearest", tiny_scene, "dense", tmp_path / "run", frames=slice(0, 1))
    task = charge.open_scene(tiny_scene).task("dense", slice(0, 1))
    renders = tmp_path / "run/renders"
    images = (np.array(Image.open(renders / view.name)) / 255 for view in task.test)
    assert charge.score(task, lambda *_: next(images)).views == ran.views

    command = [sys.executable, "-m", "charge", "score", tiny_scene, renders, "--task", "dense"]
    printed = json.loads(subprocess.check_output([*command, "--frames", "0:1", "--json"]))
    assert printed["summary"] == ran.summary
    network = printed["protocol"]["lpips_network"]
    assert (network["backbone"], network["version"], network["input_range"]) == ("vgg16", "0.1", [-1, 1])


def test_lpips_d_grows_a_one_pixel_box_and_counts_an_empty_one(tiny_scene, tiny_renders):
    task = charge.open_scene(tiny_scene).task("dense", slice(0, 1))

    def score_with_mask(*region):
        mask = np.zeros_like(tiny.MASK)
        mask[region] = True
        Image.fromarray(mask).save(task.test[0].path("dynamic_mask"))
        return charge.score(task, tiny_renders, metrics="ssim,lpips")

    Image.fromarray(np.zeros_like(tiny.MASK)).save(task.test[1].path("dynamic_mask"))
    corner, grown = score_with_mask(0, 0), score_with_mask(slice(32), slice(32))
    for key in ("ssim_d", "lpips_d"):
        assert corner.summary[key] == corner.views[0][key] == grown.views[0][key] > 0
        assert corner.views[1][key] is None and corner.null_views[key] == 1


def test_translucent_renders_are_composited_as_the_data_sets_own_images_were(tmp_path):
    source = other.write_d_nerf(tmp_path / "source")
    task = charge.import_scene(source, tmp_path / "scene", background="250,120,0").task("default")
    frames = json.loads((source / "transforms_test.json").read_text())["frames"]
    for view, frame in zip(task.test, frames, strict=True):
        image = Image.open(source / f"{frame['file_path']}.png")
        assert len(np.unique(image.getchannel("A"))) > 2
        (path := tmp_path / "renders" / view.name).parent.mkdir(parents=True, exist_ok=True)
        image.save(path)
    assert charge.score(task, tmp_path / "renders", metrics="psnr").summary["psnr"] == 100


def test_moving_a_test_camera_into_training_changes_both_view_sets(tiny_scene, tiny_renders):
    def protocol():
        return charge.score(
            charge.open_scene(tiny_scene).task("dense"), tiny_renders, metrics="psnr"
        ).protocol

    before, moved = protocol(), {}
    tiny.edit_transforms(tiny_scene, lambda cameras: moved.update(Side_00=cameras.pop("Side_00")))
    tiny.edit_transforms(tiny_scene, lambda cameras: cameras.update(moved), "train")
    after = protocol()
    assert after.view_set != before.view_set and after.train_view_set != before.train_view_set


@pytest.mark.parametrize("downscale", [2, 3])
def test_downscaled_depth_id_and_mask_stay_on_one_side_of_an_edge(tiny_scene, downscale):
    image = tiny_scene / "Dense" / tiny.FIRST
    near = np.tri(tiny.HEIGHT, tiny.WIDTH, dtype=bool)
    np.save(image.with_name("frame_0404_depth.npy"), np.where(near, 1, 9).astype(np.float32))
    Image.fromarray(np.where(near, 10, 90).astype(np.uint16)).save(image.with_stem("frame_0404_segmentation"))
    Image.fromarray(near).save(image.with_stem("frame_0404_dyn_mask"))
    view = charge.open_scene(tiny_scene).task("dense", downscale=downscale).test[0]
    pixels = zip(view.depth().flat, view.segmentation().flat, view.dynamic_mask().flat, strict=True)
    assert set(pixels) == {(1, 10, True), (9, 90, False)}
