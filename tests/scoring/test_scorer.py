import json
import math
import shutil

import numpy as np
import pytest
import tiny_scene as tiny
from PIL import Image
from skimage.metrics import structural_similarity

import charge
from charge import ChargeError
from charge.data.manifest import Manifest, write_manifest
from charge.scoring.lpips_cache import CachedLpips

RENDER = tiny.render("DenseTest_00_00", 404)
QUICK = "psnr,ssim,fov_overlap"


def score(scene, renders, metrics=QUICK, frames=None, downscale=1, **options):
    task = charge.open_scene(scene).task("dense", frames, downscale)
    return charge.score(task, renders, metrics=metrics, **options)


def masks_of(scene):
    return list(scene.rglob("*_dyn_mask.png"))


def test_conformance(shared):
    folder = shared / "conformance"
    expected = json.loads((folder / "expected.json").read_text())
    scene = charge.open_scene(folder / "scene")
    result = charge.score(scene.task("sparse-3"), folder / "renders")
    assert [view["name"] for view in result.views] == list(expected["views"])
    pairs = zip(
        [result.summary, *result.views], [expected["summary"], *expected["views"].values()], strict=True
    )
    for ours, theirs in pairs:
        for key, value in theirs.items():
            assert ours[key] == pytest.approx(value, abs=1e-5 if key.startswith("ssim") else 1e-4)
    for name, value in expected["fov_overlap"].items():
        summary = charge.score(scene.task(name), folder / "renders", metrics=["fov_overlap"]).summary
        assert summary == {"fov_overlap": pytest.approx(value, abs=0.002)}


def test_closed_forms_and_scikit_image(tiny_scene, tiny_renders):
    result = score(tiny_scene, tiny_renders)
    share = tiny.MASK.mean()
    assert result.summary["psnr"] == pytest.approx(10 * math.log10(255**2 / (100 * share + 25 * (1 - share))))
    assert result.summary["psnr_d"] == pytest.approx(20 * math.log10(255 / 10))
    assert result.summary["psnr_s"] == pytest.approx(20 * math.log10(255 / 5))
    # A step of 0.1 m shifts the wall by one of 50 columns. The steps are 0.2 and 0.8 m, and 0.9 and 0.1 m.
    assert result.summary["fov_overlap"] == pytest.approx(1 - 5 / 50)
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 255, "channel_axis": 2}
    truth = tiny.truth("DenseTest_00_00", 404)
    for key, region in (("ssim", np.s_[:]), ("ssim_d", np.s_[2:36, 10:45])):
        reference = structural_similarity(truth[region], RENDER[region], **options)
        assert result.views[0][key] == pytest.approx(reference, abs=1e-5)
    assert result.by_camera_kind["Side"]["ssim"] == pytest.approx(
        np.mean([v["ssim"] for v in result.views[3:]])
    )
    assert result.coverage.complete and not result.notes


def test_a_function_that_reuses_its_buffer_scores_as_its_files(tiny_scene, tiny_renders):
    buffer = np.empty(RENDER.shape, np.uint8)

    def render(camera, time):
        buffer[:] = tiny.render(
            "Side_00" if camera.position[0] > 0.5 else "DenseTest_00_00", round(time * 96)
        )
        return buffer

    expected = score(tiny_scene, tiny_renders).views
    assert score(tiny_scene, render).views == expected
    assert score(tiny_scene, lambda *view: (render(*view) - 0.4) / 255).views == expected


def test_masked_psnr_divides_by_the_covisible_area(tiny_scene, tiny_renders):
    assert "psnr_covisible" not in score(tiny_scene, tiny_renders).summary
    seen = np.zeros_like(tiny.MASK)
    seen[:4, 10:20] = True  # two rows that are off by 5 levels, and two by 10
    paths = [path.with_name(path.name.replace("dyn_mask", "covisible")) for path in masks_of(tiny_scene)]
    for path in paths:
        Image.fromarray(seen & ("Side_00/frame_0404" not in path.as_posix())).save(path)
    result = score(tiny_scene, tiny_renders)
    assert result.summary["psnr_covisible"] == pytest.approx(10 * math.log10(255**2 / 62.5))
    assert result.null_views["psnr_covisible"] == 1
    assert "psnr_covisible" not in score(tiny_scene, tiny_renders, "ssim").summary
    for path in paths:
        Image.fromarray(seen.astype(np.uint8)).save(path)
    with pytest.raises(ChargeError, match=r"covisible\.png.*saved as 0/1"):
        score(tiny_scene, tiny_renders)


def as_array(array):
    return lambda path: (path.unlink(), np.save(path.with_suffix(".npy"), array))


BAD_RENDERS = {
    "is missing": lambda path: path.unlink(),
    "is cut off": lambda path: path.write_bytes(path.read_bytes()[:-200]),
    "is 49x39.*50x39": lambda path: Image.fromarray(RENDER[:, 1:]).save(path),
    "is translucent": lambda path: Image.new("RGBA", (50, 39), (9, 9, 9, 254)).save(path),
    "Keep only one": lambda path: Image.fromarray(RENDER).save(path.with_suffix(".jpg")),
    "holds NaN": as_array(np.where(RENDER > 99, np.nan, 0.5)),
    "holds int64": as_array(RENDER.astype(np.int64)),
    "channels last": as_array(RENDER.transpose(2, 0, 1)),
}


@pytest.mark.parametrize("cause", BAD_RENDERS)
def test_a_bad_render_is_named(tiny_scene, tiny_renders, cause):
    BAD_RENDERS[cause](tiny_renders / tiny.FIRST)
    with pytest.raises(ChargeError, match=f"DenseTest_00_00/frame_0404.*{cause}"):
        score(tiny_scene, tiny_renders)


@pytest.mark.parametrize("suffix", [".png", "_dyn_mask.png", "_depth.npy"])
def test_a_missing_true_file_is_found_before_any_render(tiny_scene, suffix):
    (tiny_scene / "Dense" / "Side_00" / f"frame_0406{suffix}").unlink()
    with pytest.raises(ChargeError, match=f"frame_0406{suffix} is missing"):
        score(tiny_scene, lambda *_: pytest.fail("rendered first"))


def test_only_the_needed_files_are_opened(tiny_scene, tiny_renders):
    for camera in tiny.TRAIN:
        shutil.rmtree(tiny_scene / "Dense" / camera)
    np.save(tiny_scene / "Dense/Side_00/frame_0404_depth.npy", np.full((39, 50), np.nan))
    assert list(score(tiny_scene, tiny_renders, "psnr").summary) == ["psnr", "psnr_d", "psnr_s"]
    with pytest.raises(ChargeError, match=r"frame_0404_depth\.npy holds depth that is NaN"):
        score(tiny_scene, tiny_renders)


def test_absent_modalities_leave_their_keys_out(tiny_scene, tiny_renders):
    for path in [*masks_of(tiny_scene), *tiny_scene.rglob("*.npy")]:
        path.unlink()
    result = score(tiny_scene, tiny_renders)
    assert list(result.summary) == ["psnr", "ssim"]
    assert "no dynamic masks" in result.notes[0] and "no depth" in result.notes[1]


def test_empty_regions_are_null_and_counted(tiny_scene, tiny_renders):
    Image.new("L", (50, 39), 0).save(tiny_scene / "Dense/Side_00/frame_0404_dyn_mask.png")
    result = score(tiny_scene, tiny_renders)
    assert result.views[3]["psnr_d"] is result.views[3]["ssim_d"] is None
    assert {key: n for key, n in result.null_views.items() if n} == {"psnr_d": 1, "ssim_d": 1}
    assert result.summary["psnr_d"] == pytest.approx(20 * math.log10(255 / 10))


def test_zero_one_masks_are_refused_and_empty_ones_are_not(tiny_scene, tiny_renders):
    for path in masks_of(tiny_scene):
        Image.new("L", (50, 39), 0).save(path)
    assert score(tiny_scene, tiny_renders).summary["psnr_d"] is None
    Image.fromarray(tiny.MASK.astype(np.uint8)).save(tiny_scene / "Dense/Side_00/frame_0406_dyn_mask.png")
    with pytest.raises(ChargeError, match="saved as 0/1"):
        score(tiny_scene, tiny_renders)


def test_downscaling_takes_full_or_reduced_renders(tiny_scene, tiny_renders):
    full = score(tiny_scene, tiny_renders, downscale=2)
    for path in tiny_renders.rglob("*.png"):
        Image.open(path).crop((0, 0, 50, 38)).reduce(2).save(path)
    assert score(tiny_scene, tiny_renders, downscale=2).views == full.views
    assert full.protocol.image_sizes == [(25, 19)]


def test_the_id_changes_with_exactly_what_changes_a_number(tiny_scene, tiny_renders):
    default = score(tiny_scene, tiny_renders).protocol
    others = {"downscale": 2}, {"ssim": "zero-padded"}, {"lpips": "alex"}, {"lpips": "vgg-unscaled"}
    assert len({default.id, *(score(tiny_scene, tiny_renders, **other).protocol.id for other in others)}) == 5
    part = score(tiny_scene, tiny_renders, "psnr", slice(0, 2))
    assert part.protocol.id == default.id and part.protocol.view_set != default.view_set
    assert part.coverage.describe() == "partial: 2 of 3 frames"


def test_the_view_set_changes_when_the_truth_is_rendered_otherwise(tiny_scene, tiny_renders):
    def view_set(**render):
        write_manifest(tiny_scene, Manifest(charge_version="0", fps=96, shot_frames=3, render=render))
        return score(tiny_scene, tiny_renders, "psnr").protocol.view_set

    first = view_set(settings={"samples": 8, "sky": None}, seconds_per_view=1)
    assert first == view_set(settings={"sky": None, "samples": 8}, seconds_per_view=2)
    assert first != view_set(settings={"samples": 64, "sky": None})


def test_a_partly_rendered_scene_states_its_coverage(tiny_scene, tiny_renders):
    manifest = Manifest(charge_version="0", fps=96, shot_frames=3, task_cameras={"dense": (2, 2)})
    write_manifest(tiny_scene, manifest)
    assert score(tiny_scene, tiny_renders).coverage.complete
    tiny.edit_transforms(tiny_scene, lambda cameras: cameras["Side_00"].pop())
    assert not score(tiny_scene, tiny_renders).coverage.complete
    manifest.shot_frames, manifest.task_cameras = 96, {"dense": (25, 16)}
    write_manifest(tiny_scene, manifest)
    (tiny_scene / "Dense" / "transforms_train.json").unlink()
    result = score(tiny_scene, tiny_renders)
    assert (
        result.coverage.describe()
        == "partial: 3 of 96 frames, 0 of 25 training cameras, 2 of 16 test cameras"
    )
    assert "fov_overlap" not in result.summary


def test_lpips_values_outlive_a_kill_but_not_a_change(tmp_path):
    path = tmp_path / "cache"

    def cached(value, network="vgg"):
        return CachedLpips(lambda _, renders: [value] * len(renders), network, path)

    assert cached(0.25)(RENDER, [RENDER]) == [0.25]
    path.write_bytes(path.read_bytes() + b"torn")
    assert cached(0.5)(RENDER, [RENDER + 1, RENDER]) == [0.5, 0.25]
    assert cached(0.75)(RENDER, [RENDER + 1]) == [0.5]
    assert cached(0.75, "alex")(RENDER, [RENDER]) == [0.75]
