"""Time `charge import` on synthetic videos of Neural 3D Video's size, beside a plain OpenCV and Pillow loop.

python benchmarks/importing.py [FRAMES]
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

import charge
from charge.data.video import write_mp4

WIDTH, HEIGHT = 2704, 2028


def write_source(folder: Path, frames: int) -> None:
    rng = np.random.default_rng(0)
    coarse = rng.integers(0, 256, (HEIGHT // 12, WIDTH // 12, 3), np.uint8)
    picture = cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    images = (np.roll(picture, 4 * frame, axis=1) for frame in range(frames))
    write_mp4(folder / "cam00.mp4", images, (WIDTH, HEIGHT), 30)
    (folder / "cam01.mp4").symlink_to("cam00.mp4")
    rows = [[0, 1, 0, x, HEIGHT, 1, 0, 0, 0, WIDTH, 0, 0, -1, 0, 1460, 1, 9] for x in (0.0, 1.0)]
    np.save(folder / "poses_bounds.npy", rows)


def plain_loop(video: Path, out: Path) -> None:
    capture = cv2.VideoCapture(str(video))
    while (frame := capture.read()[1]) is not None:
        image = Image.fromarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
        image.resize((WIDTH // 2, HEIGHT // 2), Image.Resampling.LANCZOS).save(out / "frame.png")


def main(frames: int) -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_source(folder / "source", frames)
        jobs = {
            "charge import": (2 * frames, lambda: charge.import_scene(folder / "source", folder / "scene")),
            "plain loop": (frames, lambda: plain_loop(folder / "source/cam00.mp4", folder)),
        }
        for name, (views, job) in jobs.items():
            wall_s, cpu_s = time.perf_counter(), time.process_time()
            job()
            wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
            print(f"{name}: {1000 * wall_s / views:.0f} ms a view, {1000 * cpu_s / views:.0f} ms of CPU time")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
