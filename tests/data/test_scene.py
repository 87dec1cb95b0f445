import json
import pickle
import shutil

import numpy as np
import pytest
import tiny_scene as tiny
from hypothesis import given
from hypothesis import strategies as st

from charge import Camera, ChargeError, open_scene
from charge.data.manifest import Manifest, write_manifest
from charge.data.modalities import write_modality
from charge.data.transforms import read_transforms, write_transforms
from charge.geometry.camera import look_at

MANIFEST = Manifest(charge_version="0", fps=24, shot_frames=3)


def edit_first(root, **fields):
    tiny.edit_transforms(root, lambda cameras: cameras["DenseTest_00_00"][0].update(fields))


def test_a_view_of_the_release(tiny_scene):
    scene = open_scene(tiny_scene)
    assert (scene.task_names, scene.fps, scene.manifest) == (["dense"], 96, None)
    view = scene.task("dense").train[-1]
    assert (view.camera_name, view.frame, view.time) == ("Dense_00_01", 406, 406 / 96)
    assert np.array_equal(view.rgb(), tiny.truth("Dense_00_01", 406))
    assert np.array_equal(view.dynamic_mask(), tiny.MASK)
    assert view.has("depth") and not view.has("segmentation")
    # A point ahead, 1 m to the right and 1 m up, lies right of the centre and above it.
    pixel, depth_z = view.camera.project(np.array([2.0, 5.0, 1.0]))
    np.testing.assert_allclose([*pixel, depth_z], [25 + 10, 19.5 - 10, 5])


def test_opening_reads_no_image(tiny_scene):
    shutil.rmtree(tiny_scene / "Dense" / "Dense_00_00")
    view = open_scene(tiny_scene).task("dense").train[0]
    with pytest.raises(ChargeError, match=r"frame_0404\.png is missing"):
        view.rgb()


def test_frames_are_positions_in_sorted_order(tiny_scene):
    digest = open_scene(tiny_scene).task("dense").test.digest()
    tiny.edit_transforms(tiny_scene, lambda cameras: cameras["Side_00"].reverse())
    assert open_scene(tiny_scene).task("dense").test.digest() == digest
    task = open_scene(tiny_scene).task("dense", frames=slice(1, 9))
    assert [view.frame for view in task.test] == [view.frame for view in task.train] == [405, 406] * 2
    assert task.test.digest() != digest
    with pytest.raises(ChargeError, match="not frame ids"):
        open_scene(tiny_scene).task("dense", frames=slice(404, 406))


def test_downscaled_cameras_match_their_images(tiny_scene):
    view = open_scene(tiny_scene).task("dense", downscale=4).test[0]
    assert view.rgb().shape[:2] == view.depth().shape == (view.camera.height, view.camera.width) == (9, 12)
    np.testing.assert_allclose(view.camera.K, [[12.5, 0, 6.25], [0, 12.5, 4.875], [0, 0, 1]])


def test_our_forms_are_read_only_with_a_manifest(tiny_scene):
    write_modality(tiny_scene / "Dense" / tiny.FIRST, "uv", np.full((tiny.HEIGHT, tiny.WIDTH, 2), 1.5))
    view = open_scene(tiny_scene).task("dense").test[0]
    assert not view.has("uv")
    with pytest.raises(ChargeError, match=r"never guessed.*frame_0404_uv\.exr"):
        view.uv()
    write_manifest(tiny_scene, MANIFEST)
    view = open_scene(tiny_scene).task("dense").test[0]
    assert (view.uv() == 1.5).all() and view.time == 404 / 24


def test_data_loaders_take_views_as_they_are(tiny_scene):
    from torch.utils.data import DataLoader

    train = pickle.loads(pickle.dumps(open_scene(tiny_scene).task("dense").train))
    batches = list(DataLoader(train, batch_size=4, num_workers=1))
    assert [len(batch["rgb"]) for batch in batches] == [4, 2]
    assert np.array_equal(batches[1]["rgb"][0], tiny.truth("Dense_00_01", 405))
    assert batches[0]["K"].shape == (4, 3, 3) and batches[0]["frame"].tolist() == [404, 405, 406, 404]
    assert [view.name for view in DataLoader(train, batch_size=None)] == [view.name for view in train]
    assert next(iter(DataLoader(train, batch_size=2, collate_fn=list)))[1].frame == 405


def test_transforms_are_written_in_the_releases_axes(tmp_path):
    camera = Camera(np.diag([9.0, 9, 1]), look_at(np.array([0.0, -3, 0]), np.zeros(3)), 8, 6)
    path = tmp_path / "Mono" / "transforms.json"
    write_transforms(path, {"A": [(7, camera, "../Dense/A/frame_0007.png")]})
    (record,) = json.loads(path.read_text())["A"]
    assert record["transformation_matrix"] == [[1, 0, 0, 0], [0, 0, -1, -3], [0, 1, 0, 0], [0, 0, 0, 1]]
    assert (record["type"], record["pixel_aspect_ratio"], record["resolution_x"]) == ("PERSP", 1, 8)
    back = read_transforms(path, "Mono")
    assert back.image_paths.tolist() == ["Dense/A/frame_0007.png"]
    assert np.array_equal(back.camera(0).world_from_camera, camera.world_from_camera)


def test_backslashes_and_links_out_of_the_scene(tiny_scene, tmp_path):
    edit_first(tiny_scene, image_path="..\\Dense\\DenseTest_00_00\\frame_0404.png")
    image = tiny_scene / "Dense" / tiny.FIRST
    image.symlink_to(image.rename(tmp_path / "blob"))
    assert np.array_equal(
        open_scene(tiny_scene).task("dense").test[0].rgb(), tiny.truth("DenseTest_00_00", 404)
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"transformation_matrix": np.zeros((4, 4)).tolist()}, "frame 404.*singular"),
        ({"transformation_matrix": np.diag([2, 2, 2, 1]).tolist()}, "scaled"),
        ({"transformation_matrix": np.diag([-1, 1, 1, 1]).tolist()}, "mirrored"),
        ({"transformation_matrix": np.eye(4)[:3].tolist()}, "transformation_matrix"),
        ({"K": [[0, 0, 1], [0, 0, 1], [0, 0, 1]]}, "K is singular"),
        ({"K": [["nan", 0, 1], [0, 1, 1], [0, 0, 1]]}, "not finite"),
        ({"time": "inf"}, "time"),
        ({"type": "ORTHO"}, "ORTHO"),
        ({"resolution_x": 0}, "resolution_x"),
        ({"frame_id": 405}, "listed twice"),
        ({"image_path": "Side_00/frame_0404.png"}, "another view's"),
        ({"image_path": "./Dense_00_00/frame_0404.png"}, "must not be trained on"),
        ({"image_path": "../../frame_0404.png"}, "leaves the scene"),
        ({"image_path": "/data/frame_0404.png"}, "leaves the scene"),
        ({"image_path": "C:\\data\\frame_0404.png"}, "leaves the scene"),
    ],
)
def test_bad_records_are_named(tiny_scene, fields, cause):
    edit_first(tiny_scene, **fields)
    with pytest.raises(ChargeError, match=rf"transforms_test\.json.*{cause}"):
        open_scene(tiny_scene).task("dense")


def test_a_camera_name_must_fit_a_folder(tiny_scene):
    tiny.edit_transforms(tiny_scene, lambda cameras: cameras.update({"../up": cameras.pop("Side_00")}))
    with pytest.raises(ChargeError, match="cannot be a folder's name"):
        open_scene(tiny_scene).task("dense")


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a./\\:\0", max_size=8),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=8,
)


@pytest.fixture(scope="module")
def sound_transforms(tmp_path_factory):
    return tiny.write_scene(tmp_path_factory.mktemp("scene")) / "Dense" / "transforms_test.json"


@given(st.sampled_from(["K", "transformation_matrix", "frame_id", "image_path", "resolution_y"]), JSON_VALUES)
def test_any_field_gives_views_in_the_scene_or_a_message(sound_transforms, field, value):
    cameras = json.loads(sound_transforms.read_text())
    cameras["Side_00"][1][field] = value
    path = sound_transforms.with_name("edited.json")
    path.write_text(json.dumps(cameras))
    try:
        assert not any(".." in image.split("/") for image in read_transforms(path, "Dense").image_paths)
    except ChargeError as error:
        assert path.name in str(error)


def test_what_is_not_a_scene_or_a_task(tiny_scene, tmp_path):
    with pytest.raises(ChargeError, match=r"unknown task 'Dense'.*tasks: dense"):
        open_scene(tiny_scene).task("Dense")
    with pytest.raises(ChargeError, match=r"transforms_train_3views\.json is missing"):
        open_scene(tiny_scene).task("sparse-3")
    with pytest.raises(ChargeError, match="is not a scene"):
        open_scene(tiny_scene / "Dense")
    write_manifest(tmp_path / "new", MANIFEST)
    with pytest.raises(ChargeError, match="unfinished"):
        open_scene(tmp_path / "new")
    (tiny_scene / "charge.json").write_text('{"format_version": 2}')
    with pytest.raises(ChargeError, match=r"format version 2.*Upgrade"):
        open_scene(tiny_scene)
