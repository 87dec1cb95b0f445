import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from skimage.metrics import peak_signal_noise_ratio
from splat_scene import SIZE, draw, ramp, random_splats, write_splat_scene, write_truth

import charge
from charge.data.modalities import write_modality
from charge.data.predictions import read_prediction
from charge.data.splats import Splats, read_splats, write_splats
from charge.data.static_results import read_static_result
from charge.methods.static_gaussians import StaticGaussians
from charge.scoring.static.rules import PROTOCOLS
from charge.splat.drawing import Drawing
from charge.splat.ply import as_splats

SPLATS = random_splats()
PERFECT = {"auc_5": 1, "auc_15": 1, "auc_30": 1, "abs_rel": 0, "delta_1_25": 1}
NVS = "nvs_umeyama_psnr", "nvs_targets_psnr"


@pytest.fixture
def task(tmp_path):
    return charge.open_scene(write_splat_scene(tmp_path / "scène [1]", SPLATS)).task("dense")


@pytest.fixture
def score(task, tmp_path):
    def score(edit=None, splats=None, **options):
        folder = write_truth(tmp_path / "p", task, splats, edit=edit)
        return charge.score_static(task, folder, **{"metrics": "psnr"} | options)

    return score


def black_psnr(views):
    return [peak_signal_noise_ratio(view.rgb(), np.zeros_like(view.rgb())) for view in views]


@pytest.mark.parametrize("seed", range(4))
def test_the_truth_is_perfect_in_any_world_and_order(task, tmp_path, seed):
    result = charge.score_static(task, write_truth(tmp_path / "p", task, SPLATS, seed), metrics="psnr,ssim")
    assert {key: result.summary[key] for key in PERFECT} == pytest.approx(PERFECT, abs=1e-6)
    assert min(result.summary[key] for key in NVS) > 65 and result.summary["nvs_targets_ssim"] > 0.9999
    assert not any(result.failures.values()) and result.coverage.complete


def test_fitted_gaussians_keep_their_psnr_under_both_alignments(still_scene, tmp_path):
    task = charge.open_scene(still_scene).task("dense")
    method = StaticGaussians(**StaticGaussians.presets["quick"] | {"steps": 60, "degree": 0, "device": "cpu"})
    method.fit(task.train.for_method())
    expected = charge.score(task, method.render, metrics="psnr").summary["psnr"]
    folder = write_truth(tmp_path, task, as_splats(method.gaussians(0)), frame=0)
    summary = charge.score_static(task, folder, metrics="psnr").summary
    assert expected > 20 and [summary[key] for key in NVS] == pytest.approx([expected] * 2, abs=0.01)


def test_a_result_names_its_depth_alignment_scope_and_mask(score):
    rules = score().protocol.rules
    assert (rules["depth_alignment"], rules["depth_alignment_scope"]) == ("L1 scale and shift", "instant")
    assert (rules["far_depth"], rules["farthest_depth_m"]) == ("masked", 20)


def test_what_is_not_predicted_is_absent(score):
    def only_poses(arrays, _):
        del arrays["depth"], arrays["K"]

    assert list(score(only_poses).summary) == ["auc_5", "auc_15", "auc_30"]


@pytest.mark.parametrize(("protocol", "expected"), [("charge", 4 / 6), ("vggt", 3 / 5)])
def test_a_camera_turned_by_a_known_angle(score, protocol, expected):
    def turn(arrays, _):
        arrays["world_from_camera"][0, :3, :3] @= Rotation.from_euler("z", 2.2, degrees=True).as_matrix()

    assert score(turn, protocol=protocol).summary["auc_5"] == pytest.approx((1 + expected) / 2)


def test_unrecovered_cameras_count_against_the_poses_and_leave_the_alignment(score, task):
    def lose(arrays, second):
        lost = [-1] if second else [0, 2]
        arrays["world_from_camera"][lost], arrays["K"][lost] = np.nan, 1.0

    result = score(lose, SPLATS)
    assert result.summary["auc_30"] == pytest.approx(1 / 6) and result.summary["nvs_umeyama_psnr"] > 65
    assert result.views[0]["nvs_targets_psnr"] > 65
    assert result.views[1]["nvs_targets_psnr"] == pytest.approx(black_psnr(task.test)[1])
    assert (result.failures["unrecovered_cameras"], result.failures["unrecovered_test_cameras"]) == (2, 1)


def test_cameras_at_one_point_give_black_renders(score, task):
    def gather(arrays, _):
        arrays["world_from_camera"][:, :3, 3] = 1

    result = score(gather, SPLATS)
    assert result.summary["auc_30"] == 0
    assert [result.summary[key] for key in NVS] == pytest.approx([np.mean(black_psnr(task.test))] * 2)
    assert (result.failures["coincident_pairs"], result.failures["failed_alignments"]) == (6, 2)


def test_each_alignment_takes_its_own_K(score, task):
    def zoom(arrays, second):
        arrays["K"][:, 0, 0] *= [1, 1, 1, 1, 1.2, 1.2] if second else [0.7, 0.9, 1.1, 1.7]

    def expected(factor):
        cameras = [replace(v.camera, K=v.camera.K * [factor, 1, 1]) for v in task.test]
        pairs = zip(task.test, cameras, strict=True)
        return np.mean(
            [peak_signal_noise_ratio(v.rgb() / 255, draw(SPLATS, c).astype(float)) for v, c in pairs]
        )

    summary = score(zoom, SPLATS).summary
    assert [summary[key] for key in NVS] == pytest.approx([expected(1.1), expected(1.2)], abs=0.01)
    without = score(lambda arrays, _: arrays.pop("K"), SPLATS)
    assert without.summary["nvs_targets_psnr"] > 65 and "true one" in without.notes[0]
    unusable = score(lambda arrays, _: arrays["K"].fill(np.inf), SPLATS)
    assert unusable.failures["unusable_intrinsics"] == 4 and unusable.summary["nvs_umeyama_psnr"] < 20


def test_depth_with_known_faults(score, task):
    far = task.train[3].depth()
    far[:, :48], far[:, 48:60] = 20.001, np.inf
    write_modality(task.train[3].path(), "depth", far)

    def spoil(arrays, _):
        depth = np.array([ramp(index, *SIZE) for index in range(4)])
        depth[0, 10] *= 1.5
        depth[0, 12] *= 0.9
        depth[0, 14] *= -1
        depth[1, 20], depth[3, :, :60] = np.nan, 1e6
        arrays["depth"] = 7 * depth - 3

    result, valid = score(spoil), (4 * 96 - 60) * 41
    assert result.summary["abs_rel"] == pytest.approx((0.5 + 0.1 + 2 + 1) * 96 / valid, abs=1e-6)
    assert result.summary["delta_1_25"] == pytest.approx(1 - 3 * 96 / valid)
    assert result.failures["pixels_without_depth"] == 96
    nothing = score(lambda arrays, _: arrays["depth"].fill(np.nan)).summary
    assert (nothing["abs_rel"], nothing["delta_1_25"]) == (1, 0)


def test_small_depth_is_resampled_at_pixel_centres(score, task):
    small = np.random.default_rng(0).uniform(1, 9, (4, 1, 9, 25)).astype(np.float32)
    large = torch.nn.functional.interpolate(torch.tensor(small), SIZE[::-1], mode="bilinear")[:, 0].numpy()
    for view, depth in zip(task.train, large, strict=True):
        write_modality(view.path(), "depth", depth)
    assert score(lambda arrays, _: arrays.update(depth=small[:, 0])).summary["abs_rel"] < 1e-5


def test_a_downscaled_task_takes_full_size_predictions(task, tmp_path):
    folder = write_truth(tmp_path / "p", task, SPLATS)
    result = charge.score_static(task.scene.task("dense", downscale=2), folder, metrics="psnr")
    assert result.summary["abs_rel"] < 1e-6 and min(result.summary[key] for key in NVS) > 30
    assert result.protocol.id != charge.score_static(task, folder, metrics="").protocol.id


def test_the_instants_of_the_release():
    frames = [381, 333, 653, 93, 277, 165, 297, 121]
    assert sum(len(PROTOCOLS["charge"].positions(count)) for count in frames) == 112
    assert [PROTOCOLS["charge"].positions(count) for count in (1, 19, 20, 40)] == [[0], [9], [19], [19, 39]]
    assert PROTOCOLS["off-the-grid"].positions(93) == [17, 35, 53, 71, 89]
    assert PROTOCOLS["off-the-grid"].scored_size(2048, 858) == (518, 224)


def test_instants_weigh_the_same_and_a_part_says_so(tmp_path):
    scene = charge.open_scene(write_splat_scene(tmp_path / "s", SPLATS, range(100, 141), size=(16, 12)))
    task, folder = scene.task("dense"), tmp_path / "p"
    write_truth(folder, task, frame=119)
    with pytest.raises(charge.ChargeError, match=r"frame_0139.npz is missing"):
        charge.score_static(task, folder)
    with pytest.raises(charge.ChargeError, match="a folder above the predictions"):
        charge.score_static(task, tmp_path)
    part = charge.score_static(scene.task("dense", slice(10, 30)), folder)
    assert part.coverage.frames == (1, 2) and not part.coverage.complete
    with pytest.raises(charge.ChargeError, match="positions 19, 39"):
        charge.score_static(scene.task("dense", slice(0, 8)), folder)
    write_truth(folder, task, edit=lambda arrays, _: arrays["world_from_camera"].fill(np.nan), frame=139)
    whole = charge.score_static(task, folder)
    assert whole.summary["auc_5"] == 0.5 and whole.protocol.view_set != part.protocol.view_set
    write_truth(folder, task, edit=lambda arrays, _: arrays.pop("depth"), frame=139)
    with pytest.raises(charge.ChargeError, match=r"frame_0139.npz has no depth"):
        charge.score_static(task, folder)


def test_off_the_grid(score, task):
    for view in task.train:
        depth = np.full(SIZE[::-1], 5.0, np.float32) + task.train.camera_names.index(view.camera_name)
        write_modality(view.path(), "depth", depth if view.camera_name != "train_6" else depth + 32)
    result = score(splats=SPLATS, protocol="off-the-grid")
    # A right answer of 40 m meets a truth of 20. The best line gives 0.050, and BFGS stops short of it.
    assert 0.045 < result.summary["abs_rel"] < 0.08 and score().summary["abs_rel"] < 1e-6
    expected = []
    for view in task.test:
        truth = torch.tensor(view.rgb() / 255).permute(2, 0, 1)[None]
        truth = (
            torch.nn.functional.interpolate(truth, (224, 518), mode="bilinear")[0].permute(1, 2, 0).numpy()
        )
        camera = replace(view.camera, K=view.camera.K * [[518 / 96], [224 / 41], [1]], width=518, height=224)
        render = draw(SPLATS, camera, background=0.5)
        render[~render.any(axis=2)] = 0.5
        expected.append(peak_signal_noise_ratio(truth, render.astype(float)))
    assert [result.summary[key] for key in NVS] == pytest.approx([np.mean(expected)] * 2, abs=0.01)


def test_harmonics_of_degree_4_survive_the_file_and_are_drawn(task, tmp_path):
    splats, camera = random_splats(25), task.test[0].camera
    write_splats(tmp_path / "a.ply", splats)
    drawn = Drawing(read_splats(tmp_path / "a.ply"), torch.device("cpu")).draw(camera, 0)
    assert np.abs(drawn - draw(splats, camera)).max() < 1e-4
    assert np.abs(drawn - draw(replace(splats, harmonics=splats.harmonics[:, :16]), camera)).max() > 0.05


def test_invalid_and_absent_gaussians_are_counted(score, task, tmp_path):
    broken = replace(SPLATS, means=np.where(np.arange(150)[:, None] < 3, np.nan, SPLATS.means))
    assert score(splats=broken).failures["invalid_gaussians"] == 3
    write_splats(tmp_path / "p/frame_0007.ply", Splats.none())
    summary = charge.score_static(task, tmp_path / "p", metrics="psnr").summary
    assert summary["nvs_umeyama_psnr"] == pytest.approx(np.mean(black_psnr(task.test)))


def changed(key, change):
    return lambda arrays, _: arrays.update({key: change(arrays[key])})


def test_files_as_they_are_really_saved(score):
    for edit in [
        changed("names", lambda names: names.astype("S")),
        changed("world_from_camera", lambda poses: (np.diag([3, 3, 3, 1]) @ poses).astype(np.float32)),
        changed("depth", lambda depth: depth[..., None]),
    ]:
        assert score(edit).summary == pytest.approx(PERFECT, abs=1e-6)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (changed("names", lambda names: names.astype(object)), "names as a list"),
        (changed("names", lambda names: np.char.add(names, ".png")), "lacks the camera 'train_9'"),
        (lambda arrays, _: arrays.update({k: a[[*range(len(a)), 0]] for k, a in arrays.items()}), "twice"),
        (lambda arrays, _: arrays.update(poses=arrays.pop("world_from_camera")), "no 'world_from_camera'"),
        (changed("world_from_camera", lambda poses: poses[:, :3]), r"shape \(4, 3, 4\)"),
        (changed("world_from_camera", lambda poses: poses.mT), "transposed"),
        (changed("world_from_camera", lambda poses: poses * [1, -1, 1, 1]), "mirrored"),
        (changed("world_from_camera", np.zeros_like), "singular"),
        (changed("K", lambda K: K / [[96], [41], [1]]), "pixels of the full image"),
        (changed("K", lambda K: K / [[2], [2], [1]]), "pixels of the full image"),
        (changed("depth", lambda depth: depth[:, 0]), "depth has the shape"),
        (lambda arrays, _: arrays.update(intrinsics=arrays.pop("K")), "'intrinsics' and no 'K'"),
        (lambda arrays, _: arrays.update(Depths=arrays.pop("depth")), "'Depths' and no 'depth'"),
    ],
)
def test_bad_predictions_are_refused_by_name(score, edit, message):
    with pytest.raises(charge.ChargeError, match=rf"frame_0007.npz.*{message}"):
        score(edit, SPLATS)


def test_damaged_and_oversized_files_are_refused_by_name(task, tmp_path):
    folder = write_truth(tmp_path / "p", task, SPLATS)
    ply, npz = folder / "frame_0007.ply", folder / "frame_0007.npz"
    header, liar = io.BytesIO(), io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**6,) * 3}
    )
    with zipfile.ZipFile(liar, "w") as archive:
        for name in ("names.npy", "world_from_camera.npy"):
            archive.writestr(name, header.getvalue())
    for path, data, message in [
        (ply, ply.read_bytes()[:-9], "not a PLY file"),
        (ply, ply.read_bytes().replace(b"vertex 150", b"vertex 99999999999"), "limit"),
        (npz, npz.read_bytes()[:-9], "cut short"),
        (npz, liar.getvalue(), "cannot be read"),
    ]:
        whole = path.read_bytes()
        path.write_bytes(data)
        with pytest.raises(charge.ChargeError, match=f"{path.name}.*{message}"):
            charge.score_static(task, folder, metrics="psnr")
        path.write_bytes(whole)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_no_damaged_byte_of_an_archive_gives_a_traceback_or_other_values(tmp_path, save):
    path, depth, refused = tmp_path / "a.npz", np.ones((1, 40, 40)), 0
    save(path, names=["a"], world_from_camera=np.eye(4)[None], depth=depth)
    whole = path.read_bytes()
    for position in [*range(whole.index(b"depth.npy"), len(whole))[:110], *range(-90, 0)]:
        data = bytearray(whole)
        data[position] ^= 0x55
        path.write_bytes(data)
        try:
            found = read_prediction(path, ["a"]).depth
        except charge.ChargeError:
            refused += 1
        else:
            assert found is None or (found == depth).all()
    assert refused > 50


@pytest.mark.parametrize("name", ["frame_0039.ply", "frame_0039.npz"])
def test_a_bad_file_is_found_before_any_view_is_drawn(tmp_path, name):
    task = charge.open_scene(write_splat_scene(tmp_path / "s", SPLATS, range(40), size=(16, 12))).task(
        "dense"
    )
    folder = write_truth(tmp_path / "p", task, SPLATS, frame=19)
    flatten = changed("depth", lambda depth: depth[:, 0])
    write_truth(folder, task, SPLATS, edit=flatten if name.endswith("npz") else None, frame=39)
    if name.endswith("ply"):
        (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(charge.ChargeError, match=name):
        charge.score_static(task, folder, metrics="psnr", renders=tmp_path / "renders")
    assert not (tmp_path / "renders").exists()


def test_the_command(task, tmp_path):
    folder, out = write_truth(tmp_path / "p", task), tmp_path / "result.json"
    command = [sys.executable, "-m", "charge", "score-static", task.scene.root, folder, "--task", "dense"]
    printed = subprocess.run([*command, "--json", "--out", out], capture_output=True, check=True).stdout
    assert (
        json.loads(printed)["summary"] == read_static_result(out).summary == pytest.approx(PERFECT, abs=1e-6)
    )
    assert "AUC@30" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
