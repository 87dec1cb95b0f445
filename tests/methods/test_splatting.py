"""What every splatting method promises, through `charge.run` and the saved run."""

import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from plyfile import PlyData
from splat.equations import reference
from tiny_scene import edit_transforms

import charge
from charge import ChargeError
from charge.methods.registry import find_method
from charge.methods.settings import resolve_settings
from charge.metrics.image import to_uint8
from charge.splat import device as devices
from charge.splat import trainer
from charge.splat.ply import read_ply
from charge.splat.rasteriser import rasterise

# Short schedules in which everything that a method does still happens.
SHORT = {"steps": 50, "initial_points": 1500, "degree_every": 10, "random_background": True}
PUBLISHED_GROWTH = {"densify_from": 5, "densify_every": 10, "densify_until": 45, "reset_every": 20}
OWN = {
    "3dgs": {},
    "4dgs": {"coarse_steps": 12, "resolution": 8},
    "stg": {
        "guided_at": 25,
        "guided_ssim": 1.0,
        "drop_outside_at": 35,
        "chunk_frames": 4,
        "scatter_children": True,
    },
    "ex4dgs": {"extend_every": 5, "backtrack_from": 30, "backtrack_every": 10, "backtrack_views": 4},
    "spark": {"rivals": True, "dropout": 0.2, "key_every": 2, "supersample": 1},
    "d-3dgs": {"warm_up": 5},
    "sc-gs": {
        "warm_up": 5,
        "controls": 32,
        "reduce_at": 12,
        "control_steps": 15,
        "detached_steps": 3,
        "adapt_controls_every": 15,
        "regularise_every": 1,
    },
    "mosca": {
        "tracks": 2000,
        "geometry_steps": 5,
        "dynamic_points": 500,
        "corrections_from": 20,
    },
}
MONO = "d-3dgs", "sc-gs", "mosca"
every_method = pytest.mark.parametrize("method", OWN)


def run(method, scene, out, device="cpu", **options):
    growth = {"growth_rounds": 3} if method == "spark" else PUBLISHED_GROWTH
    settings = SHORT | growth | OWN[method] | options.pop("settings", {})
    return charge.run(
        method, scene, "dense", out, settings=settings, metrics="psnr", device=device, **options
    )


def stored(out):
    return {path.relative_to(out): path.read_bytes() for path in out.glob("renders/*/*")}


def psnr(a, b):
    return -10 * np.log10(np.mean((to_uint8(a) / 255 - to_uint8(b) / 255) ** 2) + 1e-10)


def fail_at(monkeypatch, step, fault):
    take_step, taken = trainer.take_step, []

    def faulty(model, *arguments):
        taken.append(model.step + 1)
        if len(taken) == step:
            fault(model)
        return take_step(model, *arguments)

    monkeypatch.setattr(trainer, "take_step", faulty)
    return taken


def interrupt(_):
    raise KeyboardInterrupt


@pytest.fixture
def scene(method, moving_scene, video_scene):
    return video_scene if method in MONO else moving_scene


@pytest.fixture(scope="module")
def trained(moving_scene, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    run("4dgs", moving_scene, out)
    return out


@every_method
def test_an_interrupted_run_ends_as_an_unbroken_one(method, scene, tmp_path, monkeypatch):
    run(method, scene, tmp_path / "whole")
    taken = fail_at(monkeypatch, 24, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(method, scene, tmp_path / "broken")
    with pytest.raises(ChargeError, match="--seed was 0"):
        run(method, scene, tmp_path / "broken", seed=1)
    run(method, scene, tmp_path / "broken")
    assert taken[23:25] == [24, 23]
    assert stored(tmp_path / "broken") == stored(tmp_path / "whole")
    assert not (tmp_path / "broken/checkpoint").exists()


def test_a_killed_command_resumes_without_finding_its_points_again(still_scene, tmp_path):
    options = ["--task", "dense", "--metrics", "psnr", "--device", "cpu", "--set", "steps=700"]
    command = [
        sys.executable,
        "-m",
        "charge",
        "run",
        "3dgs",
        still_scene,
        *options,
        "--out",
        tmp_path / "killed",
    ]
    charge.run(
        "3dgs",
        still_scene,
        "dense",
        tmp_path / "whole",
        settings={"steps": 700},
        metrics="psnr",
        device="cpu",
    )
    with subprocess.Popen(command) as process:
        while process.poll() is None and not list(tmp_path.glob("killed/checkpoint/*.safetensors")):
            time.sleep(0.01)
        time.sleep(0.3)
        process.kill()
    again = subprocess.run(command, check=True, capture_output=True, text=True)
    assert "resuming after step" in again.stderr
    assert stored(tmp_path / "killed") == stored(tmp_path / "whole")


@pytest.mark.parametrize("method", list(OWN)[1:])
def test_a_shortened_paper_preset_still_reaches_its_motion(method, scene, tmp_path):
    settings = {"steps": 24, "initial_points": 600}
    if method == "mosca":
        settings |= {"priors": "classical", "tracks": 2000, "geometry_steps": 2, "dynamic_points": 300}
    charge.run(
        method, scene, "dense", tmp_path, preset="paper", settings=settings, metrics="psnr", device="cpu"
    )
    loaded = charge.load_run(tmp_path, device="cpu")
    first, last = (loaded.method.gaussians(time).means for time in loaded.time_span)
    assert len(first) >= 600
    assert not torch.equal(first, last)


def test_another_seed_gives_another_model(moving_scene, trained, tmp_path):
    run("4dgs", moving_scene, tmp_path, seed=1)
    assert stored(tmp_path) != stored(trained)


@pytest.mark.parametrize("name", ["positions", "log_scales", "loss"])
def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(
    name, still_scene, tmp_path, monkeypatch
):
    def spoil(model):
        if name == "loss":
            model.penalty = lambda _: torch.tensor(np.nan)
        else:
            model.cloud[name].detach()[3] = np.inf

    taken = fail_at(monkeypatch, 16, spoil)
    with pytest.raises(ChargeError, match=r"step 16.*checkpoint is kept"):
        run("3dgs", still_scene, tmp_path)
    assert not (tmp_path / "result.json").exists()
    run("3dgs", still_scene, tmp_path)
    assert taken[15:17] == [16, 15]


@every_method
@pytest.mark.parametrize(("unit", "origin"), [(0.01, 0.0), (700.0, 5e6)])
def test_scale_and_origin_do_not_matter(method, scene, unit, origin, tmp_path):
    moved = shutil.copytree(scene, tmp_path / "moved")

    def move(cameras):
        for record in (record for records in cameras.values() for record in records):
            for row in record["transformation_matrix"][:3]:
                row[3] = row[3] * unit + origin

    for side in ("train", "test"):
        edit_transforms(moved, move, side)
    # Few steps, since training magnifies even the last bit of a pose.
    settings = {"steps": 20, "growth_rounds" if method == "spark" else "densify_until": 0}
    usual, other = (
        run(method, root, tmp_path / name, settings=settings) for root, name in ((scene, "a"), (moved, "b"))
    )
    assert other.summary["psnr"] == pytest.approx(usual.summary["psnr"], abs=0.1)


def test_a_still_scene_is_learnt(still_scene, tmp_path, device):
    result = charge.run(
        "3dgs", still_scene, "dense", tmp_path, settings={"steps": 400}, metrics="psnr", device=device
    )
    assert result.summary["psnr"] > 28
    assert result.method.reimplementation
    assert result.method.settings["steps"] == 400
    assert result.method.settings["ssim_weight"] == 0.2


@pytest.mark.parametrize("method", ["4dgs", "stg", "ex4dgs", "spark"])
def test_motion_is_learnt(method, moving_scene, tmp_path_factory, device):
    def dynamic_psnr(name):
        out = (
            tmp_path_factory.getbasetemp() / f"motion-{name}-{device}"
        )  # so that the control is trained once
        options = {"settings": {"steps": 1000}, "metrics": "psnr", "device": device}
        return charge.run(name, moving_scene, "dense", out, **options).summary["psnr_d"]

    assert dynamic_psnr(method) > dynamic_psnr("3dgs") + 3


@every_method
def test_a_saved_run_renders_and_exports_what_it_scored(method, scene, tmp_path, device):
    scene = shutil.copytree(scene, tmp_path / "scene")
    run(method, scene, tmp_path / "run", device, settings={} if method == "spark" else {"reset_every": 0})
    view = charge.open_scene(scene).task("dense").test[5]
    shutil.rmtree(scene)
    loaded = charge.load_run(tmp_path / "run", device=device)
    scored = charge.data.images.read_rgb(tmp_path / "run/renders" / view.name)
    np.testing.assert_array_equal(loaded.render(view.camera, view.time), scored)

    loaded.export_ply(tmp_path / "a.ply", view.time - 0.004)
    drawn = rasterise(read_ply(tmp_path / "a.ply"), view.camera, **loaded.method.models[0].blur).image.numpy()
    assert psnr(drawn, loaded.render(view.camera, view.time - 0.004)) > (35 if method == "stg" else 55)


def test_the_ply_has_the_standard_layout(trained, moving_scene, tmp_path):
    loaded, view = charge.load_run(trained), charge.open_scene(moving_scene).task("dense").test[0]
    loaded.export_ply(tmp_path / "a.ply", view.time)
    rows = PlyData.read(tmp_path / "a.ply")["vertex"].data
    assert len(rows.dtype.names) == 62
    assert rows.dtype.names[:7] == ("x", "y", "z", "nx", "ny", "nz", "f_dc_0")

    def columns(*names):
        return torch.tensor(np.stack([rows[name] for name in names], 1))

    by_channel = [columns(f"f_dc_{c}", *(f"f_rest_{15 * c + term}" for term in range(15))) for c in range(3)]
    gaussians = charge.splat.gaussians.Gaussians(
        columns("x", "y", "z"),
        columns("rot_0", "rot_1", "rot_2", "rot_3"),
        columns("scale_0", "scale_1", "scale_2").exp(),
        columns("opacity")[:, 0].sigmoid(),
        torch.stack(by_channel, 2),
    )
    assert psnr(reference(gaussians, view.camera).image.numpy(), loaded.render(view.camera, view.time)) > 55


def test_a_video_shows_the_renders_along_its_path(trained, moving_scene, tmp_path):
    import av  # here, so that the GPU tests of this file run without it

    loaded = charge.load_run(trained)
    path = loaded.camera_path(moving_scene / "Dense/transforms_test.json", "test_1")
    loaded.write_video(tmp_path / "along.mp4", path, seconds=0.2)
    loaded.write_video(tmp_path / "loop.mp4", seconds=0.5, size=(33, 21))
    along, loop = (
        [f.to_ndarray(format="rgb24") for f in av.open(tmp_path / n).decode()]
        for n in ("along.mp4", "loop.mp4")
    )
    assert min(psnr(image, loaded.render(*key)) for image, key in zip(along, path, strict=True)) > 32
    assert np.shape(loop) == (15, 22, 34, 3)


def test_misuse_of_a_saved_run_is_explained(trained, moving_scene, tmp_path):
    loaded = charge.load_run(trained)
    with pytest.raises(ChargeError, match="from 0 to 10"):
        loaded.time_of(11)
    with pytest.raises(ChargeError, match="test_0, test_1"):
        loaded.camera_path(moving_scene / "Dense/transforms_test.json")
    with pytest.raises(ChargeError, match=r"\.mp4"):
        loaded.write_video(tmp_path / "a.gif")
    with pytest.raises(ChargeError, match=r"no run\.json"):
        charge.load_run(tmp_path)
    copy = shutil.copytree(trained, tmp_path / "copy")
    part = copy / "model/part_000.safetensors"
    whole = part.read_bytes()
    part.write_bytes(whole[:-100])
    with pytest.raises(ChargeError, match=r"part_000.*damaged"):
        charge.load_run(copy)
    part.write_bytes(whole.replace(b'"format_version":"1"', b'"format_version":"2"'))
    with pytest.raises(ChargeError, match="format version 2"):
        charge.load_run(copy)
    record = json.loads((copy / "run.json").read_text())
    record["method"]["name"] = "antigravity:Method"
    (copy / "run.json").write_text(json.dumps(record))
    with pytest.raises(ChargeError, match="--method antigravity:Method"):
        charge.load_run(copy)


@pytest.mark.parametrize(
    "setting", [{"steps": 0}, {"steps": "1.5"}, {"degree": 4}, {"scale_rate": float("inf")}]
)
def test_a_bad_setting_is_refused_before_anything_is_written(setting, still_scene, tmp_path):
    with pytest.raises(ChargeError, match=next(iter(setting))):
        run("3dgs", still_scene, tmp_path / "run", settings=setting)
    assert not (tmp_path / "run").exists()


def test_a_gpu_without_gsplat_is_reported_before_any_image_is_read(still_scene, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "find_spec", lambda _: None)
    bare = shutil.copytree(still_scene, tmp_path / "bare", ignore=shutil.ignore_patterns("frame_*"))
    with pytest.raises(ChargeError, match=r"gsplat is not installed.*pip install"):
        charge.run("3dgs", bare, "dense", tmp_path / "run")


def test_the_paper_preset_of_4dgs_depends_on_the_setup():
    dense, mono = (
        resolve_settings(find_method("4dgs"), "paper", task, {}, 0) for task in ("dense", "mono-spline-fast")
    )
    assert (dense["levels"], dense["deform_appearance"]) == ((1, 2), True)
    assert (mono["levels"], mono["deform_appearance"]) == ((1, 2, 4), False)


def test_the_commands_film_and_export_a_run(trained, tmp_path):
    def command(*arguments):
        return subprocess.run([sys.executable, "-m", "charge", *arguments], capture_output=True, text=True)

    filmed = command("video", trained, "--out", tmp_path / "a b.mp4", "--seconds", "0.2", "--frame", "3")
    assert filmed.returncode == 0
    assert (tmp_path / "a b.mp4").read_bytes()[4:8] == b"ftyp"
    assert command("ply", trained, "--out", tmp_path / "a.ply", "--frame", "3.5").returncode == 0
    expected = charge.load_run(trained, device="cpu").method.gaussians(3.5 / 96)
    shown = expected.means[expected.opacities >= 1 / 255]
    torch.testing.assert_close(read_ply(tmp_path / "a.ply").means, shown.float())
    refused = command("ply", trained, "--out", tmp_path / "b.ply", "--frame", "40")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
