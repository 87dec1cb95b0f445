"""Transforms files, in the release's schema: camera name -> one record per frame."""

import hashlib
import math
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal

import msgspec
import numpy as np

from charge.data.files import read_json, write_atomically
from charge.data.limits import MAX_SIDE_PX, check_image_size, check_view_count
from charge.errors import ChargeError
from charge.geometry.camera import Camera, swap_blender_and_opencv_axes

MAX_FRAME_ID = (1 << 31) - 1
_RIGID_TOLERANCE = 1e-3  # poses that passed through float32 or were printed short are still accepted

_Row3 = tuple[float, float, float]
_Row4 = tuple[float, float, float, float]
_Time = Annotated[float, msgspec.Meta(ge=-1e300, le=1e300)]  # finite
_Side = Annotated[int, msgspec.Meta(ge=1, le=MAX_SIDE_PX)]


class _Record(msgspec.Struct, kw_only=True, gc=False):
    type: Literal["PERSP"] = "PERSP"
    pixel_aspect_ratio: float = 1.0  # never read: K says the same
    resolution_x: _Side
    resolution_y: _Side
    K: tuple[_Row3, _Row3, _Row3]
    transformation_matrix: tuple[_Row4, _Row4, _Row4, _Row4]
    frame_id: Annotated[int, msgspec.Meta(ge=0, le=MAX_FRAME_ID)]
    image_path: str
    time: _Time | msgspec.UnsetType = msgspec.UNSET  # for imported sets whose frames are unevenly spaced


@dataclass(frozen=True, eq=False)
class Transforms:
    """One file's views as columns, in the file's order of cameras and then by frame."""

    camera_names: np.ndarray  # (N,) str objects
    frames: np.ndarray  # (N,)
    times_s: np.ndarray  # (N,), NaN where the frame rate gives it
    K: np.ndarray  # (N, 3, 3)
    world_from_camera: np.ndarray  # (N, 4, 4), OpenCV axes
    sizes: np.ndarray  # (N, 2), width then height
    image_paths: np.ndarray  # (N,) str objects, normalised and relative to the scene

    def __len__(self) -> int:
        return len(self.frames)

    def select(self, rows: slice | np.ndarray) -> "Transforms":
        return Transforms(*(getattr(self, field.name)[rows] for field in fields(self)))

    def camera(self, row: int) -> Camera:
        # Copies, so that a caller who edits a camera changes no other view.
        return Camera(self.K[row].copy(), self.world_from_camera[row].copy(), *self.sizes[row].tolist())

    def digest(self, salt: bytes = b"") -> str:
        """Names the set of views, whatever their order, the scene's location or the file's formatting."""
        ordered = self.select(np.lexsort((self.frames, self.camera_names.astype(str))))
        digest = hashlib.sha256("\0".join(ordered.camera_names).encode() + salt)
        stated_s = ordered.times_s[~np.isnan(ordered.times_s)]
        for column in (ordered.frames, ordered.sizes, ordered.K, ordered.world_from_camera, stated_s):
            digest.update((np.round(column, 6) + 0.0).astype("<f8").tobytes())
        return digest.hexdigest()[:16]


def write_transforms(
    path: Path,
    cameras: Mapping[str, Sequence[tuple[int, Camera, str]]],
    times_s: Mapping[int, float] | None = None,
) -> None:
    """Write camera name -> (frame_id, camera, image path relative to the file's folder).

    `times_s` gives each frame's time, where that is not frame_id / fps.
    """
    records = {name: [_record(*view, times_s or {}) for view in views] for name, views in cameras.items()}
    write_atomically(path, msgspec.json.encode(records) + b"\n")


def read_transforms(path: Path, setup: str) -> Transforms:
    """Read and check the file at `path`, which lies in the scene's folder `setup`."""
    check_view_count(path)
    cameras = read_json(path, dict[str, msgspec.Raw])
    views = [(name, record) for name, raw in cameras.items() for record in _read_camera(path, name, raw)]
    if not views:
        raise ChargeError(f"{path} lists no view. Restore it.")
    transforms = _columns(views, [_path_in_scene(path, setup, record.image_path) for _, record in views])
    _check_views(path, transforms)
    return transforms


def no_transforms() -> Transforms:
    return _columns([], [])


def camera_rules(K: np.ndarray, poses: np.ndarray) -> Iterator[tuple[np.ndarray, str]]:
    """For each rule, which of (N, 3, 3) intrinsics and (N, 4, 4) poses keep it, and the others' fault."""

    def near(values: np.ndarray, expected: np.ndarray | list[int]) -> np.ndarray:
        return (np.abs(values - expected) <= _RIGID_TOLERANCE).reshape(len(K), -1).all(axis=1)

    yield np.isfinite(K).all(axis=(1, 2)) & np.isfinite(poses).all(axis=(1, 2)), "a value is not finite"
    rotations = poses[:, :3, :3]
    with np.errstate(all="ignore"):
        rigid = near(rotations @ rotations.mT, np.eye(3)) & (np.linalg.det(rotations) > 0)
    yield (
        rigid & near(poses[:, 3], [0, 0, 0, 1]),
        "the pose is singular, scaled, mirrored or transposed, and must be a rotation and a translation",
    )
    yield (
        (K[:, 0, 0] > 0) & (K[:, 1, 1] > 0) & (K[:, 1, 0] == 0) & near(K[:, 2], [0, 0, 1]),
        "K is singular or is not [[fx, 0, cx], [0, fy, cy], [0, 0, 1]] with positive focal lengths",
    )


def _record(frame_id: int, camera: Camera, image_path: str, times_s: Mapping[int, float]) -> _Record:
    return _Record(
        pixel_aspect_ratio=round(float(camera.K[0, 0] / camera.K[1, 1]), 9),
        resolution_x=int(camera.width),
        resolution_y=int(camera.height),
        K=camera.K.astype(float).tolist(),
        transformation_matrix=(swap_blender_and_opencv_axes(camera.world_from_camera) + 0.0).tolist(),
        frame_id=int(frame_id),
        image_path=image_path,
        time=times_s.get(frame_id, msgspec.UNSET),
    )


def _read_camera(path: Path, name: str, raw: msgspec.Raw) -> list[_Record]:
    # Renders are stored under the camera's name, so it must be one folder's name.
    if name in ("", ".", "..") or "\0" in name or PureWindowsPath(name).name != name:
        raise ChargeError(f"{path}: the camera name {name!r} cannot be a folder's name. Rename the camera.")
    try:
        # Not strict, since some writers give 2048.0 for 2048.
        records = msgspec.json.decode(raw, type=list[_Record], strict=False)
    except msgspec.ValidationError as error:
        raise ChargeError(
            f"{path}, camera {name!r}: {error}. The file must map each camera's name to a list of records, "
            "as the Charge release does."
        ) from None
    return sorted(records, key=lambda record: record.frame_id)


def _path_in_scene(path: Path, setup: str, image_path: str) -> str:
    """Judged by the text alone: in a hub cache, every file is a symbolic link that leaves the scene."""
    text = image_path.replace("\\", "/")
    joined = posixpath.normpath(f"{setup}/{text}")
    if text.startswith("/") or text[1:2] == ":" or "\0" in text or joined.partition("/")[0] in ("..", "."):
        raise ChargeError(
            f"{path}: the image_path {image_path!r} leaves the scene. "
            f"Make it relative to {setup}/, and keep the image inside the scene."
        )
    return joined


def _columns(views: Sequence[tuple[str, _Record]], image_paths: Sequence[str]) -> Transforms:
    records = [record for _, record in views]
    poses = np.array([record.transformation_matrix for record in records]).reshape(-1, 4, 4)
    return Transforms(
        camera_names=np.array([name for name, _ in views], object),
        frames=np.array([record.frame_id for record in records], np.int64),
        times_s=np.array([np.nan if r.time is msgspec.UNSET else r.time for r in records], float),
        K=np.array([record.K for record in records]).reshape(-1, 3, 3),
        world_from_camera=swap_blender_and_opencv_axes(poses),
        sizes=np.array([(r.resolution_x, r.resolution_y) for r in records], np.int64).reshape(-1, 2),
        image_paths=np.array(image_paths, object),
    )


def _check_views(path: Path, views: Transforms) -> None:
    def require(valid: np.ndarray, cause: str) -> None:
        if not valid.all():
            row = np.argmin(valid)
            where = f"camera {views.camera_names[row]!r}, frame {views.frames[row]}"
            raise ChargeError(f"{path}, {where}: {cause}. Correct that record.")

    for valid, cause in camera_rules(views.K, views.world_from_camera):
        require(valid, cause)
    same_camera = views.camera_names[1:] == views.camera_names[:-1]
    require(np.r_[True, ~same_camera | (np.diff(views.frames) > 0)], "the frame is listed twice")
    first_rows: dict[str, int] = {}
    require(
        np.array([first_rows.setdefault(image, row) == row for row, image in enumerate(views.image_paths)]),
        "its image_path is also another view's",
    )
    check_image_size(path, *max(views.sizes.tolist(), key=math.prod))
