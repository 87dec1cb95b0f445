"""A small scene to train on: a patterned floor, wall and moving ball under a clouded sky."""

from dataclasses import replace

import numpy as np
from traced_scene import FLOOR, Ball, Card, X, Z, camera_at, rays_of, trace

from charge.data.layout import TASKS, frame_name
from charge.data.modalities import write_modality
from charge.data.transforms import write_transforms

THINGS = [FLOOR, Card((0, 1.5, 0.5), 1.2 * X, 0.5 * Z), Ball((-0.4, 0, 0.8), 0.45, dynamic=True)]
ROLLING = [*THINGS[:2], Ball((0, 0.1, 0.75), 0.5, dynamic=True)]
GRID = [(azimuth, elevation) for azimuth in (-12, 0, 12) for elevation in (7, 14)]
_WAVES = np.random.default_rng(1).normal(size=(3, 24)) * np.geomspace(1, 7, 24)


def paint(positions):
    waves = np.sin(positions @ _WAVES + np.arange(24))
    return 0.5 + 0.11 * waves.reshape(*waves.shape[:-1], 8, 3).sum(-2)


def shoot(camera, frame, things):
    samples = []
    for offset in [(x, y) for x in (-0.25, 0.25) for y in (-0.25, 0.25)] + [(0, 0)]:
        rays = rays_of(camera, offset)
        depth, ids, _, local = trace(things, camera.position, rays, frame)
        clouds = 3 * rays / np.linalg.norm(rays, axis=-1, keepdims=True)
        samples.append(paint(np.where(ids[..., None] > 0, local + ids[..., None], clouds)))
    rgb = (255 * np.mean(samples, axis=0).clip(0, 1)).round().astype(np.uint8)
    return {"rgb": rgb, "depth": depth, "dynamic_mask": ids == 3}


def write_painted_scene(root, frames=(0,), train=GRID, size=(64, 40), unit=1.0, origin=0.0, things=THINGS):
    """Its task is dense. `train` has an azimuth and elevation for each camera, or a function of the frame."""
    for file, angles in ((TASKS["dense"].train, train), (TASKS["dense"].test, [(-5, 10), (6, 11)])):
        records = {}
        for index, where in enumerate(angles):
            name = f"{file[11:-5]}_{index}"
            for frame in frames:
                camera = camera_at(*(where(frame) if callable(where) else where), size)
                camera.K[:2, 2] += 0.06 * size[0], -0.05 * size[1]  # every method must honour this
                image = f"{name}/{frame_name(frame)}"
                for modality, array in shoot(camera, frame, things).items():
                    write_modality(
                        root / "Dense" / image, modality, array * unit if modality == "depth" else array
                    )
                pose = camera.world_from_camera.copy()
                pose[:3, 3] = pose[:3, 3] * unit + origin
                records.setdefault(name, []).append((frame, replace(camera, world_from_camera=pose), image))
        write_transforms(root / "Dense" / file, records)
    return root
