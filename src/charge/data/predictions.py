"""What a static model predicts from some images, and its files for one instant."""

import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from charge.data.files import write_atomically
from charge.data.layout import frame_name
from charge.data.npy import HEADER_ERRORS
from charge.data.splats import Splats
from charge.errors import ChargeError

MAX_NPZ_BYTES = 4 << 30  # unpacked. Dense's depth at full size is 176 MB
_FORMAT_VERSION = 1
_RIGID_TOLERANCE = 0.05  # a rotation that was computed in bfloat16 is off by about 0.01
_KEYS = "world_from_camera", "depth", "K"
# What models call the optional arrays. Passed over, depth would go unscored and the true K would stand in.
_OTHER_NAMES = {
    "depth": {"depth", "depths", "depth_map", "depth_maps", "depthmap", "depthmaps", "depth_z"},
    "K": {"k", "ks", "intrinsic", "intrinsics", "camera_intrs"},
}
# zipfile takes a damaged field for a feature that it lacks, or for a password: both are RuntimeError.
_ARCHIVE_ERRORS = zipfile.BadZipFile, RuntimeError, UnicodeDecodeError
_MEMBER_ERRORS = *_ARCHIVE_ERRORS, *HEADER_ERRORS, EOFError, OSError, MemoryError, zlib.error


@dataclass(frozen=True, eq=False)
class Prediction:
    """For N images, in their order. The world is any one, and the Gaussians share it with the cameras."""

    world_from_camera: np.ndarray  # (N, 4, 4), OpenCV axes; NaN where a camera was not recovered
    K: np.ndarray | None = None  # (N, 3, 3), in pixels of the whole image
    depth: np.ndarray | None = None  # (N, h, w) z at any resolution, spanning the whole image
    gaussians: Splats | None = None


@dataclass(frozen=True)
class InstantFiles:
    cameras: Path
    gaussians: Path
    with_targets: Path

    @classmethod
    def of(cls, folder: Path, frame: int) -> "InstantFiles":
        stem = Path(frame_name(frame)).stem
        return cls(folder / f"{stem}.npz", folder / f"{stem}.ply", folder / f"{stem}_with_targets.npz")


def write_prediction(path: Path, names: Sequence[str], prediction: Prediction) -> None:
    """All but the Gaussians."""
    arrays = {key: value for key in _KEYS if (value := getattr(prediction, key)) is not None}
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, format_version=_FORMAT_VERSION, names=np.array(names), **arrays)
    write_atomically(path, file.getvalue())


def is_whole_npz(path: Path) -> bool:
    """An archive's index is at its end."""
    return zipfile.is_zipfile(path)


def stored_keys(path: Path) -> set[str]:
    """The names of the file's arrays, none of which is read."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except FileNotFoundError:
        raise ChargeError(
            f"{path} is missing. Predict every instant, or ask for a part with --frames."
        ) from None
    except _ARCHIVE_ERRORS:
        raise ChargeError(f"{path} is cut short, or is no .npz file. Write it with numpy.savez.") from None
    if sum(member.file_size for member in members) > MAX_NPZ_BYTES:
        raise ChargeError(
            f"{path} unpacks to over the limit of {MAX_NPZ_BYTES >> 30} GiB. Save smaller depth."
        )
    return {member.filename.removesuffix(".npy") for member in members}


def read_prediction(path: Path, names: Sequence[str], with_depth: bool = True) -> Prediction:
    """The file's cameras, which must be exactly `names`, in that order."""
    keys = stored_keys(path)
    if missing := [key for key in ("names", "world_from_camera") if key not in keys]:
        raise ChargeError(f"{path} has no {missing[0]!r}, only {sorted(keys)}. Save it under that name.")
    for key, others in _OTHER_NAMES.items():
        if key not in keys and (found := [name for name in keys if name.lower() in others]):
            raise ChargeError(f"{path} has {min(found)!r} and no {key!r}. Save it under that name.")
    wanted = keys & {"format_version", "names", *_KEYS} - (set() if with_depth else {"depth"})
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays: dict[str, Any] = {key: np.asarray(file[key]) for key in wanted}
        version, stored = int(arrays.pop("format_version", 1)), arrays.pop("names")
    except _MEMBER_ERRORS as error:
        raise ChargeError(
            f"{path} cannot be read ({error}). Save plain arrays with numpy.savez, and names as a list."
        ) from None
    if version > _FORMAT_VERSION:
        raise ChargeError(f"{path} has format version {version}, which is newer. Upgrade charge-bench.")
    rows = _rows_of(path, stored, names)
    prediction = checked(Prediction(**arrays), len(names), path)
    return Prediction(**{key: value[rows] for key, value in vars(prediction).items() if value is not None})


def checked(prediction: Prediction, count: int, source: object) -> Prediction:
    """With exactly rigid poses, and one K for each camera. `source` names the prediction in messages."""
    poses = _floats(prediction.world_from_camera, "world_from_camera", source).astype(float)
    if poses.shape != (count, 4, 4):
        raise _wrong_shape(source, "world_from_camera", poses, f"({count}, 4, 4)")
    K, depth = (
        None if a is None else _floats(a, key, source)
        for key, a in (("K", prediction.K), ("depth", prediction.depth))
    )
    if K is not None:
        if K.shape not in ((3, 3), (count, 3, 3)):
            raise _wrong_shape(source, "K", K, f"({count}, 3, 3)")
        K = np.broadcast_to(K, (count, 3, 3)).astype(float)
    if depth is not None:
        depth = depth[..., 0] if depth.shape[3:] == (1,) else depth
        if depth.ndim != 3 or len(depth) != count or not depth.size:
            raise _wrong_shape(source, "depth", depth, f"({count}, h, w)")
        with np.errstate(over="ignore"):
            depth = depth.astype(np.float32, copy=False)
    return replace(prediction, world_from_camera=_rigid(poses, source), K=K, depth=depth)


def _floats(values: Any, key: str, source: object) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise ChargeError(f"{source}: {key} holds {array.dtype} values. Give numbers.")
    return array


def _wrong_shape(source: object, key: str, array: np.ndarray, wanted: str) -> ChargeError:
    return ChargeError(
        f"{source}: {key} has the shape {array.shape}. Give {wanted}, with a row for each camera."
    )


def _rigid(poses: np.ndarray, source: object) -> np.ndarray:
    """A pose may be scaled evenly, as it is after a product with a similarity's matrix."""
    recovered = np.isfinite(poses).all(axis=(1, 2))
    u, stretches, vt = np.linalg.svd(poses[recovered, :3, :3])
    even = stretches[:, 2] > (1 - _RIGID_TOLERANCE) * stretches[:, 0]
    affine = (np.abs(poses[recovered, 3] - [0, 0, 0, 1]) < 1e-3).all(axis=1)
    if not (valid := even & affine & (np.linalg.det(u @ vt) > 0)).all():
        raise ChargeError(
            f"{source}: world_from_camera[{np.flatnonzero(recovered)[~valid][0]}] is singular, sheared, "
            "mirrored or transposed. Give a rotation and a translation, or NaN for a camera that is unknown."
        )
    poses[recovered, :3, :3], poses[recovered, 3], poses[~recovered] = u @ vt, [0, 0, 0, 1], np.nan
    return poses


def _rows_of(path: Path, stored: np.ndarray, names: Sequence[str]) -> list[int]:
    if stored.ndim != 1 or stored.dtype.kind not in "US":
        raise ChargeError(f"{path}: names is {stored.dtype} of shape {stored.shape}. Give a list of str.")
    found = [name.decode(errors="replace") if isinstance(name, bytes) else name for name in stored.tolist()]
    if lacking := [name for name in names if name not in found]:
        raise ChargeError(
            f"{path} lacks the camera {lacking[0]!r} ({len(lacking)} of {len(names)} are missing). "
            "Check --task, and list a camera that was not recovered with a pose of NaN."
        )
    if surplus := Counter(found) - Counter(names):
        raise ChargeError(
            f"{path} lists {next(iter(surplus))!r} twice, or it is no camera that this pass may see. "
            "Check --task, and give the model only the task's own images."
        )
    return [found.index(name) for name in names]
