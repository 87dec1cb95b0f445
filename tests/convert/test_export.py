"""Every layout read back by its project's rules, and the renders scored through the index."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from export_readers import READERS
from painted_scene import GRID, THINGS, shoot
from PIL import Image
from plyfile import PlyData
from tiny_scene import edit_transforms
from traced_scene import camera_at

import charge
from charge import ChargeError
from charge.convert.exporting.layouts import LAYOUTS, stg
from charge.data.layout import TASKS, frame_name
from charge.data.modalities import write_modality
from charge.data.transforms import write_transforms

MONO = "mono-spline-fast"
SIZE = 48, 30
FRAMES = 416, 418, 420, 422
# More than ten, and not in alphabetical order, since both have muddled other people's numbering.
TEST = {f"T {12 - i}é": (2 * i - 12, 10) for i in range(12)}


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    root = tmp_path_factory.mktemp("scène [1]")

    def film(name, angles):
        for frame in FRAMES:
            camera = camera_at(angles[0] + 3 * (frame - 416) * (name == "M"), angles[1], SIZE)
            image = f"Dense/{name}/{frame_name(frame)}"
            for modality, array in shoot(camera, frame - 416, THINGS).items():
                write_modality(root / image, modality, array)
            yield frame, camera, f"../{image}"

    test = {name: list(film(name, angles)) for name, angles in TEST.items()}
    rig = {f"D{i}": list(film(f"D{i}", angles)) for i, angles in enumerate(GRID)}
    for task, train in (("dense", rig), (MONO, {"M": list(film("M", (-9, 13)))})):
        write_transforms(root / TASKS[task].setup / TASKS[task].train, train)
        write_transforms(root / TASKS[task].setup / TASKS[task].test, test)
    return root


@pytest.fixture
def task(scene):
    return charge.open_scene(scene).task("dense")


def export(task, format, out, **options):
    return charge.export_task(task, format, out, **{"points": 2000, "side_inputs": "depth"} | options)


def pixels(path):
    return np.array(Image.open(path))


def render(done, format, with_truth=False):
    """Each render is its true image, darkened by 3 levels, in the place where the other code would put it."""
    paths = []
    for view in READERS[format](done.folder)[1]:
        paths.append(path := done.renders / view.render)
        path.parent.mkdir(parents=True, exist_ok=True)
        image = pixels(view.image)
        Image.fromarray(np.where(image < 3, image + 3, image - 3)).save(path)
        if with_truth:
            path.parent.with_name("gt").mkdir(exist_ok=True)
            shutil.copy(view.image, path.parent.with_name("gt") / path.name)
    return paths


def score(task, renders, **options):
    return charge.score(task, renders, metrics="psnr", **options)


def assert_paired(result):
    assert [view["psnr"] for view in result.views] == pytest.approx(
        [20 * np.log10(255 / 3)] * len(result.views)
    )


def with_lens(scene, tmp_path, edit):
    """The dense task of a copy of the scene, each of whose records is edited."""
    copy = shutil.copytree(scene, tmp_path / "edited")
    for path in copy.glob("Dense/*.json"):
        cameras = json.loads(path.read_text())
        for name, records in cameras.items():
            for record in records:
                edit(name, record)
        path.write_text(json.dumps(cameras))
    return charge.open_scene(copy).task("dense")


def assert_equal_views(task, format, folder):
    times = []
    for ours, theirs in zip((task.train, task.test), READERS[format](folder), strict=True):
        by_pixels = {view.rgb().tobytes(): view for view in ours}
        assert len(theirs) == len(ours) == len(by_pixels)
        for seen in theirs:
            view = by_pixels.pop(pixels(seen.image).tobytes())
            assert pytest.approx(view.camera.K, abs=1e-5) == seen.K
            assert seen.world_from_camera == pytest.approx(view.camera.world_from_camera, abs=1e-9)
            assert seen.image.is_symlink() == (task.downscale == 1)
            times.append((view.time, seen.time))
    if format != "colmap":
        from_zero = np.array(times) - np.min(times, axis=0)
        assert from_zero[:, 1] / from_zero[:, 1].max() == pytest.approx(
            from_zero[:, 0] / from_zero[:, 0].max(), abs=1e-6
        )


CASES = [(format, "dense", 1) for format in LAYOUTS if format != "mosca"]
CASES += [(format, MONO, 2) for format in LAYOUTS if format not in ("stg", "ex4dgs")]


@pytest.mark.parametrize(("format", "name", "downscale"), CASES)
def test_round_trip(scene, tmp_path, format, name, downscale):
    task = charge.open_scene(scene).task(name, slice(1, 4), downscale)
    done = export(task, format, tmp_path / "out [é]")
    assert_equal_views(task, format, done.folder)
    paths = render(done, format)
    result = score(task, done.renders)
    assert_paired(result)
    assert result.side_inputs == ["depth"]
    assert {done.renders / view["file"] for view in result.views} == set(paths)
    assert done.commands[-1].endswith("--frames 1:4" + " --downscale 2" * (downscale == 2))


@pytest.mark.parametrize("format", ["colmap", "nerfstudio", "4dgs", "d-3dgs", "sc-gs"])
def test_an_export_imports_to_equal_cameras(task, tmp_path, format):
    below = "NeRF/scene" if format in ("d-3dgs", "sc-gs") else ""
    source, fps = (
        export(task, format, tmp_path / "out").folder / below,
        None if format == "nerfstudio" else 96,
    )
    again = charge.import_scene(source, tmp_path / "scene", fps=fps).task("default")
    for ours, theirs in ((task.train, again.train), (task.test, again.test)):
        cameras = {view.rgb().tobytes(): view.camera for view in theirs}
        assert len(theirs) == len(ours)
        for view in ours:
            assert pytest.approx(view.camera.K) == cameras[view.rgb().tobytes()].K
            assert cameras[view.rgb().tobytes()].world_from_camera == pytest.approx(
                view.camera.world_from_camera
            )


def test_stg_is_cut_into_chunks_that_score_as_one(task, tmp_path, monkeypatch):
    monkeypatch.setattr(stg, "_CHUNK_FRAMES", 3)
    done = export(task, "stg", tmp_path)
    assert_equal_views(task, "stg", tmp_path)
    render(done, "stg")
    assert_paired(score(task, done.renders))
    sizes = [(tmp_path / f"colmap_{t}/sparse/0/points3D.bin").stat().st_size for t in range(4)]
    assert (
        min(sizes) > max(sizes) / 2
    )  # a point fades away from its frame, so each frame needs the background
    with pytest.raises(ChargeError, match="holds every model"):
        score(task, done.renders / "colmap_2")


@pytest.mark.parametrize("frames", [1, 2])
def test_nerfstudio_shortens_the_names_of_a_lone_test_camera(scene, tmp_path, frames):
    copy = shutil.copytree(scene, tmp_path / "scene")
    edit_transforms(copy, lambda cameras: [cameras.pop(name) for name in list(cameras)[1:]])
    task = charge.open_scene(copy).task("dense", slice(frames))
    render(done := export(task, "nerfstudio", tmp_path / "out"), "nerfstudio")
    assert_paired(score(task, done.renders))


def off_centre(_, record):
    record["K"][0][2] += 4


@pytest.mark.parametrize("format", ["stg", "ex4dgs", "colmap", "nerfstudio"])
def test_a_principal_point_is_kept(scene, tmp_path, format):
    task = with_lens(scene, tmp_path, off_centre)
    assert_equal_views(task, format, export(task, format, tmp_path / "out").folder)
    if format in ("stg", "ex4dgs"):
        assert READERS[format](tmp_path / "out")[0][0].K[1, 2] != SIZE[1] / 2


def stretch(_, record):
    record["K"][1][1] *= 1.01


def skew(_, record):
    record["K"][0][1] = 0.5


def zoom_one(name, record):
    record["K"][0][0] += name == "T 3é"


def skip_ahead(_, record):
    record["frame_id"] += record["frame_id"] == 422


def lag_one(name, record):
    record["frame_id"] += 8 * (name == "D1")


@pytest.mark.parametrize(
    ("format", "edit", "cause"),
    [
        ("4dgs", off_centre, "4.0 px off centre"),
        ("sc-gs", stretch, "square pixels"),
        ("colmap", skew, "no skew"),
        ("ex4dgs", zoom_one, "share K"),
        ("stg", skip_ahead, "evenly spaced"),
        ("stg", lag_one, "every frame"),
        ("mosca", lambda *_: None, "one video"),
    ],
)
def test_what_the_other_code_would_misread_is_refused(scene, tmp_path, format, edit, cause):
    with pytest.raises(ChargeError, match=f"The {format} code assumes .*{cause}"):
        export(with_lens(scene, tmp_path, edit), format, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_moving_camera_or_one_instant_is_refused(scene, tmp_path):
    with pytest.raises(ChargeError, match="M moves"):
        export(charge.open_scene(scene).task(MONO), "ex4dgs", tmp_path)
    with pytest.raises(ChargeError, match="one instant"):
        export(charge.open_scene(scene).task("dense", slice(1)), "d-3dgs", tmp_path)


def test_uneven_times_are_kept(scene, tmp_path):
    task = with_lens(scene, tmp_path, lambda _, record: record.update(time=(record["frame_id"] - 400) ** 3))
    assert_equal_views(task, "d-3dgs", export(task, "d-3dgs", tmp_path / "out").folder)


def test_points_lie_on_the_surfaces_and_owe_nothing_to_test_views_or_true_depth(task, scene, tmp_path):
    export(task, "nerfstudio", tmp_path / "a", side_inputs=())
    blinded = shutil.copytree(scene, tmp_path / "blinded")
    for path in blinded.rglob("frame_*_*"):
        path.unlink()
    for path in blinded.glob("Dense/T*/*.png"):
        Image.new("RGB", SIZE).save(path)
    export(charge.open_scene(blinded).task("dense"), "colmap", tmp_path / "b", side_inputs=())
    vertices = PlyData.read(tmp_path / "a/points.ply")["vertex"]
    positions, colours = (
        np.column_stack([vertices[n] for n in names]) for names in ("xyz", ("red", "green", "blue"))
    )
    others = sorted(pycolmap.Reconstruction(tmp_path / "b/sparse/0").points3D.items())
    assert np.array_equal(positions, np.float32([point.xyz for _, point in others]))
    assert np.array_equal(colours, [point.color for _, point in others])
    view = task.test[20]
    at, depth_z = view.camera.project(positions)
    x, y = at[inside := view.camera.contains(at)].astype(int).T
    assert inside.sum() > 500 and np.median(np.abs(depth_z[inside] / view.depth()[y, x] - 1)) < 0.1
    assert np.median(np.abs(colours[inside] - view.rgb()[y, x].astype(int))) < 15


def test_mosca_gets_true_depth_only_on_request(scene, tmp_path):
    task = charge.open_scene(scene).task(MONO)
    assert not list(export(task, "mosca", tmp_path / "a", side_inputs=()).folder.rglob("*.npz"))
    depth_z = np.load(export(task, "mosca", tmp_path / "b").folder / "sensor_depth/0_00001.npz")["dep"]
    assert np.array_equal(depth_z, np.where(np.isinf(task.train[1].depth()), 0, task.train[1].depth()))


def test_a_rerun_repairs_and_other_settings_are_refused(task, scene, tmp_path):
    out = export(task, "colmap", tmp_path / "out").folder
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    for name in ("sparse/0/points3D.bin", "images/D0_0416.png"):
        (out / name).unlink()
    moved = charge.open_scene(shutil.copytree(scene, tmp_path / "moved")).task("dense")
    export(moved, "colmap", out)
    assert all(path.resolve().is_relative_to(moved.scene.root) for path in (out / "images").iterdir())
    export(task, "colmap", out, copy=True)
    (out / "images/D1_0416.png").write_bytes(before[out / "images/D1_0416.png"][:99])
    export(task, "colmap", out, copy=True)
    assert {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == before
    assert not any(path.is_symlink() for path in out.rglob("*"))
    for format, options, key in (("stg", {}, "format"), ("colmap", {"side_inputs": ()}, "side_inputs")):
        with pytest.raises(ChargeError, match=f"other settings: its {key}"):
            export(task, format, out, **options)
    with pytest.raises(ChargeError, match="no export made it"):
        export(task, "colmap", moved.scene.root)


@pytest.fixture
def trained(task, tmp_path):
    """An export, and a model elsewhere that records what it was trained on."""
    done = replace(export(task, "d-3dgs", tmp_path / "export"), renders=tmp_path / "model")
    paths = render(done, "d-3dgs", with_truth=True)
    source = str(done.folder / "NeRF/scene")
    (done.renders / "cfg_args").write_text(f"Namespace(eval=True, source_path={source!r})")
    return done, paths


def test_renders_are_found_from_any_folder_on_the_way(task, trained, scene):
    done, paths = trained
    for stray in ("video.mp4", "._00000.png", "Thumbs.db"):
        paths[0].with_name(stray).write_bytes(b"stray")
    for folder in paths[0].parents[:4]:
        assert_paired(score(task, folder))
    assert_paired(score(charge.open_scene(scene).task("dense", slice(2, 3), 1), done.renders))
    (done.renders / "cfg_args").unlink()
    with pytest.raises(ChargeError, match="with --export"):
        score(task, paths[0].parent)
    assert_paired(score(task, paths[0].parent, export=done.folder))


def swap(first, second):
    first.rename(spare := first.with_name("spare"))
    second.rename(first)
    spare.rename(second)


MISHAPS = {
    "00048.png is not one of the export's 48": lambda at: shutil.copy(at / "00000.png", at / "00048.png"),
    "00047.png is missing": lambda at: (at / "00047.png").unlink(),
    "Keep only one": lambda at: shutil.copy(at / "00003.png", at / "00003.JPG"),
    "shows another view": lambda at: swap(at.with_name("gt") / "00004.png", at.with_name("gt") / "00005.png"),
    "Name the one to score": lambda at: shutil.copytree(at.parent, at.parent.with_name("ours_9")),
    "test images were trained on": lambda at: (at.parents[2] / "cfg_args").write_text(
        "Namespace(eval=False)"
    ),
}


@pytest.mark.parametrize("cause", MISHAPS)
def test_a_doubtful_pairing_is_refused(task, trained, cause):
    done, paths = trained
    MISHAPS[cause](paths[0].parent)
    with pytest.raises(ChargeError, match=cause):
        score(task, done.renders, export=done.folder)


def test_what_is_not_a_test_render_is_refused(task, trained):
    done, paths = trained
    train = shutil.copytree(done.renders / "test", done.renders / "train") / "ours_7"
    fitted = shutil.copytree(paths[0].parent, done.renders / "tto_test")
    for folder, cause in (
        (train, "training views"),
        (paths[0].parent.with_name("gt"), "true images"),
        (fitted, "fitted"),
    ):
        with pytest.raises(ChargeError, match=cause):
            score(task, folder)


def test_an_export_of_anything_else_is_refused(task, trained, scene, tmp_path):
    done, _ = trained
    mono = charge.open_scene(scene).task(MONO)  # with the same test views
    for stated in (None, export(mono, "d-3dgs", tmp_path / "mono").folder):
        with pytest.raises(ChargeError, match="an export of dense, not mono"):
            score(mono, done.renders, export=stated)
    other = with_lens(scene, tmp_path, lambda *_: None)
    Image.new("RGB", SIZE).save(other.test[0].path())
    with pytest.raises(ChargeError, match="cameras or images are not those"):
        score(other, done.renders)
    for part, remedy in (((slice(1, 3),), "--frames 1:3"), ((None, 2), "--downscale 2")):
        smaller = export(charge.open_scene(scene).task("dense", *part), "4dgs", tmp_path / remedy)
        with pytest.raises(ChargeError, match=remedy):
            score(task, done.renders, export=smaller.folder)


def test_the_alpha_of_sc_gs_is_coverage_and_not_translucency(task, tmp_path):
    done = export(task, "sc-gs", tmp_path)
    for path in render(done, "sc-gs"):
        Image.fromarray(np.dstack([pixels(path), np.full(SIZE[::-1], 99, np.uint8)])).save(path)
    assert_paired(score(task, done.renders))
