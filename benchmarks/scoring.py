"""Scoring's speed and memory at 2048x858, as whole commands, beside its peers.

    python benchmarks/scoring.py [--views 200] [--repeats 3] [--only speed,memory,overlap]

The scenes are synthetic and temporary. A few distinct frames are hard-linked under many names, so files come
from the page cache for every contender alike. Each figure is the best of `--repeats` runs. Linux only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

WIDTH, HEIGHT = 2048, 858
DISTINCT_FRAMES = 4
MONO_FRAMES, MONO_TEST_CAMERAS = 653, 8

PAIRS = """
import json, sys
from pathlib import Path
scene, renders = Path(sys.argv[1]) / "Dense", Path(sys.argv[2])
cameras = json.loads((scene / "transforms_test.json").read_text())
names = [record["image_path"] for records in cameras.values() for record in records]
views = [(scene / n, renders / n, scene / n.replace(".png", "_dyn_mask.png")) for n in names]
"""
# The floor: the fastest decoder, on every core, computing nothing.
DECODE_ONLY = """
import os, imagecodecs
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
    list(pool.map(lambda files: [imagecodecs.png_decode(f.read_bytes()).shape for f in files], views))
"""
# What a user would write.
SKIMAGE_LOOP = """
import numpy as np
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
def psnr(a, b): return peak_signal_noise_ratio(a, b, data_range=1)
def ssim(a, b): return structural_similarity(
    a, b, channel_axis=2, gaussian_weights=True, use_sample_covariance=False, data_range=1)
rows = []
for files in views:
    a, b, m = (np.asarray(Image.open(f)) for f in files)
    a, b, m = a / 255, b / 255, m > 127
    y, x = np.flatnonzero(m.any(1)), np.flatnonzero(m.any(0))
    box = np.s_[y[0] : y[-1] + 1, x[0] : x[-1] + 1]
    rows.append([psnr(a, b), psnr(a[m], b[m]), psnr(a[~m], b[~m]), ssim(a, b), ssim(a[box], b[box])])
print(json.dumps(dict(zip(["psnr", "psnr_d", "psnr_s", "ssim", "ssim_d"], np.mean(rows, 0)))))
"""


class Measurement(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    stdout: bytes

    def __str__(self) -> str:
        return f"{self.wall_s:7.2f} s wall {self.cpu_s:7.2f} s CPU {self.peak_mb:5.0f} MB"


def measure(arguments: list[object], repeats: int) -> Measurement:
    def once() -> Measurement:
        started = time.perf_counter()
        with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE) as process:
            stdout = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("A measured command failed.")
        wall_s = time.perf_counter() - started
        return Measurement(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stdout)

    return min(once() for _ in range(repeats))


def make_scenes(root: Path, views: int) -> None:
    import numpy as np
    from PIL import Image

    from charge.data.layout import TASKS, frame_name
    from charge.data.modalities import modality_path, write_modality
    from charge.data.transforms import write_transforms
    from charge.geometry.camera import Camera, look_at

    rng = np.random.default_rng(0)
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    for i in range(DISTINCT_FRAMES):
        # Shading and grain that compress to about 2 MB, as the release's frames do. Pillow writes the PNGs.
        shading = np.stack([128 + 90 * np.sin(x / (60 + 25 * c) + i) * np.cos(y / 70) for c in range(3)], -1)
        truth = shading + rng.normal(0, 1.5, (HEIGHT, WIDTH, 1))
        for name, image in (("truth", truth), ("render", shading + rng.normal(0, 0.7, (HEIGHT, WIDTH, 1)))):
            Image.fromarray(image.round().astype(np.uint8)).save(root / f"{name}{i}.png")
        mask = np.hypot((x - 900 - 50 * i) / 450, (y - 430) / 320) < 1
        write_modality(root / f"truth{i}.png", "dynamic_mask", mask)
        write_modality(
            root / f"truth{i}.png", "depth", np.where(y < 200, np.inf, np.where(mask, 4, 8 - y / 200))
        )

    def make(scene: Path, task: str, test_cameras: int, frames: int, step_rad: float) -> None:
        files, K = TASKS[task], np.array([[1991, 0, WIDTH / 2], [0, 1991, HEIGHT / 2], [0, 0, 1]])
        cameras = {}
        for index in range(test_cameras + 1):
            name = f"Test_{index:02d}" if index else "Train"
            cameras[name] = []
            for folder in (scene / files.setup / name, scene / "renders" / name):
                folder.mkdir(parents=True)
            for frame in range(frames):
                angle = 0.05 * index + step_rad * frame
                pose = look_at(np.array([4 * np.sin(angle), -4 * np.cos(angle), 1.5]), np.zeros(3))
                image_path, i = f"{name}/{frame_name(frame)}", frame % DISTINCT_FRAMES
                cameras[name].append((frame, Camera(K, pose, WIDTH, HEIGHT), image_path))
                (scene / "renders" / image_path).hardlink_to(root / f"render{i}.png")
                for modality in ("rgb", "dynamic_mask", "depth"):
                    link = modality_path(scene / files.setup / image_path, modality)
                    link.hardlink_to(modality_path(root / f"truth{i}.png", modality))
        write_transforms(scene / files.setup / files.train, {"Train": cameras.pop("Train")})
        write_transforms(scene / files.setup / files.test, cameras)

    make(root / "small", "dense", 1, views, 0)
    make(root / "large", "dense", 10, views, 0)
    make(root / "mono", "mono-spline-fast", MONO_TEST_CAMERAS, MONO_FRAMES, 0.0013)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--views", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="speed,memory,overlap")
    parser.add_argument("--make-scenes", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.make_scenes:
        return make_scenes(args.make_scenes, args.views)

    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        # In a child: a process's peak memory starts from its parent's, so this one must stay small.
        measure([__file__, "--make-scenes", root, "--views", args.views], 1)

        def score(scene: str, task: str, metrics: str, *more: str, repeats: int = 1) -> Measurement:
            command = ["-m", "charge", "score", root / scene, root / scene / "renders", "--task", task]
            return measure([*command, "--metrics", metrics, "--json", *more], repeats)

        score("small", "dense", "psnr,ssim,fov_overlap", "--frames", "0:1")  # compiles the kernels
        ours = score("small", "dense", "psnr,ssim", repeats=args.repeats)
        print(f"{len(os.sched_getaffinity(0))} cores, {args.views} views of {WIDTH}x{HEIGHT}")
        print(f"charge score, PSNR and SSIM  {ours}")
        if "speed" in args.only:
            folders = root / "small", root / "small" / "renders"
            floor = measure(["-c", PAIRS + DECODE_ONLY, *folders], args.repeats)
            print(
                f"decoding only                {floor}  charge takes {ours.wall_s / floor.wall_s:.2f}x this"
            )
            loop = measure(["-c", PAIRS + SKIMAGE_LOOP, *folders], 1)
            print(f"Pillow + scikit-image        {loop}  {loop.wall_s / ours.wall_s:.1f}x charge's time")
            summary = json.loads(ours.stdout)["summary"]
            gap = max(abs(summary[key] - value) for key, value in json.loads(loop.stdout).items())
            print(f"largest difference in score  {gap:.1e}")
        if "memory" in args.only:
            print(f"charge score, 10x the views  {score('large', 'dense', 'psnr,ssim')}")
        if "overlap" in args.only:
            overlap = score("mono", "mono-spline-fast", "fov_overlap")
            print(f"fov_overlap, {MONO_FRAMES} Mono frames {overlap}")


if __name__ == "__main__":
    main()
