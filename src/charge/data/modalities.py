"""Each per-view file: its name, its form on disk, and its array in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from charge.data.exr import encode_exr, exr_is_whole, read_exr
from charge.data.files import write_atomically
from charge.data.images import read_ids, read_mask, read_picture, read_rgb
from charge.data.npy import encode_npy, npy_is_whole, read_npy
from charge.data.png import encode_png, png_is_whole
from charge.errors import ChargeError
from charge.runtime.parallel import map_threaded

SKY_DEPTH_M = 1e9  # Blender marks the sky with 1e10
FLOW_STEP_PX = 2.0**-9
UV_STEP = 2.0**-16
_FAST_FLOW_PX = 256  # up to here, 16 significant bits keep flow within 0.003 px


@dataclass(frozen=True)
class Modality:
    suffix: str  # follows `frame_0416`
    dtype: type  # in memory
    channels: tuple[int, ...]  # the shape after (H, W)
    encode: Callable[[np.ndarray], bytes]
    read: Callable[[Path], np.ndarray]
    in_release: bool = True  # whether the release is known to store it in this form


def _read_depth(path: Path) -> np.ndarray:
    stored = read_npy(path)
    if stored.ndim == 3 and 1 in (stored.shape[0], stored.shape[2]):
        stored = stored[..., 0] if stored.shape[2] == 1 else stored[0]
    if stored.dtype.kind != "f" or stored.ndim != 2:
        raise ChargeError(
            f"{path} holds {stored.dtype} values of shape {stored.shape}. "
            "Save depth as (H, W) floats, in metres."
        )
    with np.errstate(over="ignore"):
        depth_z = np.ascontiguousarray(stored, np.float32)
    depth_z[depth_z >= SKY_DEPTH_M] = np.inf
    return depth_z


def _rounded(vectors: np.ndarray, step: float) -> np.ndarray:
    # A power-of-two step zeroes the low mantissa bits, which are noise and would not compress.
    return np.rint(vectors / np.float32(step)) * np.float32(step) + np.float32(0)


def _encode_normals(normals: np.ndarray) -> bytes:
    return encode_exr(normals.astype(np.float16), lossless=True)


def _encode_flow(flow_px: np.ndarray) -> bytes:
    return encode_exr(_rounded(flow_px, FLOW_STEP_PX), lossless=bool((np.abs(flow_px) > _FAST_FLOW_PX).any()))


def _encode_uv(uv: np.ndarray) -> bytes:
    return encode_exr(_rounded(uv, UV_STEP), lossless=False)


def _encode_mask(mask: np.ndarray) -> bytes:
    return encode_png(mask * np.uint8(255))


def _vectors(suffix: str, channels: int, encode: Callable[[np.ndarray], bytes]) -> Modality:
    read = partial(read_exr, channels=channels)
    return Modality(suffix, np.float32, (channels,), encode, read, in_release=False)


# What a render writes for every view.
MODALITIES: dict[str, Modality] = {
    "rgb": Modality(".png", np.uint8, (3,), encode_png, read_rgb),
    "depth": Modality("_depth.npy", np.float32, (), encode_npy, _read_depth),
    "normals": _vectors("_normals.exr", 3, _encode_normals),
    "flow_forward": _vectors("_flow_forward.exr", 2, _encode_flow),
    "flow_backward": _vectors("_flow_backward.exr", 2, _encode_flow),
    "uv": _vectors("_uv.exr", 2, _encode_uv),
    "segmentation": Modality("_segmentation.png", np.uint16, (), encode_png, read_ids),
    "dynamic_mask": Modality("_dyn_mask.png", np.bool_, (), _encode_mask, read_mask),
}
# With those that only an imported data set has.
ALL_MODALITIES = MODALITIES | {
    "covisibility": Modality("_covisible.png", np.bool_, (), _encode_mask, read_mask),
}

_WHOLE_CHECKS = {".png": png_is_whole, ".npy": npy_is_whole, ".exr": exr_is_whole}
_READERS: dict[str, Callable[[Path], object]] = {".npy": read_npy, ".exr": partial(read_exr, channels=3)}


def modality_path(rgb_path: Path, name: str) -> Path:
    if name not in ALL_MODALITIES:
        raise ChargeError(f"There is no modality {name!r}. Choose from: {', '.join(ALL_MODALITIES)}.")
    return rgb_path if name == "rgb" else rgb_path.with_name(rgb_path.stem + ALL_MODALITIES[name].suffix)


def write_modality(rgb_path: Path, name: str, array: np.ndarray) -> None:
    modality = ALL_MODALITIES[name]
    if array.ndim < 2 or array.shape[2:] != modality.channels:
        raise ValueError(f"{name} cannot have the shape {array.shape}")
    array = array.astype(modality.dtype, casting="same_kind", copy=False)
    write_atomically(modality_path(rgb_path, name), modality.encode(array))


def write_numbered(folder: Path, images: Sequence[np.ndarray]) -> list[Path]:
    """RGB images as files whose names sort in their order, for code that reads only files."""
    paths = [folder / f"{index:05d}.png" for index in range(len(images))]
    list(map_threaded(lambda job: write_modality(job[0], "rgb", job[1]), zip(paths, images, strict=True)))
    return paths


def is_whole(path: Path) -> bool:
    """Whether the file exists and is not cut short, judged without decoding it."""
    check = _WHOLE_CHECKS.get(path.suffix.lower())
    try:
        with path.open("rb") as file:
            return check(file) if check else bool(file.read(1))
    except (FileNotFoundError, NotADirectoryError):
        return False


def require_whole(path: Path) -> None:
    """Name a missing or cut-off file before hours of work, not after."""
    if not is_whole(path):
        # The readers name the cause. They also accept a sound file that only has bytes after its end.
        _READERS.get(path.suffix.lower(), read_picture)(path)


def downscale(name: str, array: np.ndarray, factor: int) -> np.ndarray:
    """Reduce by whole blocks: the mean for RGB, with halves rounded up, and the middle pixel for the rest."""
    if factor == 1:
        return array
    height, width = array.shape[0] // factor, array.shape[1] // factor
    array = array[: height * factor, : width * factor]
    if name == "rgb":
        # Rows first: that sum runs over contiguous memory and leaves little for the second.
        rows = array.reshape(height, factor, width, factor, 3).sum(axis=1, dtype=np.uint64)
        sums = sum((rows[:, :, i] for i in range(1, factor)), start=rows[:, :, 0])
        return ((sums + factor**2 // 2) // factor**2).astype(np.uint8)
    middle = array[factor // 2 :: factor, factor // 2 :: factor]
    return middle / np.float32(factor) if name.startswith("flow") else middle.copy()
