"""Sources as users really have them, sources that are wrong, and importing twice."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import other_data_sets as other
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from charge import Camera, ChargeError, import_scene, open_scene
from charge.convert.importing.lens import BrownLens, Undistortion, source_indices
from charge.convert.importing.naming import camera_names
from charge.convert.importing.source import SourceView

SMALL = 16, 12
WRITERS = {
    "neural-3d-video": lambda root: other.write_neural_3d_video(root, 2, (32, 24)),
    "d-nerf": lambda root: other.write_d_nerf(root, 2, 16),
    "nerfies": lambda root: other.write_nerfies(root, 2, rig=True, size=SMALL),
    "dycheck": lambda root: other.write_dycheck(root, 2, SMALL),
    "colmap": lambda root: other.write_colmap(root, 3, name="a b/IMG {}.png", size=SMALL),
    "nerfstudio": lambda root: other.write_nerfstudio(root, 3, SMALL),
}


def contents(scene):
    return {path.relative_to(scene): path.read_bytes() for path in scene.glob("Imported/**/*.*")}


@pytest.mark.parametrize("format", WRITERS)
def test_an_untidy_copy_gives_the_same_scene(tmp_path, format):
    clean = WRITERS[format](tmp_path / "clean")
    untidy = shutil.copytree(clean, tmp_path / "données [v2] (copy)")
    for index, path in enumerate(sorted(untidy.rglob("*.*"))):
        if path.suffix in (".json", ".txt"):
            text = path.read_bytes().rstrip().replace(b"\n", b"\r\n")
            text = re.sub(rb'(_id"|"factor"): ([0-9]+)', rb"\1: \2.0", text)
            text = text.replace(b"/", b"\\\\" if path.suffix == ".json" else b"\\")
            path.write_bytes(b"\xef\xbb\xbf" + text)
        elif path.suffix == ".png" and Image.open(path).mode == "RGB":
            Image.open(path).convert("RGBA").save(path)
            path = path.rename(path.with_suffix(".PNG"))
        elif path.suffix == ".mp4":
            path = path.rename(path.with_suffix(".MP4"))
        path.symlink_to(path.rename(tmp_path / f"blob {index}"))
        for stray in (f"._{path.name}", "Thumbs.db"):
            path.with_name(stray).write_bytes(b"\0\5\26\7")
    expected, scene = import_scene(clean, tmp_path / "a"), import_scene(untidy, tmp_path / "scène [b]")
    assert contents(scene.root) == contents(expected.root) != {}
    assert (scene.imported.format, scene.imported.notes) == (format, expected.imported.notes)


def cut(path, length):
    path.write_bytes(path.read_bytes()[:length])


def first_frame(**fields):
    return lambda root: other.edit(root / "transforms.json", lambda file: file["frames"][0].update(fields))


def whole_file(name="transforms.json", **fields):
    return lambda root: other.edit(root / name, lambda file: file.update(fields))


def binary_cut(name, length):
    def change(root):
        import pycolmap

        pycolmap.Reconstruction(root / "sparse/0").write_binary(root / "sparse/0")
        cut(root / "sparse/0" / name, length)

    return change


def without_empty_lines(root):
    (path := root / "sparse/0/images.txt").write_text(path.read_text().replace("\n\n", "\n"))


FIRST = "images/frame_00000.png"


@pytest.mark.parametrize(
    ("format", "damage", "cause"),
    [
        ("neural-3d-video", lambda root: (root / "cam02.mp4").unlink(), "5 cameras, and beside it are 4"),
        ("neural-3d-video", lambda root: cut(root / "cam02.mp4", 900), r"cam02\.mp4 is cut off"),
        ("neural-3d-video", lambda root: np.save(root / "poses_bounds.npy", np.ones((5, 12))), "N×17"),
        ("neural-3d-video", lambda root: np.save(root / "poses_bounds.npy", np.array([{}])), "pickled"),
        ("neural-3d-video", lambda root: (root / "cam00.mp4").rename(root / "cam11.mp4"), "no cam00"),
        ("d-nerf", lambda root: (root / "test/r_001.png").unlink(), r"r_001\.png is missing"),
        ("d-nerf", whole_file("transforms_test.json", camera_angle_x=39.6), "camera_angle_x"),
        ("d-nerf", lambda r: shutil.copy(r / "transforms_train.json", r / "transforms_test.json"), "is both"),
        (
            "nerfies",
            lambda root: (root / "camera/left_000001.json").unlink(),
            r"left_000001\.json is missing",
        ),
        ("nerfies", lambda root: shutil.rmtree(root / "rgb"), "no folder such as 4x"),
        ("nerfies", whole_file("metadata.json", left_000001={}), "no time_id or warp_id for 'left_000001'"),
        ("nerfies", whole_file("metadata.json", left_000001={"warp_id": -1}), "is frame -1"),
        ("nerfies", whole_file("dataset.json", train_ids=[]), "needs a training view"),
        ("nerfies", whole_file("camera/left_000001.json", image_size=[48, 64]), "cropped or rotated"),
        ("nerfies", whole_file("camera/left_000001.json", radial_distortion=[9e4, 0, 0]), "undistorted"),
        (
            "dycheck",
            lambda root: (root / "covisible/2x/val/2_00001.png").unlink(),
            r"2_00001\.png is missing",
        ),
        ("dycheck", lambda root: shutil.rmtree(root / "splits"), r"train\.json is missing"),
        ("dycheck", whole_file("splits/train.json", time_ids=[0, 0.5]), "time_ids"),
        ("dycheck", whole_file("splits/val.json", time_ids=[0]), "differ in length"),
        ("colmap", binary_cut("images.bin", 75), r"images\.bin is cut off"),
        ("colmap", binary_cut("images.bin", 0), r"images\.bin is cut off"),
        ("colmap", binary_cut("cameras.bin", -3), r"cameras\.bin is cut off"),
        ("colmap", lambda root: cut(root / "sparse/0/images.txt", 60), r"images\.txt"),
        ("colmap", lambda root: cut(root / "sparse/0/cameras.txt", 25), r"cameras\.txt"),
        ("colmap", without_empty_lines, r"images\.txt"),
        ("colmap", lambda root: (root / "sparse/0/test.txt").write_text("b.png"), r"b\.png in a split"),
        ("nerfstudio", first_frame(transform_matrix=np.diag([2, 2, 2, 1]).tolist()), "00002.png: .* scaled"),
        ("nerfstudio", first_frame(time=0.5), "no `time`, though other"),
        ("nerfstudio", lambda root: shutil.copy(root / FIRST, root / "depth/0.png"), "not a depth map"),
        ("nerfstudio", first_frame(file_path=FIRST), "listed twice"),
        ("nerfstudio", whole_file(fl_x=None), "no fl_x or camera_angle_x"),
        ("nerfstudio", whole_file(frames=[]), "has 0 views"),
        ("nerfstudio", whole_file(w=100_000), r"\$\.w"),
        ("nerfstudio", whole_file(camera_model="EQUIRECTANGULAR"), "EQUIRECTANGULAR"),
        ("nerfstudio", whole_file(train_filenames=[FIRST], test_filenames=[FIRST]), "is both"),
        ("nerfstudio", lambda root: (root / FIRST).write_text("version https://git-lfs"), "not a PNG"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(tmp_path, format, damage, cause):
    source = WRITERS[format](tmp_path / "source")
    damage(source)
    with pytest.raises(ChargeError, match=cause):
        import_scene(source, tmp_path / "scene")
    assert not (tmp_path / "scene").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "llff"}, "no format 'llff'"),
        ({"format": "colmap"}, "colmap has sparse/0"),
        ({"test_every": 3}, "--test-every has no meaning for d-nerf"),
        ({"test_split": "train"}, "It has: test, val"),
        ({"downscale": 0}, "--downscale is 0"),
        ({"downscale": 17}, "at least one pixel"),
        ({"background": "grey"}, "0 to 255"),
        ({"frames": slice(40, 50)}, "choose within 0:4"),
    ],
)
def test_wrong_options(tmp_path, options, cause):
    with pytest.raises(ChargeError, match=cause):
        import_scene(WRITERS["d-nerf"](tmp_path / "source"), tmp_path / "scene", **options)


def test_wrong_folders(tmp_path):
    source = WRITERS["d-nerf"](tmp_path / "data" / "hook")
    with pytest.raises(ChargeError, match=r"Name one scene, such as .*hook"):
        import_scene(source.parent, tmp_path / "scene")
    before = sorted(source.rglob("*"))
    with pytest.raises(ChargeError, match="holds other files"):
        import_scene(source, source)
    assert sorted(source.rglob("*")) == before
    with pytest.raises(ChargeError, match="charge import"):
        open_scene(source)


@pytest.mark.parametrize("format", ["neural-3d-video", "dycheck"])
def test_importing_again_writes_only_what_is_missing(tmp_path, format):
    source, out = WRITERS[format](tmp_path / "source"), tmp_path / "scene"
    task = import_scene(source, out).task("default")
    whole, kept, lost = contents(out), task.test[0].path(), task.train[1]
    inode = kept.stat().st_ino
    cut(lost.path("depth" if lost.has("depth") else "rgb"), 70)
    (out / "Imported/transforms_train.json").unlink()
    with pytest.raises(ChargeError, match="import is unfinished"):
        open_scene(out)
    import_scene(source.rename(tmp_path / "moved"), out)
    assert contents(out) == whole and kept.stat().st_ino == inode


def test_another_import_into_the_same_folder_is_refused(tmp_path):
    source, out = WRITERS["d-nerf"](tmp_path / "source"), tmp_path / "scene"
    whole = contents(import_scene(source, out).root)
    for options in ({"background": "black"}, {"downscale": 2}, {"frames": slice(1)}, {"test_split": "val"}):
        with pytest.raises(ChargeError, match=f"with another --{next(iter(options))[:4]}"):
            import_scene(source, out, **options)
    shutil.copyfile(source / "test/r_000.png", source / "train/r_000.png")
    with pytest.raises(ChargeError, match="with another source"):
        import_scene(source, out)
    assert contents(out) == whole


def test_an_import_that_a_damaged_file_stopped_goes_on_once_it_is_replaced(tmp_path):
    source = WRITERS["nerfstudio"](tmp_path / "source")
    sound = (image := source / "images/frame_00002.png").read_bytes()
    cut(image, 100)
    with pytest.raises(ChargeError, match=r"frame_00002\.png is cut off"):
        import_scene(source, tmp_path / "scene")
    with pytest.raises(ChargeError, match="with another source"):
        import_scene(other.write_nerfstudio(tmp_path / "other", 2, SMALL), tmp_path / "scene")
    image.write_bytes(sound)
    scene = import_scene(source, tmp_path / "scene")
    assert np.array_equal(scene.task("default").train[2].rgb(), Image.open(image))
    assert json.loads((scene.root / "charge.json").read_text())["format_version"] == 1


NAMES = st.text("aA./\\:* é", max_size=3)


@given(st.lists(st.tuples(NAMES, NAMES, st.integers(0, 1), st.integers(0, 1)), min_size=1, max_size=8))
def test_every_view_gets_a_place_of_its_own_inside_the_scene(rows):
    views = [
        SourceView(image=Path(f"{stem}x.png"), camera=other.camera(pose), camera_name=name, frame=frame)
        for name, stem, frame, pose in rows
    ]
    names = camera_names(views)
    assert len({(name.lower(), view.frame) for name, view in zip(names, views, strict=True)}) == len(views)
    assert all(name.replace("_", "a").isalnum() for name in names)


@given(
    st.floats(-0.5, 0.5), st.floats(-0.5, 0.5), st.floats(-0.02, 0.02), st.floats(20, 80), st.floats(-3, 3)
)
def test_no_undistorted_pixel_is_blank(k1, k2, p1, focal, skew):
    camera = Camera(np.array([[focal, skew, 22], [0, focal, 13], [0, 0, 1]]), np.eye(4), 40, 30)
    undistortion = Undistortion.of(camera, BrownLens((k1, k2), (p1, -p1)))
    assert undistortion.pinhole(camera, "image").K[0, 0] >= focal
    indices = source_indices(undistortion)
    assert (indices > -0.51).all() and (indices < [39.51, 29.51]).all()
