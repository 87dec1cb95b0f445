"""A scene whose images are drawn from known Gaussians, and whose depth is a ramp: both can be predicted."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from scipy.special import sph_harm_y
from traced_scene import TARGET, camera_at

from charge.data.layout import TASKS, frame_name
from charge.data.modalities import write_modality
from charge.data.splats import Splats, write_splats
from charge.data.transforms import write_transforms
from charge.metrics.image import to_uint8
from charge.splat.gaussians import Gaussians
from charge.splat.rasteriser import rasterise

SIZE = 96, 41
SOURCES = [(-14, 8), (3, 22), (15, 9), (-2, 4)]
TARGETS = [(-6, 12), (8, 15)]


def random_splats(terms=1, count=150):
    rng = np.random.default_rng(3)
    harmonics = rng.normal(size=(count, terms, 3)) * np.r_[1, [0.15] * (terms - 1)][:, None]
    parts = [
        TARGET + rng.normal(size=(count, 3)) * [0.9, 0.5, 0.4],
        rng.normal(size=(count, 4)),
        np.exp(rng.uniform(-3.5, -1.2, (count, 3))),
        rng.uniform(0.3, 0.95, count),
        harmonics,
    ]
    return Splats(*(part.astype(np.float32) for part in parts))


def draw(splats, camera, background=0.0):
    """Colours come from SciPy's harmonics, and not from ours."""
    x, y, z = (splats.means - camera.position).T
    polar, azimuth = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    basis = []
    for degree in range(round(splats.harmonics.shape[1] ** 0.5)):
        for order in range(-degree, degree + 1):
            value = sph_harm_y(degree, abs(order), polar, azimuth) * (2**0.5 if order else 1)
            basis.append(value.imag if order < 0 else value.real)
    colours = (np.einsum("kn,nkc->nc", basis, splats.harmonics) + 0.5).clip(0)
    *shapes, colours = (
        torch.tensor(a, dtype=torch.float32) for a in [*list(vars(splats).values())[:4], colours]
    )
    image = rasterise(Gaussians(*shapes, channels=colours), camera, background=[background] * 3).image
    return image.clamp(0, 1).numpy()


def ramp(index, width, height):
    x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
    return (2 + 0.3 * index + 3 * x + y).astype(np.float32)


def write_splat_scene(root, splats, frames=(7,), sources=SOURCES, size=SIZE):
    """Its task is dense. The sources' names sort against their order."""
    for file, angles in ((TASKS["dense"].train, sources), (TASKS["dense"].test, TARGETS)):
        records = {}
        for index, where in enumerate(angles):
            name, camera = f"{file[11:-5]}_{9 - index}", camera_at(*where, size)
            rgb = to_uint8(draw(splats, camera))
            for frame in frames:
                image = f"{name}/{frame_name(frame)}"
                write_modality(root / "Dense" / image, "rgb", rgb)
                write_modality(root / "Dense" / image, "depth", ramp(index, *size))
                records.setdefault(name, []).append((frame, camera, image))
        write_transforms(root / "Dense" / file, records)
    return root


def similarity(seed):
    """As a 4x4 matrix."""
    rng, matrix = np.random.default_rng(seed), np.eye(4)
    matrix[:3, :3] = Rotation.random(rng=rng).as_matrix() * 10 ** rng.uniform(-2, 2)
    matrix[:3, 3] = rng.normal(size=3) * 5 * np.linalg.norm(matrix[0, :3])
    return matrix


def moved_poses(poses, matrix):
    moved = matrix @ poses
    moved[..., :3, :3] /= np.linalg.norm(matrix[0, :3])
    return moved


def moved_splats(splats, matrix):
    """For colours that do not depend on the direction."""
    scale = np.linalg.norm(matrix[0, :3])
    turns = Rotation.from_matrix(matrix[:3, :3] / scale) * Rotation.from_quat(
        splats.quaternions, scalar_first=True
    )
    means = splats.means @ matrix[:3, :3].T + matrix[:3, 3]
    return Splats(
        means, turns.as_quat(scalar_first=True), splats.scales * scale, splats.opacities, splats.harmonics
    )


def write_truth(folder, task, splats=None, seed=0, edit=None, frame=7):
    """The truth as a user would save it, with each pass in a world and an order of its own.

    `edit(arrays, with_targets)` changes a pass while it is in the task's order.
    """
    folder.mkdir(parents=True, exist_ok=True)
    stem = folder / frame_name(frame)[:-4]
    for second in (False, True)[: 1 + bool(splats)]:
        views = [view for view in [*task.train, *(task.test if second else [])] if view.frame == frame]
        matrix = similarity([seed, second])
        arrays = {
            "names": np.array([view.camera_name for view in views]),
            "world_from_camera": moved_poses(np.array([v.camera.world_from_camera for v in views]), matrix),
            "K": np.array([view.camera.K for view in views]),
            "depth": np.array([view.depth() for view in views]) * np.linalg.norm(matrix[0, :3]),
        }
        if edit:
            edit(arrays, second)
        order = np.random.default_rng(seed).permutation(len(arrays["names"]))
        np.savez(f"{stem}{'_with_targets' * second}.npz", **{key: a[order] for key, a in arrays.items()})
        if splats and not second:
            write_splats(stem.with_suffix(".ply"), moved_splats(splats, matrix))
    return folder
