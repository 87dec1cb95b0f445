"""A whole scene with every modality, ray-traced in closed form: a floor, a wall, a ball and a card."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from charge.data.layout import TASKS, frame_name
from charge.data.manifest import Manifest, SceneObject, write_manifest
from charge.data.modalities import write_modality
from charge.data.transforms import write_transforms
from charge.geometry.camera import Camera, look_at

FPS = 96
TARGET = np.array([0, 0, 0.6])
RADIUS_M = 4.0
ORBIT_DEG = 1.5  # of the moving camera, each frame
STEP_M = np.array([0.04, -0.04, -0.03])  # of all that moves, each frame
X, Y, Z = np.eye(3)


@dataclass
class Ball:
    centre: tuple
    radius: float
    dynamic: bool = False

    def hit(self, origin, rays):
        """From an origin relative to the centre: depth (NaN for a miss) and normals."""
        a, b = (rays * rays).sum(-1), rays @ origin
        depth = (-b - np.sqrt(b * b - a * (origin @ origin - self.radius**2))) / a
        return depth, (origin + depth[..., None] * rays) / self.radius


@dataclass
class Card:
    centre: tuple
    half_u: np.ndarray
    half_v: np.ndarray
    dynamic: bool = False
    slats: int = 0  # cuts it into this many, with gaps between

    def hit(self, origin, rays):
        normal = np.cross(self.half_u, self.half_v)
        normal /= np.linalg.norm(normal)
        depth = -(origin @ normal) / (rays @ normal)
        u, v = ((origin + depth[..., None] * rays) @ h / (h @ h) for h in (self.half_u, self.half_v))
        solid = (np.maximum(np.abs(u), np.abs(v)) < 1) & (np.cos(np.pi * self.slats * u) > 0)
        return np.where(solid, depth, np.nan), -np.sign(rays @ normal)[..., None] * normal


FLOOR = Card((0, 0, 0), 8 * X, 8 * Y)
ROOM = [
    FLOOR,
    Card((0, 2, 0.5), 2 * X + 1.5 * Y, 0.8 * Z),
    Ball((-0.8, 0, 0.6), 0.5, dynamic=True),
    Card((0.6, 0, 0.6), 0.5 * X - 0.3 * Y, 0.4 * Z, dynamic=True),
]


def camera_at(azimuth_deg, elevation_deg, size):
    azimuth, elevation = np.radians([azimuth_deg, elevation_deg])
    direction = np.cos(elevation) * (np.sin(azimuth) * X - np.cos(azimuth) * Y) + np.sin(elevation) * Z
    width, height = size
    K = np.array([[0.97 * width, 0, width / 2], [0, 0.97 * width, height / 2], [0, 0, 1]])
    return Camera(K, look_at(TARGET + RADIUS_M * direction, TARGET), width, height)


def rays_of(camera, offset=(0, 0)):
    rows, columns = np.mgrid[: camera.height, : camera.width] + 0.5
    pixels = np.stack([columns + offset[0], rows + offset[1], np.ones_like(rows)], axis=-1)
    return pixels @ np.linalg.inv(camera.K).T @ camera.world_from_camera[:3, :3].T


def trace(things, origin, rays, frame):
    """Depth in lengths of each ray, object ids, normals, and positions on the object."""
    depth, ids = np.full(rays.shape[:-1], np.inf), np.zeros(rays.shape[:-1], np.uint16)
    normals, local = np.zeros((2, *rays.shape))
    for id_, thing in enumerate(things, 1):
        start = origin - thing.centre - thing.dynamic * frame * STEP_M
        with np.errstate(invalid="ignore", divide="ignore"):
            own_depth, own_normals = thing.hit(start, rays)
        hit = (own_depth > 0) & (own_depth < depth)
        depth[hit], ids[hit], normals[hit] = own_depth[hit], id_, own_normals[hit]
        local[hit] = start + own_depth[hit, None] * rays[hit]
    return depth, ids, normals, local


def shoot(things, camera_by_frame, frame, bump, rng):
    camera = camera_by_frame(frame)
    rays = rays_of(camera)
    depth, ids, normals, local = trace(things, camera.position, rays, frame)
    sky = ids == 0
    mask = np.array([False, *(thing.dynamic for thing in things)])[ids]
    normals = normals + bump * rng.uniform(-1, 1, normals.shape)
    normals = normals / np.linalg.norm(normals + sky[..., None], axis=-1, keepdims=True) * ~sky[..., None]
    corners = [(x, y) for x in (-0.25, 0.25) for y in (-0.25, 0.25)]
    paint = [np.sin(9 * trace(things, camera.position, rays_of(camera, at), frame)[3]) for at in corners]
    arrays = {
        "rgb": np.clip(rng.normal(128 + 100 * np.mean(paint, axis=0), 30 * bump), 0, 255).astype(np.uint8),
        "depth": depth,
        "normals": normals,
        "uv": local[..., :2],
        "segmentation": ids,
        "dynamic_mask": mask,
    }
    points = camera.position + np.where(sky, 1e12, depth)[..., None] * rays
    for name, step in (("flow_forward", 1), ("flow_backward", -1)):
        other = camera_by_frame(frame + step)
        moved = points + step * mask[..., None] * STEP_M
        seen = (moved - other.position) @ other.world_from_camera[:3, :3] @ other.K.T
        arrays[name] = seen[..., :2] / seen[..., 2:] - camera.pixel_centres()
    return arrays


def write_traced_scene(
    root: Path, things=ROOM, size=(128, 54), frames=range(3), bump=0.0, cameras=None
) -> Path:
    """Has the tasks dense (A, B, C; tested on T) and mono-spline-fast (M; tested on T, stored once)."""
    angles = {"A": (-12, 14), "B": (0, 20), "C": (70, 26), "T": (6, 17), "M": (-5, 20)}
    rng = np.random.default_rng(0)
    records = {}
    for name in cameras or angles:

        def camera_by_frame(frame, name=name):
            azimuth, elevation = angles[name]
            return camera_at(azimuth + ORBIT_DEG * frame * (name == "M"), elevation, size)

        images = {
            frame: f"{'Mono' if name == 'M' else 'Dense'}/{name}/{frame_name(frame)}" for frame in frames
        }
        records[name] = [(frame, camera_by_frame(frame), f"../{image}") for frame, image in images.items()]
        for frame, image in images.items():
            for modality, array in shoot(things, camera_by_frame, frame, bump, rng).items():
                write_modality(root / image, modality, array)
    for task, train, test in (("dense", "ABC", "T"), ("mono-spline-fast", "M", "T")):
        files = TASKS[task]
        for file, names in ((files.train, train), (files.test, test)):
            if listed := {name: records[name] for name in names if name in records}:
                write_transforms(root / files.setup / file, listed)
    objects = {id_: SceneObject(f"thing {id_}", thing.dynamic) for id_, thing in enumerate(things, 1)}
    write_manifest(root, Manifest(charge_version="0", fps=FPS, shot_frames=100, objects=objects))
    return root
