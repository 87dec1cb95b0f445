"""A setup's cameras over the scene's point cloud, as in the paper's Figure 2."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from charge.data.scene import Task
from charge.data.view import Views
from charge.geometry.camera import Camera, look_at
from charge.report.pictures import TEST_COLOUR, TRAIN_COLOUR
from charge.report.point_cloud import PointCloud

_BACKGROUND = 16, 18, 24
_WIDTH_PX, _HEIGHT_PX, _POINT_PX = 960, 640, 4
_FADE_PX = 70
_PATH_POINTS = 48
_SUBPIXEL_BITS = 4

Track = list[Camera]  # one camera through time


def draw_rigs(cloud: PointCloud, setups: dict[str, list[Task]], up: Sequence[float]) -> dict[str, np.ndarray]:
    """One picture for each setup, all from the same place."""
    tracks = {
        setup: [(TEST_COLOUR, track) for task in tasks for track in _tracks_of(task.test)]
        + [(TRAIN_COLOUR, track) for task in tasks for track in _tracks_of(task.train)]
        for setup, tasks in setups.items()
    }
    cameras = [camera for own in tracks.values() for _, track in own for camera in track[::4]]
    positions = np.array([camera.position for camera in cameras])
    centre = _subject(cloud, cameras)
    reach = float(np.linalg.norm(positions - centre, axis=1).mean()) or 1.0
    eye = _eye(positions, centre, reach, np.array(up, float))
    backdrop = _draw_points(cloud, eye, centre, reach)
    pictures = {setup: backdrop.copy() for setup in tracks}
    for setup, own in tracks.items():
        for colour, track in own:
            # Test cameras that follow a moving one would hide it, and are only thin paths.
            follows = len(track) > 1 and colour == TEST_COLOUR
            path = np.array([camera.position for camera in track])
            for line in [path] if follows else [path, _frustum(track[0], 0.04 * reach)]:
                _draw_line(pictures[setup], eye.project(line)[0], colour, 1 if follows else 2)
    return pictures


def _tracks_of(views: Views) -> Iterator[Track]:
    for own in views.by_camera().values():
        moves = np.ptp(own.world_from_camera, axis=0).any()
        rows = np.unique(np.linspace(0, len(own) - 1, _PATH_POINTS if moves else 1).round().astype(int))
        yield [own[row].camera for row in rows.tolist()]


def _subject(cloud: PointCloud, cameras: Sequence[Camera]) -> np.ndarray:
    if len(cloud):
        return np.median(cloud.positions[cloud.dynamic] if cloud.dynamic.any() else cloud.positions, axis=0)
    positions = np.array([camera.position for camera in cameras])
    ahead = np.mean([camera.world_from_camera[:3, 2] for camera in cameras], axis=0)
    return positions.mean(0) + ahead * (np.ptp(positions, axis=0).max() or 1)


def _eye(positions: np.ndarray, centre: np.ndarray, reach: float, up: np.ndarray) -> Camera:
    """Behind, above and to one side of the cameras, with them and the subject just in view."""
    world_from_level = _upright(up / np.linalg.norm(up))
    back = (positions.mean(0) - centre) @ world_from_level
    azimuth, elevation = np.arctan2(back[1], back[0]) - np.radians(38), np.radians(30)
    direction = np.r_[np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(elevation)]
    middle = (positions.mean(0) + centre) / 2
    distance = 2.2 * max(reach, np.linalg.norm(positions - middle, axis=1).max())
    pose = look_at(distance * direction, np.zeros(3))
    pose[:3] = world_from_level @ pose[:3]
    pose[:3, 3] += middle
    subject = centre + 0.3 * reach * np.r_[np.eye(3), -np.eye(3)]
    seen = Camera(np.eye(3), pose, 1, 1).project(np.r_[positions, subject])[0]
    low, high, size = np.nanmin(seen, axis=0), np.nanmax(seen, axis=0), np.array([_WIDTH_PX, _HEIGHT_PX])
    focal_px = 0.84 * (size / (high - low)).min()
    x, y = size / 2 - focal_px * (low + high) / 2
    return Camera(np.array([[focal_px, 0, x], [0, focal_px, y], [0, 0, 1]]), pose, _WIDTH_PX, _HEIGHT_PX)


def _upright(up: np.ndarray) -> np.ndarray:
    """A rotation whose third column is `up`."""
    side = np.cross(np.eye(3)[np.abs(up).argmin()], up)
    side /= np.linalg.norm(side)
    return np.column_stack([side, np.cross(up, side), up])


def _draw_points(cloud: PointCloud, eye: Camera, centre: np.ndarray, reach: float) -> np.ndarray:
    """Points fade with their distance from the subject and towards the border, so that cameras stand out."""
    picture = np.full((_HEIGHT_PX + _POINT_PX, _WIDTH_PX + _POINT_PX, 3), _BACKGROUND, np.uint8)
    pixels, depths_z = eye.project(cloud.positions)
    strength = np.clip(1.5 - 1.3 * np.linalg.norm(cloud.positions - centre, axis=1) / reach, 0, 1)[:, None]
    margin_px = np.minimum(pixels, np.array([_WIDTH_PX, _HEIGHT_PX]) - pixels).min(axis=1, keepdims=True)
    strength *= np.clip(margin_px / _FADE_PX, 0, 1)
    rows = np.flatnonzero(eye.contains(pixels) & (strength[:, 0] > 0))
    rows = rows[np.argsort(-depths_z[rows])]  # the nearest is written last
    colours = _BACKGROUND + strength[rows] * (cloud.colours[rows] - np.array(_BACKGROUND))
    x, y = pixels[rows].astype(int).T[:, :, None]
    down, across = np.indices((_POINT_PX, _POINT_PX)).reshape(2, -1)
    picture[y + down, x + across] = colours[:, None]
    half = _POINT_PX // 2
    return picture[half:-half, half:-half]


def _frustum(camera: Camera, depth_z: float) -> np.ndarray:
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * [camera.width, camera.height]
    points = np.r_[camera.lift(corners, np.full(4, depth_z))[:, :3] * depth_z, [camera.position]]
    return points[[4, 0, 1, 4, 2, 3, 4, 1, 2, 3, 0]]


def _draw_line(picture: np.ndarray, pixels: np.ndarray, colour: tuple[int, ...], width_px: int) -> None:
    fixed = (pixels[np.isfinite(pixels).all(axis=1)].clip(-1e5, 1e5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    if len(fixed) > 1:
        cv2.polylines(picture, [fixed], False, colour, width_px, cv2.LINE_AA, _SUBPIXEL_BITS)
