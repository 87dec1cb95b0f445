"""Each format gives the cameras, split, times and pixels that its own description promises."""

import json
import shutil
import tarfile

import av
import numpy as np
import other_data_sets as other
import pytest
from PIL import Image

import charge
from charge import ChargeError, import_scene
from charge.data.video import write_mp4


def imported(source, **options):
    out = source.with_name(f"scene {len(list(source.parent.iterdir()))}")
    return import_scene(source, out, **options).task("default")


def assert_same_camera(camera, expected):
    assert (camera.width, camera.height) == (expected.width, expected.height)
    np.testing.assert_allclose(camera.K, expected.K, atol=1e-9)
    np.testing.assert_allclose(camera.world_from_camera, expected.world_from_camera, atol=1e-9)


def error_levels(view):
    """How far the image is from what its camera, as an ideal pinhole, would have seen."""
    return np.abs(view.rgb().astype(int) - other.photograph(view.camera, view.frame)[0]).mean()


def test_neural_3d_video(tmp_path):
    source = other.write_neural_3d_video(tmp_path / "coffee")
    task = imported(source)
    assert (task.test.camera_names, task.train.camera_names) == (["cam00"], list(other.RIG)[1:])
    assert [view.time for view in task.test] == [0, 1 / 30, 2 / 30, 3 / 30]
    for view in (*task.train, *task.test):
        assert_same_camera(view.camera, other.camera(*other.RIG[view.camera_name], centred=True))
    with av.open(str(source / "cam05.mp4")) as video:
        frame = list(video.decode(video=0))[2].to_image()
    view = next(view for view in task.train if view.name == "cam05/frame_0002.png")
    assert np.array_equal(view.rgb(), frame.resize(other.SIZE, Image.Resampling.LANCZOS))
    assert error_levels(view) < 6
    assert imported(source, downscale=1, frames=slice(2, 3)).test[0].rgb().shape == (96, 128, 3)


def test_neural_3d_video_has_300_frames_unless_more_are_asked_for(tmp_path):
    source = other.write_neural_3d_video(tmp_path / "salmon", 1, (16, 12))
    np.save(source / "poses_bounds.npy", np.load(source / "poses_bounds.npy")[:2])
    for name in other.RIG:
        (source / f"{name}.mp4").unlink()
    for name in ("cam00", "cam01"):
        other.write_video(
            source / f"{name}.mp4", [np.full((12, 16, 3), 9 * (i % 28), "u1") for i in range(303)]
        )
    assert imported(source).frames == list(range(300))
    later = imported(source, frames=slice(301, None))
    assert [round(view.rgb().mean() / 9) for view in later.test] == [301 % 28, 302 % 28]


def test_a_videos_colour_matrix_is_honoured(tmp_path):
    source = other.write_neural_3d_video(tmp_path / "spinach", 1, (16, 12))
    write_mp4(source / "cam00.mp4", [np.full((12, 16, 3), (200, 40, 90), np.uint8)], (16, 12), 30)  # BT.709
    np.testing.assert_allclose(imported(source).test[0].rgb()[3, 4], (200, 40, 90), atol=3)


def test_neural_3d_video_as_folders_of_frames(tmp_path):
    source = other.write_neural_3d_video(tmp_path / "steak", 1)
    for name, angles in other.RIG.items():
        (source / f"{name}.mp4").unlink()
        for frame in (9, 10):
            rgb, _ = other.photograph(other.camera(*angles, centred=True), frame)
            other.save(source / name / "images" / f"{frame}.png", rgb)
    task = imported(source)
    assert task.frames == [9, 10] and max(map(error_levels, task.train)) < 0.01
    (source / "cam05/images/10.png").unlink()
    with pytest.raises(ChargeError, match="cam05 lacks frame 10"):
        imported(source)


@pytest.mark.parametrize(("background", "colour"), [(None, 255), ("black", 0), ("10,200,30", (10, 200, 30))])
def test_d_nerf(tmp_path, background, colour):
    source = other.write_d_nerf(tmp_path / "hook")
    task = imported(source, background=background)
    for views, split in ((task.train, "train"), (task.test, "test")):
        frames = json.loads((source / f"transforms_{split}.json").read_text())["frames"]
        assert [view.time for view in views] == [frame["time"] for frame in frames]
        for view, frame in zip(views, frames, strict=True):
            np.testing.assert_allclose(view.camera.world_from_camera @ other.GL, frame["transform_matrix"])
            np.testing.assert_allclose(view.camera.K, [[46.56, 0, 24], [0, 46.56, 24], [0, 0, 1]])
            rgba = np.array(Image.open(source / f"{frame['file_path']}.png")).astype(float)
            alpha = rgba[..., 3:] / 255
            assert ((alpha > 0) & (alpha < 1)).any()
            assert np.abs(view.rgb() - (rgba[..., :3] * alpha + np.array(colour) * (1 - alpha))).max() < 0.501
            assert view.background == tuple(np.broadcast_to(colour, 3))
    assert task.kind == "mono" and len({view.name for view in (*task.train, *task.test)}) == 10


def test_d_nerf_options(tmp_path):
    source = other.write_d_nerf(tmp_path / "lego")
    usual, half = imported(source), imported(source, downscale=2)
    assert np.array_equal(half.test[0].rgb(), usual.scene.task("default", downscale=2).test[0].rgb())
    assert [view.time for view in imported(source, test_split="val").test] == [0.5]
    # The same cameras over another colour are another benchmark.
    assert imported(source, background="black").test.digest() != usual.test.digest()


def test_hypernerf_interpolation(tmp_path):
    task = imported(other.write_nerfies(tmp_path / "chicken", 12))
    assert (task.train.frames, task.test.frames) == ([0, 4, 8], [2, 6])
    for view in (*task.train, *task.test):
        assert_same_camera(view.camera, other.handheld(view.frame))
        assert view.time == view.frame / 15 and error_levels(view) < 0.01


def test_nerfies_rig(tmp_path):
    source = other.write_nerfies(tmp_path / "broom", 4, rig=True)
    other.edit(
        source / "metadata.json", lambda ids: [r.update(time_id=r["warp_id"] + 7) for r in ids.values()]
    )
    shutil.copytree(source / "rgb/4x", source / "rgb/8x")
    task = imported(source, fps=5)
    assert [(view.camera_name, view.frame) for view in task.train] == [
        *[("cam0", 7), ("cam0", 9), ("cam1", 8), ("cam1", 10)]
    ]
    assert [(view.camera_name, view.time) for view in task.test][:2] == [("cam1", 7 / 5), ("cam1", 9 / 5)]
    assert_same_camera(task.test[0].camera, other.handheld(5))
    info = charge.describe(task.scene).scenes[0]
    assert (task.kind, info.train_cameras, info.test_cameras) == ("mono", {"Imported": 2}, {"Imported": 2})


def test_dycheck(tmp_path):
    source = other.write_dycheck(tmp_path / "apple")
    task = imported(source)
    assert [view.name[:-4] for view in task.test] == ["cam1/frame_0000", "cam1/frame_0002", "cam2/frame_0001"]
    for view in task.train:
        assert_same_camera(view.camera, other.handheld(view.frame))
        # Alpha marks the sensor's holes there, and must not whiten them.
        assert view.time == view.frame / 60 and error_levels(view) < 0.01 and view.background is None
        depth = other.photograph(view.camera, view.frame)[1]
        np.testing.assert_allclose(view.depth(), np.where(depth < 9, depth, np.nan), rtol=1e-6)
    mask = np.array(Image.open(source / "covisible/2x/val/1_00002.png")) > 0
    assert np.array_equal(task.test[1].covisibility(), mask) and 0.2 < mask.mean() < 0.8
    assert not task.train[0].has("covisibility") and not task.test[0].has("depth")
    assert np.array_equal(imported(source, downscale=4).test[1].covisibility(), mask[1::2, 1::2])


@pytest.mark.parametrize("binary", [False, True])
def test_colmap(tmp_path, binary):
    source = other.write_colmap(tmp_path / "garden", name="IMG_{:02d}.png")
    if binary:
        import pycolmap

        pycolmap.Reconstruction(source / "sparse/0").write_binary(source / "sparse/0")
        (source / "sparse/0/images.txt").write_text("stale")
    task = imported(source)
    assert (task.test.camera_names, len(task.train), task.frames) == (["IMG_00", "IMG_08"], 8, [0])
    for view in (*task.train, *task.test):
        assert_same_camera(view.camera, other.still(int(view.camera_name[-2:])))
        assert error_levels(view) < 0.01
    assert imported(source, test_every=4).test.camera_names == ["IMG_00", "IMG_04", "IMG_08"]
    (source / "sparse/0/test.txt").write_bytes(b"\xef\xbb\xbfIMG_03.png\r\n\r\n")
    assert imported(source).test.camera_names == ["IMG_03"]


@pytest.mark.parametrize("name", ["left/{:04d}.png", "left_{}.png", "left/images/frame_{}.png"])
def test_colmap_as_a_video(tmp_path, name):
    task = imported(other.write_colmap(tmp_path / "walk", name=name), fps=24)
    assert (task.train.camera_names, task.kind) == (["left"], "mono")
    assert [view.time for view in task.test] == [0, 8 / 24]


def test_reduced_copies_stand_in_for_the_calibrated_images(tmp_path):
    source = other.write_colmap(tmp_path / "bicycle", 2, size=(66, 49))
    for path in (source / "images").iterdir():
        other.save(source / "images_4" / path.name, np.array(Image.open(path).resize((17, 12))))
    view = imported(source, downscale=4).test[0]
    assert np.array_equal(view.rgb(), Image.open(source / "images_4/IMG 00.png"))
    np.testing.assert_allclose(view.camera.K, np.diag([17 / 66, 12 / 49, 1]) @ other.still(0, (66, 49)).K)


def test_nerfstudio(tmp_path):
    source = other.write_nerfstudio(tmp_path / "poster", 20)
    task = imported(source)
    # What numpy.linspace(0, 19, 18, dtype=int) leaves out.
    assert (task.test.camera_names, task.kind) == (["frame_00009", "frame_00018"], "dense")
    for view in (*task.train, *task.test):
        assert_same_camera(view.camera, other.still(int(view.camera_name[-2:])))
        depth = other.photograph(view.camera)[1]
        np.testing.assert_allclose(view.depth(), np.where(depth < 60, depth, np.nan), atol=5.1e-4)
    other.edit(source / "transforms.json", lambda file: file.update(applied_scale=0.5))
    np.testing.assert_allclose(imported(source).test[0].depth(), task.test[0].depth() / 2)


def test_nerfstudio_with_lists_times_and_cameras_of_its_own(tmp_path):
    source = other.write_nerfstudio(tmp_path / "rig", 6)

    def change(file):
        for index, frame in enumerate(reversed(file["frames"])):
            pose = (other.still(index % 2).world_from_camera @ other.GL)[:3].tolist()
            frame.update(time=[0.5, 0.75, 2][index // 2], fl_x=50.0 + index, transform_matrix=pose)
        names = [f"images/frame_{index:05d}.png" for index in range(6)]
        file.update(train_filenames=names[:4], test_filenames=[f"./{names[5]}"], val_filenames=names[4:5])

    other.edit(source / "transforms.json", change)
    task = imported(source)
    assert [(view.camera_name[-1], view.time, view.camera.K[0, 0]) for view in (*task.train, *task.test)] == [
        *[("0", 0.5, 50), ("0", 0.75, 52), ("1", 0.5, 51), ("1", 0.75, 53), ("1", 2, 55)]
    ]
    assert imported(source, test_split="val").test[0].camera.K[0, 0] == 54


LARGE = 160, 120
LENSES = {
    "barrel": lambda root: other.write_colmap(root, 2, "OPENCV", (-0.2, 0.05, 0.01, -0.02), size=LARGE),
    "fisheye": lambda root: other.write_colmap(root, 2, "OPENCV_FISHEYE", (0.1, 0, 0, 0), size=LARGE),
    "pincushion": lambda root: other.write_nerfstudio(root, 1, LARGE, k1=0.2, k3=0.1, p1=0.02, p2=-0.01),
    "nerfies": lambda root: other.write_nerfies(root, 1, False, (0.15, -0.1, -0.02, 0.01, 0.2), LARGE),
}


@pytest.mark.parametrize("lens", LENSES)
def test_undistorted_images_are_what_their_pinhole_cameras_see(tmp_path, lens):
    source = LENSES[lens](tmp_path / "source")
    (view, *_), (distorted, *_) = both = imported(source).train, imported(source, undistort=False).train
    assert both[0].digest() != both[1].digest()
    assert error_levels(view) < 1.5 and error_levels(distorted) > 3
    assert np.array_equal(view.camera.K[:2, 2], distorted.camera.K[:2, 2])
    zoom = view.camera.K[0, 0] / distorted.camera.K[0, 0]
    assert (1 < zoom < 1.15) if lens in ("pincushion", "nerfies") else zoom == 1
    if view.has("depth"):
        assert np.nanmedian(np.abs(view.depth() / other.photograph(view.camera)[1] - 1)) < 0.004
        assert np.isin(np.nan_to_num(view.depth()), np.nan_to_num(distorted.depth())).all()  # none is a blend


def test_skew_is_removed(tmp_path):
    source = other.write_nerfies(tmp_path / "source", 1)
    skewed = other.handheld(0, LARGE)
    skewed.K[0, 1] = 12
    other.write_nerfies_view(source, "left_000000", skewed, 0, 2)
    view = imported(source).train[0]
    assert view.camera.K[0, 1] == 0 and error_levels(view) < 1.5


def copy_of_sample(shared, name, tmp_path):
    root = shutil.copytree(shared / "samples" / name, tmp_path / "source", copy_function=shutil.copyfile)
    for folder in (root, *root.rglob("*/")):
        folder.chmod(0o755)
    return root


def test_real_dycheck_cameras(shared, tmp_path):
    source = copy_of_sample(shared, "dycheck/paper-windmill", tmp_path)
    with tarfile.open(source / "camera-all.tar.gz") as archive:
        archive.extractall(source, filter="data")
    other.save(blank := source / "rgb/60x/blank.png", np.zeros((16, 12, 3), np.uint8))
    for camera in (source / "camera").iterdir():
        blank.with_stem(camera.stem).symlink_to(blank)
    task = imported(source)
    assert [len(views) for views in (task.train, *task.test.by_camera().values())] == [277, 219, 200]
    assert charge.describe(task.scene).scenes[0].tasks["default"].angular_emf_deg_s == pytest.approx(
        10.7113, 1e-4
    )


def test_real_colmap_model_reprojects_its_points(shared, tmp_path):
    import pycolmap

    source = copy_of_sample(shared, "colmap-text", tmp_path)
    model = pycolmap.Reconstruction(source)
    for image in model.images.values():
        other.save(source / "images" / image.name, np.zeros((108, 192, 3), np.uint8))
    task = imported(source)
    errors_px = []
    for view in (*task.train, *task.test):
        seen = [p for p in model.find_image_with_name(f"{view.camera_name}.jpg").points2D if p.has_point3D()]
        pixels, _ = view.camera.project(np.array([model.points3D[point.point3D_id].xyz for point in seen]))
        errors_px += [*np.linalg.norm(pixels * [1919 / 192, 1079 / 108] - [p.xy for p in seen], axis=1)]
    assert (len(errors_px), np.mean(errors_px)) == (3355, pytest.approx(0.3465, abs=1e-4))


def test_real_llff_poses(shared, tmp_path):
    other.save(tmp_path / "source/poses_bounds.npy", np.load(shared / "samples/llff/poses_bounds.npy")[:2])
    for name in ("cam00", "cam01"):
        other.save(tmp_path / f"source/{name}/0.png", np.zeros((30, 17, 3), np.uint8))
    camera = imported(tmp_path / "source").test[0].camera
    rotation = other.Rotation.from_quat([0.028111, -0.204919, 0.003453, 0.978369]).as_matrix()
    expected = np.column_stack([rotation, [0.133980, -0.061311, 3.609077]])
    np.testing.assert_allclose(camera.camera_from_world[:3], expected, atol=1e-5)
    assert camera.K[0, 0] == pytest.approx(905.8927 / 32)


def test_real_nerfies_camera_with_its_old_key(shared, tmp_path):
    from charge.convert.importing.formats import nerfies

    source = other.write_nerfies(tmp_path / "source", 1)
    shutil.copyfile(shared / "samples/nerfies/camera.json", source / "camera/left_000000.json")
    (view,) = nerfies.read(source).views
    assert view.lens.tangential == pytest.approx((0.00110985, -2.57333e-05), rel=1e-5)
    assert view.camera.K[1, 1] / view.camera.K[0, 0] == pytest.approx(1.00106, abs=1e-5)


def test_real_nerf_files(shared, tmp_path):
    lego = import_scene(shared / "samples/nerf-blender", tmp_path / "lego").task("default")
    assert (len(lego.train), len(lego.test), lego.test[0].rgb()[0, 0].tolist()) == (1, 1, [255] * 3)
    assert lego.test[0].camera.K[0, 0] == pytest.approx(69.44444)
    # Its camera_angle_x contradicts fl_x, which nerfstudio reads.
    lone = import_scene(shared / "samples/nerfstudio", tmp_path / "lone").task("default")
    assert (lone.train[0].camera.K[0, 0], len(lone.test)) == (50, 0)
