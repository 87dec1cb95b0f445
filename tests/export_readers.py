"""Readers that follow the rules of the code which each export is for, and share nothing with the writers.

Each gives the training and the test views, the latter in the order and under the names of its renders.
"""

import json
import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pycolmap


@dataclass
class Seen:
    image: Path
    K: np.ndarray
    world_from_camera: np.ndarray
    time: float | None  # in any unit
    render: str = ""  # where the render goes, below the folder that the code writes to


def load(path):
    return json.loads(path.read_text())


def numbered(views, folder="test/ours_7/renders"):
    for number, view in enumerate(views):
        view.render = f"{folder}/{number:05d}.png"
    return views


def pinhole(fx, fy, cx, cy):
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def nerfies_view(camera_path, image, time, reduction=1):
    camera, pose = load(camera_path), np.eye(4)
    pose[:3, :3], pose[:3, 3] = np.transpose(camera["orientation"]), camera["position"]
    lens = np.array([camera["focal_length"]] * 2 + camera["principal_point"]) / reduction
    return Seen(image, pinhole(*lens), pose, time)


def nerfies(root, folder, reduction, time_key):
    root = root / folder
    ids, metadata = load(root / "dataset.json"), load(root / "metadata.json")
    assert [id_ for id_ in ids["ids"] if id_ in ids["val_ids"]] == ids["val_ids"]  # readers use either order
    assert (load(root / "scene.json")["center"], load(root / "scene.json")["scale"]) == ([0, 0, 0], 1)
    train, test = (
        [
            nerfies_view(
                root / f"camera/{i}.json",
                root / f"rgb/{reduction}x/{i}.png",
                metadata[i][time_key],
                reduction,
            )
            for i in ids[side]
        ]
        for side in ("train_ids", "val_ids")
    )
    return train, numbered(test)


def colmap_images(folder):
    """By name: K, the pose, and the id of the lens."""
    model = pycolmap.Reconstruction(folder / "sparse/0")
    return {
        image.name: (
            image.camera.calibration_matrix(),
            np.vstack([image.cam_from_world().inverse().matrix(), [0, 0, 0, 1]]),
            image.camera_id,
        )
        for image in model.images.values()
    }


def stg(root):
    train, test = [], []
    for line in (root / "commands.txt").read_text().splitlines():
        if not (match := re.search(r'"duration": (\d+).*config_(\d+)\.json', line)):
            continue
        duration, start = map(int, match.groups())
        images, own = colmap_images(root / f"colmap_{start}"), []
        assert not any("cam10" in name for name in images)
        for name in sorted(images):
            side = own if min(images).removesuffix(".png") in name else train
            for t in range(start, start + duration):
                assert (root / f"colmap_{t}/sparse/0/points3D.bin").exists()
                side.append(Seen(root / f"colmap_{t}/images/{name}", *images[name][:2], t))
        test += numbered(own, f"colmap_{start}/test/ours_7/renders")
    return train, test


def ex4dgs(root):
    images = {int(name[3:5]): image for name, image in colmap_images(root / "colmap_0").items()}
    train, test, test_lenses = [], [], set()
    for path in root.glob("*.png"):
        *_, time, camera = map(int, re.findall(r"\d+", path.name))
        is_test = "_10.png" in path.name
        (test if is_test else train).append(
            Seen(path, *images[camera][:2], time, f"test/itrs_7/renders/{path.name}")
        )
        test_lenses |= {images[camera][2]} if is_test else set()
    assert len(test_lenses) == 1
    return train, test


def mosca(root):
    def side(prefix):
        names = sorted(path.stem for path in (root / f"{prefix}cameras").iterdir())
        ids = sorted({int(name.partition("_")[0]) for name in names})
        for name in (name for id_ in ids for name in names if name.startswith(str(id_))):
            image = root / f"{prefix}images/{name}.png"
            view = nerfies_view(root / f"{prefix}cameras/{name}.json", image, int(name.partition("_")[2]))
            view.render = f"logs/run/test/{name}.png"
            yield view

    return list(side("")), list(side("test_"))


def colmap(root):
    images = colmap_images(root)
    test = (root / "sparse/0/test.txt").read_text().splitlines()
    assert (root / "test_list.txt").read_text().splitlines() == test
    assert set((root / "train_list.txt").read_text().splitlines()) == images.keys() - set(test)
    views = {name: Seen(root / "images" / name, *images[name][:2], None) for name in sorted(images)}
    return [views[n] for n in views if n not in test], numbered([views[n] for n in views if n in test])


def nerfstudio(root):
    transforms = load(root / "transforms.json")
    views = {
        frame["file_path"]: Seen(
            root / frame["file_path"],
            pinhole(*(frame[key] for key in ("fl_x", "fl_y", "cx", "cy"))),
            np.array(frame["transform_matrix"]) @ np.diag([1, -1, -1, 1]),
            frame["time"],
        )
        for frame in transforms["frames"]
    }
    train, test = ([views[name] for name in transforms[f"{side}_filenames"]] for side in ("train", "test"))
    common = os.path.commonpath([view.image for view in test])
    for view in test:
        view.render = str(("test/rgb" / view.image.relative_to(common)).with_suffix(".png"))
    return train, test


READERS = {
    "4dgs": partial(nerfies, folder="", reduction=2, time_key="warp_id"),
    "stg": stg,
    "ex4dgs": ex4dgs,
    "d-3dgs": partial(nerfies, folder="NeRF/scene", reduction=1, time_key="time_id"),
    "sc-gs": partial(nerfies, folder="NeRF/scene", reduction=1, time_key="time_id"),
    "mosca": mosca,
    "colmap": colmap,
    "nerfstudio": nerfstudio,
}
