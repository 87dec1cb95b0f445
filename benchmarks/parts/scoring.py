"""Both protocols' scorers."""

import os
from pathlib import Path

import numpy as np

import charge
from benchmarks.inputs import FULL, LONG, SMALL, TASK
from benchmarks.measuring import PEERS, Bench, Job
from charge.data.predictions import InstantFiles, write_prediction
from charge.data.splats import write_splats
from charge.data.view import View

_OPEN = f"task = charge.open_scene('scene').task('{TASK}')\n"
_INSTANTS_EVERY = 20


def time_score(bench: Bench) -> None:
    every_metric = _score(bench, "psnr,ssim,lpips,fov_overlap", SMALL, 12, 10)
    bench.time("`score`", "Small, 120 views", every_metric)
    work, metrics = "`score`: PSNR, SSIM", "psnr,ssim"
    long, tenth = (_score(bench, metrics, FULL, frames, 1) for frames in (LONG, LONG // 10))
    peers = {"Pillow and scikit-image": [PEERS / "skimage_loop.py"]}
    bench.time(work, f"Full, {LONG // 10} views", tenth, peers=peers)
    bench.time(work, f"Full, {LONG} views", long, tenth)
    long, tenth = (_score(bench, "fov_overlap", FULL, frames, 1) for frames in (LONG, LONG // 10))
    bench.time("`score`: `fov_overlap`", f"Full, {LONG} views", long, tenth)


def time_lpips(bench: Bench) -> None:
    """On a GPU where there is one, for every contender."""
    work, loop = "`score`: LPIPS, LPIPS-D", PEERS / "lpips_loop.py"
    peers = {"`lpips`": [loop, "lpips", bench.options.lpips]} if bench.options.lpips else {}
    bench.time(work, "Small, 120 views", _score(bench, "lpips", SMALL, 12, 10), peers=peers)
    peers["torchmetrics"] = [loop, "torchmetrics"]
    bench.time(work, "Full, 2 views", two := _score(bench, "lpips", FULL, 1, 2), peers=peers)
    twenty = _score(bench, "lpips", FULL, 2, 10)
    bench.time(work, "Full, 20 views", Job(twenty.files, twenty.command), two)

    scene = two.files["scene"]
    methods = {name: bench.inputs.renders(scene, blur_px) for blur_px, name in enumerate("abcd", 1)}
    command = f"score scene {' '.join(methods)} --task {TASK} --metrics lpips"
    python = _OPEN + "charge.score(task, {name: name for name in 'abcd'}, metrics='lpips')"
    bench.time(work, "Full, 2 views of 4 methods", Job({"scene": scene, **methods}, command, python))


def time_score_static(bench: Bench) -> None:
    def job(size: tuple[int, int], instants: int, metrics: str) -> Job:
        scene = bench.inputs.scene(size, instants * _INSTANTS_EVERY)
        predictions = bench.inputs.kept(f"{scene.name}-predictions", lambda out: _predict(scene, out))
        return Job(
            {"scene": scene, "predictions": predictions},
            f"score-static scene predictions --task {TASK} --metrics {metrics}",
            _OPEN + f"charge.score_static(task, 'predictions', metrics='{metrics}')",
        )

    bench.time("`score-static`", "Small, an instant", job(SMALL, 1, "psnr,ssim,lpips"))
    ten, one = (job(FULL, instants, "psnr,ssim") for instants in (10, 1))
    bench.time("`score-static`, without LPIPS", "Full, 10 instants", ten, one)


def _score(bench: Bench, metrics: str, *shape: object) -> Job:
    scene = bench.inputs.scene(*shape)
    return Job(
        {"scene": scene, "renders": bench.inputs.renders(scene)},
        f"score scene renders --task {TASK} --metrics {metrics} --json",
        _OPEN + f"charge.score(task, 'renders', metrics='{metrics}')",
    )


def _predict(scene: Path, out: Path) -> None:
    """The true cameras, and noisy depth and its Gaussians at the width that feed-forward models use."""
    train = charge.open_scene(scene).task(TASK).train
    reduced = train.downscaled(max(train[0].camera.width // 512, 1))
    first, *others = train.frames[_INSTANTS_EVERY - 1 :: _INSTANTS_EVERY]
    views, rng = [view for view in reduced if view.frame == first], np.random.default_rng(0)
    depth_z = np.stack([view.depth().clip(max=100) for view in views])
    depth_z *= rng.lognormal(0, 0.002, depth_z.shape)
    files, poses = InstantFiles.of(out, first), np.stack([view.camera.world_from_camera for view in views])
    write_prediction(
        files.cameras, [view.camera_name for view in views], charge.Prediction(poses, depth=depth_z)
    )
    columns = zip(*map(_gaussians_of_pixels, views, depth_z), strict=True)
    write_splats(files.gaussians, charge.Splats(*map(np.concatenate, columns)))
    for frame in others:
        os.link(files.cameras, InstantFiles.of(out, frame).cameras)
        os.link(files.gaussians, InstantFiles.of(out, frame).gaussians)


def _gaussians_of_pixels(view: View, depth_z: np.ndarray) -> tuple[np.ndarray, ...]:
    points = view.camera.lift(view.camera.pixel_centres(), depth_z).reshape(-1, 4)
    scales = np.repeat(0.6 * depth_z.reshape(-1, 1) / view.camera.K[0, 0], 3, axis=1)
    harmonics = (view.rgb().reshape(-1, 1, 3) / 255 - 0.5) * np.sqrt(4 * np.pi)
    quaternions, opacities = np.tile([1.0, 0, 0, 0], (len(points), 1)), np.full(len(points), 0.9)
    return points[:, :3] / points[:, 3:], quaternions, scales, opacities, harmonics
