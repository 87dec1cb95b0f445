"""The time, memory and size of `charge report` on 8 scenes x 8 tasks x 8 methods at the paper's view counts.

    python benchmarks/report_speed.py [--work DIR] [--pictures auto,none]

The scores are random. Every view has a 2048x858 file of each modality, and a render by each method, but
they are links to a few files, which therefore come from the page cache. Linux only.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import unquote, urlparse

import cv2
import numpy as np
from PIL import Image

from charge.data.files import write_json
from charge.data.layout import RELEASE_TASKS, frame_name
from charge.data.manifest import Manifest, write_manifest
from charge.data.modalities import MODALITIES, modality_path, write_modality
from charge.data.results import Coverage, MethodRun, Protocol, Provenance, Result
from charge.data.transforms import write_transforms
from charge.geometry.camera import Camera, look_at

WIDTH, HEIGHT = 2048, 858
SCENE_FRAMES = 381, 333, 653, 93, 277, 165, 297, 121  # the release's
METHODS = [f"method-{letter}" for letter in "abcdefgh"]
# Each key's usual value, and its change for a dB of PSNR.
SCORES = {
    "psnr": (26, 1),
    "psnr_d": (24, 1),
    "psnr_s": (28, 1),
    "ssim": (0.85, 0.01),
    "ssim_d": (0.8, 0.01),
    "lpips": (0.25, -0.015),
    "lpips_d": (0.3, -0.015),
}


def camera_counts(task: str) -> tuple[int, int]:
    return (25, 16) if task == "dense" else (int(task[-1]), 10) if task.startswith("sparse") else (1, 8)


def write_views(folder: Path) -> None:
    """One camera's folder, and one of its renders. The grain makes a PNG no smaller than the release's."""
    rng = np.random.default_rng(0)
    shots = Image.open(Path(__file__).parents[1] / "docs/images/shots.jpg").resize((WIDTH, HEIGHT))
    rgb = (np.asarray(shots) + rng.normal(0, 1.5, (HEIGHT, WIDTH, 3))).clip(0, 255).astype(np.uint8)
    field = cv2.resize(rng.normal(size=(40, 90, 3)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    arrays = {
        "depth": 4 + 0.2 * field[..., 0],
        "normals": field / np.linalg.norm(field, axis=-1, keepdims=True),
        "flow_forward": 3 * field[..., :2],
        "flow_backward": -3 * field[..., :2],
        "uv": field[..., 1:],
        "segmentation": (abs(field[..., 0]) * 3).astype(np.uint16),
        "dynamic_mask": field[..., 0] > 0.6,
    }
    truth, render = folder / "truth" / frame_name(0), folder / "render" / frame_name(0)
    for name, array in arrays.items():
        write_modality(truth, name, array)
    Image.fromarray(rgb).save(truth)
    write_modality(render, "rgb", cv2.GaussianBlur(rgb, (0, 0), 0.7))
    for frame in range(1, max(SCENE_FRAMES)):
        os.link(render, render.with_name(frame_name(frame)))
        for name in MODALITIES:
            os.link(modality_path(truth, name), modality_path(truth.with_name(frame_name(frame)), name))


def write_scene(root: Path, frames: int, truth: Path) -> None:
    write_manifest(root, Manifest(charge_version="0", fps=96, shot_frames=frames))
    K = np.array([[2000, 0, WIDTH / 2], [0, 2000, HEIGHT / 2], [0, 0, 1]])
    for task, files in RELEASE_TASKS.items():
        for side, count in zip(("train", "test"), camera_counts(task), strict=True):
            records = {}
            for i in range(count):
                position = np.array([0.5 * (i % 5) - 1 + 0.25 * (side == "test"), -4, 0.4 * (i // 5)])
                camera, name = Camera(K, look_at(position, np.zeros(3)), WIDTH, HEIGHT), f"{side}_{i:02d}"
                records[name] = [(frame, camera, f"{name}/{frame_name(frame)}") for frame in range(frames)]
            write_transforms(root / files.setup / getattr(files, side), records)
            for name in records:
                if not (root / files.setup / name).exists():
                    (root / files.setup / name).symlink_to(truth)


def write_result(run: Path, scene: Path, frames: int, task: str, method: int, renders: Path) -> None:
    rng = np.random.default_rng([frames, method, *task.encode()])
    train, test = camera_counts(task)
    overlap = 0.38 + 0.012 * train + frames % 7 / 100
    gain_db = 0.4 * method + 15 * (overlap - 0.55) + rng.normal(0, 0.4) + rng.normal(0, 0.2, (test, frames))
    gain_db += np.sin(np.arange(frames) / 25) + rng.normal(0, 0.5, (test, 1))
    scores = {key: (usual + slope * gain_db).ravel().tolist() for key, (usual, slope) in SCORES.items()}
    scores["fov_overlap"] = rng.normal(overlap, 0.01, test * frames).tolist()
    names = [(f"test_{i:02d}", frame) for i in range(test) for frame in range(frames)]
    views = [
        {"name": f"{camera}/{frame_name(frame)}", "camera": camera, "frame": frame}
        | dict(zip(scores, values, strict=True))
        for (camera, frame), *values in zip(names, *scores.values(), strict=True)
    ]
    result = Result(
        scene=scene.name,
        task=task,
        method=MethodRun(
            name=METHODS[method],
            preset="paper",
            settings={},
            seed=0,
            side_inputs=[],
            fit_s=300 * 1.7**method,
            peak_memory_mb=4000,
            model_size_mb=90,
        ),
        summary={key: float(np.mean(values)) for key, values in scores.items()},
        null_views={},
        by_camera_kind={},
        protocol=Protocol(
            id="benchmark",
            version=1,
            downscale=1,
            ssim="standard",
            lpips="vgg",
            metrics=[],
            image_sizes=[(WIDTH, HEIGHT)],
            view_set=scene.name,
            train_view_set=task,
        ),
        coverage=Coverage(
            complete=True,
            views=len(views),
            frames=(frames, frames),
            train_cameras=(train, train),
            test_cameras=(test, test),
            first_frame=0,
            last_frame=frames - 1,
        ),
        notes=[],
        provenance=Provenance(
            created="",
            versions={},
            scene_path=str(scene),
            renders_path=str(renders),
            device="cpu",
            threads=1,
            score_s=0,
            peak_memory_mb=None,
        ),
        views=views,
    )
    write_json(run / "result.json", result)


def write_inputs(work: Path) -> None:
    write_views(work)
    (work / "renders").mkdir()
    for i in range(16):
        (work / "renders" / f"test_{i:02d}").symlink_to(work / "render")
    for number, frames in enumerate(SCENE_FRAMES):
        scene = work / "scenes" / f"scene-{number}"
        write_scene(scene, frames, work / "truth")
        for task in RELEASE_TASKS:
            for method, name in enumerate(METHODS):
                write_result(
                    work / "runs" / scene.name / task / name, scene, frames, task, method, work / "renders"
                )


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def measure(work: Path, pictures: str) -> None:
    out = work / f"report-{pictures}"
    command = [sys.executable, "-m", "charge", "report", work / "runs", "--out", out, "--pictures", pictures]
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("charge report failed")
    print(
        f"--pictures {pictures}: {time.perf_counter() - started:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1e3:.0f} MB of memory; "
        f"the site is {megabytes(out):.0f} MB with {len(list(out.rglob('*.mp4')))} videos, "
        f"and its first page loads {first_page_bytes(out) / 1e6:.2f} MB"
    )


def first_page_bytes(out: Path) -> int:
    """All that Chromium asks for, down to the page's end."""
    from playwright.sync_api import sync_playwright

    urls = set()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("request", lambda request: urls.add(request.url))
        page.goto((out / "index.html").as_uri())
        page.evaluate("Promise.all([...document.images].map(i => (i.loading = 'eager', i.decode())))")
    return sum(Path(unquote(urlparse(url).path)).stat().st_size for url in urls if url.startswith("file:"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="keep the inputs and the sites here")
    parser.add_argument("--pictures", default="auto,none")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = (arguments.work or Path(temporary)).absolute()
        if not (work / "runs").exists():
            write_inputs(work)
        print(f"{megabytes(work / 'runs'):.0f} MB of results")
        for pictures in filter(None, arguments.pictures.split(",")):
            measure(work, pictures)


if __name__ == "__main__":
    main()
