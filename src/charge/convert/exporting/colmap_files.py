"""COLMAP's binary model, which is all that the splatting code reads of a rig."""

import struct
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from charge.convert.exporting.cloud import Cloud
from charge.geometry.camera import Camera

_PINHOLE = 1
_POINT = np.dtype([("id", "<u8"), ("xyz", "<f8", 3), ("rgb", "u1", 3), ("error", "<f8"), ("track", "<u8")])


def cameras_bin(lenses: Sequence[Camera]) -> bytes:
    """Their ids count from 1."""
    records = [
        struct.pack("<IiQQ4d", id_, _PINHOLE, lens.width, lens.height, *lens.K.diagonal()[:2], *lens.K[:2, 2])
        for id_, lens in enumerate(lenses, 1)
    ]
    return _counted(len(records), b"".join(records))


def images_bin(images: Sequence[tuple[str, Camera, int]]) -> bytes:
    """Of each image's name, its pose, and its lens's id. Their own ids count from 1."""
    poses = np.array([camera.world_from_camera for _, camera, _ in images])
    rotations = Rotation.from_matrix(poses[:, :3, :3]).inv()
    # From the rotation as it is stored, so that the position survives a pose that was printed short.
    rows = np.column_stack([rotations.as_quat(scalar_first=True), rotations.apply(-poses[:, :3, 3])])
    records = [
        struct.pack("<I7dI", id_, *row, lens_id) + name.encode() + b"\0" + _counted(0, b"")
        for id_, ((name, _, lens_id), row) in enumerate(zip(images, rows.tolist(), strict=True), 1)
    ]
    return _counted(len(records), b"".join(records))


def points_bin(cloud: Cloud) -> bytes:
    records = np.zeros(len(cloud.positions), _POINT)
    records["id"] = np.arange(len(records)) + 1
    records["xyz"], records["rgb"] = cloud.positions, cloud.colours
    return _counted(len(records), records.tobytes())


def with_cx_honoured(camera: Camera) -> Camera:
    """STG and Ex4DGS drop cx if cy is exactly central, so such a cy moves by a millionth of a pixel."""
    K = camera.K.copy()
    if K[1, 2] == camera.height / 2 and K[0, 2] != camera.width / 2:
        K[1, 2] += 1e-6
    return replace(camera, K=K)


def _counted(count: int, records: bytes) -> bytes:
    return struct.pack("<Q", count) + records
