"""Sources that would be misread without a word, if they were taken at face value."""

import shutil

import numpy as np
import other_data_sets as other
import pytest
from PIL import Image

from charge import ChargeError, import_scene

SMALL = 32, 24


def imported(source, **options):
    return import_scene(source, source.with_name("scene"), **options).task("default")


def rewrite_videos(source, names, **options):
    upright = np.dstack([3 * np.indices(SMALL[::-1]).sum(axis=0) + 40] * 3).astype(np.uint8)
    stored = np.ascontiguousarray(np.rot90(upright, -options.get("rotation", 0) // 90))
    for name in names:
        other.write_video(source / f"{name}.mp4", [stored] * 3, **options)
    return upright


def test_videos_are_read_at_their_own_rate(tmp_path):
    source = other.write_neural_3d_video(tmp_path / "source", 3, SMALL)
    rewrite_videos(source, ["cam05"], fps=60)
    with pytest.raises(ChargeError, match=r"cam05\.mp4 has 60 frames a second"):
        imported(source)
    rewrite_videos(source, other.RIG, fps=60)
    assert [view.time for view in imported(source).test] == [0, 1 / 60, 2 / 60]


@pytest.mark.parametrize("rotation", [90, 180])
def test_a_phones_video_is_turned_upright(tmp_path, rotation):
    source = other.write_neural_3d_video(tmp_path / "source", 3, SMALL)
    upright = rewrite_videos(source, ["cam00"], rotation=rotation)
    assert np.abs(imported(source, downscale=1).test[0].rgb().astype(int) - upright).max() < 8


def test_a_stated_split_wins_over_a_file_of_all_frames(tmp_path):
    source = other.write_d_nerf(tmp_path / "source", 3, 16)
    shutil.copy(source / "transforms_train.json", source / "transforms.json")
    assert [view.time for view in imported(source).test] == [0, 0.13, 0.13, 0.9]


def test_a_frames_own_angles_win_over_the_files_focal_lengths(tmp_path):
    source = other.write_nerfstudio(tmp_path / "source", 2, SMALL)
    angles = {"camera_angle_x": 2 * np.arctan(16 / 40), "camera_angle_y": 2 * np.arctan(12 / 50)}
    other.edit(source / "transforms.json", lambda file: file["frames"][0].update(angles))
    focal_px = np.array([view.camera.K.diagonal()[:2] for view in imported(source).train])
    np.testing.assert_allclose(focal_px, [other.still(0, SMALL).K.diagonal()[:2], (40, 50)])


def test_intrinsics_that_are_not_in_the_images_pixels_are_refused(tmp_path):
    with pytest.raises(ChargeError, match="in pixels"):
        imported(other.write_nerfstudio(tmp_path / "normalised", 1, SMALL, cx=0.5, cy=0.5))
    source = other.write_nerfstudio(tmp_path / "resized", 1, SMALL, w=None, h=None)
    image = source / "images/frame_00000.png"
    Image.open(image).resize((16, 12)).save(image)
    with pytest.raises(ChargeError, match="Add w and h"):
        imported(source)


def test_depth_in_metres_is_not_taken_for_millimetres(tmp_path):
    source = other.write_nerfstudio(tmp_path / "source", 1, SMALL)
    other.edit(source / "transforms.json", lambda file: file["frames"][0].update(depth_file_path="0.npy"))
    other.save(source / "0.npy", np.full(SMALL[::-1], 2.5, np.float32))
    with pytest.raises(ChargeError, match=r"0\.npy holds depths of about 2\.5"):
        imported(source)
    other.save(source / "0.npy", np.full(SMALL[::-1], 2500, np.float32))
    np.testing.assert_allclose(imported(source).train[0].depth(), 2.5)


def fixed_rig(root, name):
    """Three cameras and two frames, without times."""
    source = other.write_nerfstudio(root, 3, SMALL)

    def repeat(file):
        cameras, file["frames"] = file["frames"], []
        for number, camera in enumerate(cameras):
            for frame in (7, 8):
                path = name.format(camera=number, frame=frame)
                other.save(source / path, np.zeros((*SMALL[::-1], 3), np.uint8))
                file["frames"].append(camera | {"file_path": path})

    other.edit(source / "transforms.json", repeat)
    return source


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("{frame}/cam{camera}.png", "its camera's number"),
        ("Painter_{frame}_{camera}.png", "its camera's number"),
        ("130503110{camera}.{frame}5.png", "no frame number"),
    ],
)
def test_another_number_is_not_taken_for_the_frames(tmp_path, name, cause):
    with pytest.raises(ChargeError, match=cause):
        imported(fixed_rig(tmp_path / "source", name), fps=30)
    task = imported(fixed_rig(tmp_path / "sound", "cam{camera}_{frame}.png"), fps=30)
    assert (task.train.camera_names, task.frames) == (["cam0", "cam1", "cam2"], [7, 8])


def test_reduced_copies_under_other_names_are_passed_over(tmp_path):
    source = other.write_colmap(tmp_path / "fern", 2, size=SMALL)
    other.save(source / "images_2/image000.png", np.zeros((12, 16, 3), np.uint8))
    blocks = np.array(Image.open(source / "images/IMG 00.png")).reshape(12, 2, 16, 2, 3)
    assert np.abs(imported(source, downscale=2).test[0].rgb() - blocks.mean(axis=(1, 3))).max() <= 0.5


def test_mistaken_sources_get_their_own_remedy(tmp_path, tiny_scene):
    colmap = other.write_colmap(tmp_path / "colmap", 2, name="{}.tif", size=SMALL)
    for source, options, cause in [
        (tiny_scene, {}, "is a scene already"),
        (colmap / "sparse/0", {}, "no images/"),
        (colmap, {}, r"0\.tif .* not a PNG"),
        (other.write_nerfstudio(tmp_path / "ns", 1), {"test_every": 2, "test_split": "val"}, "Leave one out"),
    ]:
        with pytest.raises(ChargeError, match=cause):
            import_scene(source, tmp_path / "out", **options)
