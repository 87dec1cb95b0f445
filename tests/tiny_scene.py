"""A small Dense scene, written with Pillow and json alone, so that it is independent of Charge's writers."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 50, 39
FOCAL_PX = 50.0
WALL_M = 5.0
FRAMES = 404, 405, 406
# Each camera stands at this x and looks along +y, at a wall.
TRAIN = {"Dense_00_00": 0.0, "Dense_00_01": 1.0}
TEST = {"DenseTest_00_00": 0.2, "Side_00": 0.9}
FIRST = "DenseTest_00_00/frame_0404.png"
MASK = np.zeros((HEIGHT, WIDTH), bool)
MASK[2:36, 10:45] = True


def truth(camera: str, frame: int) -> np.ndarray:
    return np.random.default_rng([frame, *camera.encode()]).integers(40, 200, (HEIGHT, WIDTH, 3), np.uint8)


def render(camera: str, frame: int) -> np.ndarray:
    """Off by 10 levels in the mask, and by 5 outside it."""
    return truth(camera, frame) + np.where(MASK, 10, 5).astype(np.uint8)[..., None]


def write_scene(root: Path) -> Path:
    for side, cameras in (("train", TRAIN), ("test", TEST)):
        records = {
            name: [_write_view(root, name, x, frame) for frame in FRAMES] for name, x in cameras.items()
        }
        (root / "Dense" / f"transforms_{side}.json").write_text(json.dumps(records))
    return root


def write_renders(root: Path) -> Path:
    for camera in TEST:
        (root / camera).mkdir(parents=True)
        for frame in FRAMES:
            Image.fromarray(render(camera, frame)).save(root / camera / f"frame_{frame:04d}.png")
    return root


def edit_transforms(root: Path, edit: Callable[[dict], object], side: str = "test") -> None:
    path = root / "Dense" / f"transforms_{side}.json"
    cameras = json.loads(path.read_text())
    edit(cameras)
    path.write_text(json.dumps(cameras))


def _write_view(root: Path, camera: str, x: float, frame: int) -> dict:
    stem = root / "Dense" / camera / f"frame_{frame:04d}"
    stem.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(truth(camera, frame)).save(f"{stem}.png")
    Image.fromarray(MASK * np.uint8(255)).save(f"{stem}_dyn_mask.png")
    np.save(f"{stem}_depth.npy", np.full((HEIGHT, WIDTH), WALL_M, np.float32))
    return {
        "type": "PERSP",
        "fov": 0.9,
        "resolution_x": WIDTH,
        "resolution_y": HEIGHT,
        "K": [[FOCAL_PX, 0, WIDTH / 2], [0, FOCAL_PX, HEIGHT / 2], [0, 0, 1]],
        "transformation_matrix": [[1, 0, 0, x], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]],
        "frame_id": frame,
        "image_path": f"{camera}/{stem.name}.png",
    }
