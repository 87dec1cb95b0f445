"""Camera paths for videos."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from charge.geometry.camera import Camera, rigid_pose

_SWEEP_SHARE = 0.8  # of the cameras' span


def sweep(cameras: Sequence[Camera], count: int) -> list[Camera]:
    """A loop within the cameras' span, turned as they are where it passes, with the first one's lens."""
    poses = np.array([camera.world_from_camera for camera in cameras])
    middle, rotations = poses[:, :3, 3].mean(axis=0), Rotation.from_matrix(poses[:, :3, :3])
    offsets = poses[:, :3, 3] - middle
    axes = np.linalg.svd(offsets)[2][:2]
    places = offsets @ axes.T
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    loop = np.column_stack([np.cos(angles), np.sin(angles)]) * _SWEEP_SHARE * np.abs(places).max(axis=0)
    spacing = np.abs(places).max() / np.sqrt(len(cameras)) or 1.0
    path = []
    for place in loop:
        distances = np.square((places - place) / spacing).sum(axis=1)
        weights = np.exp((distances.min() - distances) / 2)
        weights /= weights.sum()
        path.append(_posed(cameras[0], rotations.mean(weights), middle + weights @ offsets))
    return path


def resample(keyframes: Sequence[tuple[Camera, float]], count: int) -> list[tuple[Camera, float]]:
    """`count` cameras and times, evenly spaced from the first keyframe to the last."""
    keyframes = [*keyframes, *keyframes] if len(keyframes) == 1 else keyframes
    cameras, times_s = zip(*keyframes, strict=True)
    poses = np.array([camera.world_from_camera for camera in cameras])
    keys, places = np.arange(len(poses)), np.linspace(0, len(poses) - 1, count)
    rotations = Slerp(keys, Rotation.from_matrix(poses[:, :3, :3]))(places)
    values = np.column_stack([times_s, poses[:, :3, 3], [camera.K.ravel() for camera in cameras]])
    between = np.column_stack([np.interp(places, keys, column) for column in values.T])
    return [
        (_posed(replace(cameras[0], K=row[4:].reshape(3, 3)), rotations[index], row[1:4]), float(row[0]))
        for index, row in enumerate(between)
    ]


def resized(camera: Camera, width: int, height: int) -> Camera:
    """The same horizontal field of view, and the same shape of pixel, about the image's middle."""
    zoom = width / camera.width
    K = camera.K * np.array([[zoom], [zoom], [1]])
    K[1, 2] += (height - zoom * camera.height) / 2
    return replace(camera, K=K, width=width, height=height)


def _posed(camera: Camera, rotation: Rotation, position: np.ndarray) -> Camera:
    return replace(camera, world_from_camera=rigid_pose(rotation.as_matrix(), position))
