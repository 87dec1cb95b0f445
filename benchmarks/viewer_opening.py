"""How long `charge view` takes to open a scene of the release's size, and its memory. Linux only.

    python benchmarks/viewer_opening.py [--frames 653] [--keep FOLDER]

The scene is synthetic: 8 tasks and 80 cameras at 2048x858, all of whose views are links to the same files.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from time import monotonic

import numpy as np

from charge.data.layout import RELEASE_TASKS, frame_name
from charge.data.modalities import modality_path, write_modality
from charge.data.transforms import write_transforms
from charge.geometry.camera import Camera, look_at

WIDTH, HEIGHT = 2048, 858
K = np.array([[1991, 0, WIDTH / 2], [0, 1991, HEIGHT / 2], [0, 0, 1]])
CAMERAS = {"dense": (25, 16), "sparse-3": (3, 10), "sparse-6": (6, 10), "sparse-9": (9, 10)}


def write_files(folder: Path, frames: int) -> None:
    rng, (y, x) = np.random.default_rng(0), np.indices((HEIGHT, WIDTH))
    mask = np.hypot(x - WIDTH / 2, y - HEIGHT / 2) < 300
    arrays = {
        "rgb": (np.dstack([x / 9, y / 4, 200 * mask]) + rng.integers(0, 12, (HEIGHT, WIDTH, 3))).astype(
            np.uint8
        ),
        "depth": np.where(mask, 4, 9 - 5 * y / HEIGHT),
        "segmentation": mask + np.uint16(1),
        "dynamic_mask": mask,
    }
    for modality, array in arrays.items():
        write_modality(folder / "all.png", modality, array)
        for frame in range(frames):
            link = modality_path(folder / frame_name(frame), modality)
            link.hardlink_to(modality_path(folder / "all.png", modality))


def write_scene(root: Path, frames: int) -> None:
    write_files(root / "files", frames)
    for number, (task, files) in enumerate(RELEASE_TASKS.items()):
        for side, file, count in zip(
            ("train", "test"), (files.train, files.test), CAMERAS.get(task, (1, 4)), strict=True
        ):
            cameras = {}
            for index in range(count):
                name = f"{files.setup if task in CAMERAS else task}_{side}_{index:02d}"
                speed = 0 if task in CAMERAS else 0.003 * number
                angles = (
                    0.17 * (index % 5 - 2)
                    + 0.6 * (files.setup == "Sparse")
                    + 0.3 * np.sin(speed * np.arange(frames))
                )
                heights = (
                    0.5 + 0.4 * (index // 5) + 0.2 * (side == "test") + np.sin(speed * np.arange(frames) / 4)
                )
                places = np.column_stack([4 * np.sin(angles), -4 * np.cos(angles), heights])
                cameras[name] = [
                    (
                        frame,
                        Camera(K, look_at(place, np.zeros(3)), WIDTH, HEIGHT),
                        f"{name}/{frame_name(frame)}",
                    )
                    for frame, place in enumerate(places)
                ]
                if not (link := root / files.setup / name).exists():
                    link.parent.mkdir(exist_ok=True)
                    link.symlink_to("../files")
            write_transforms(root / files.setup / file, cameras)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=653)
    parser.add_argument("--keep", type=Path, help="Keep the scene here, and use it again.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        root = options.keep or Path(temporary) / "scene"
        if not root.exists():
            write_scene(root, options.frames)
        started = monotonic()
        command = [sys.executable, "-m", "charge", "view", root, "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
            assert server.stdout.readline().startswith(b"http")
            seconds = monotonic() - started
            server.terminate()
    print(f"{seconds:.1f} s to serve, {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
