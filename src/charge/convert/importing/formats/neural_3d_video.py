"""Neural 3D Video: a video for each fixed camera, and LLFF's `poses_bounds.npy`."""

import math
import re
from pathlib import Path

import numpy as np

from charge.convert.importing.media import IMAGE_SUFFIXES, in_natural_order, is_video, read_header
from charge.convert.importing.source import Source, SourceView
from charge.data.limits import MAX_VIEWS, check_image_size
from charge.data.npy import read_npy
from charge.errors import ChargeError
from charge.geometry.camera import Camera, intrinsics, rigid_pose

LAYOUT = "poses_bounds.npy and cam00.mp4"
_POSES_NAME = "poses_bounds.npy"
_TEST_CAMERA = "cam00"
_USUAL_FRAMES, _USUAL_FPS = 300, 30.0


def detect(folder: Path) -> bool:
    return (folder / _POSES_NAME).exists() and bool(_recordings(folder))


def read(folder: Path, *, downscale: int | None = None, fps: float | None = None) -> Source:
    recordings, cameras = _recordings(folder), _cameras(folder / _POSES_NAME)
    # Faulty cameras were removed from the set, so only the order ties a row to its video.
    if len(cameras) != len(recordings):
        raise ChargeError(
            f"{folder / _POSES_NAME} has {len(cameras)} cameras, and beside it are {len(recordings)}: "
            f"{', '.join(recordings)}. Each row belongs to one video, in order: restore what is missing."
        )
    if _TEST_CAMERA not in recordings:
        raise ChargeError(f"{folder} has no {_TEST_CAMERA}, which is the test camera. Restore it.")
    views = [
        SourceView(image=image, camera=camera, camera_name=name, frame=frame, is_test=name == _TEST_CAMERA)
        for (name, path), camera in zip(recordings.items(), cameras, strict=True)
        for frame, image in _frames(path, MAX_VIEWS // len(cameras)).items()
    ]
    _require_equal_lengths(recordings, views)
    if downscale is None and all(map(is_video, recordings.values())):
        downscale = 2
    return Source(
        views=views,
        notes=[f"Neural 3D Video: {_TEST_CAMERA} is tested, and the other cameras train."],
        fps=fps or _frame_rate(recordings),
        downscale=downscale,
        lanczos=True,
        usual_frames=slice(_USUAL_FRAMES),
    )


def _recordings(folder: Path) -> dict[str, Path]:
    """Each camera's video or, without one, the folder of frames that other code has made of it."""
    found: dict[str, Path] = {}
    for path in in_natural_order(folder):
        name = path.stem.lower()
        if re.fullmatch("cam[0-9]+", name) and (is_video(path) or (path.is_dir() and name not in found)):
            found[name] = path
    return found


def _cameras(path: Path) -> list[Camera]:
    rows = read_npy(path).astype(float)
    if rows.shape[1:] != (17,) or not np.isfinite(rows).all():
        raise ChargeError(f"{path} has the shape {rows.shape}, and must be N×17 finite numbers. Restore it.")
    cameras = []
    for down, right, backward, centre, (height, width, focal) in rows[:, :15].reshape(-1, 3, 5).mT:
        check_image_size(path, round(width), round(height))
        pose = rigid_pose(np.column_stack([right, down, -backward]), centre)
        K = intrinsics(focal, focal, width / 2, height / 2)
        cameras.append(Camera(K, pose, round(width), round(height)))
    return cameras


def _frames(recording: Path, most: int) -> dict[int, Path]:
    if is_video(recording):
        if (count := read_header(recording).frames) > most:
            raise ChargeError(f"{recording} has {count:,} frames, over the limit of {most:,}. Shorten it.")
        return dict.fromkeys(range(count), recording)
    folder = recording / "images" if (recording / "images").is_dir() else recording
    frames: dict[int, Path] = {}
    for path in in_natural_order(folder):
        number = re.search("[0-9]+$", path.stem)
        if not number or path.suffix.lower() not in IMAGE_SUFFIXES:
            continue
        if (other := frames.setdefault(int(number[0]), path)) != path:
            raise ChargeError(f"{other} and {path.name} are the same frame. Remove one of them.")
    return frames


def _frame_rate(recordings: dict[str, Path]) -> float:
    rates = {path: rate for path in recordings.values() if is_video(path) and (rate := read_header(path).fps)}
    first = next(iter(rates.values()), _USUAL_FPS)
    for path, rate in rates.items():
        if not math.isclose(rate, first, rel_tol=0.01):
            raise ChargeError(
                f"{path} has {rate:g} frames a second, and the first video {first:g}. "
                "Convert them to one rate or, if their frames do show the same instants, give it with --fps."
            )
    return first


def _require_equal_lengths(recordings: dict[str, Path], views: list[SourceView]) -> None:
    """Within the usual frames. A camera that stopped early would silently change the benchmark."""
    usual = sorted({view.frame for view in views})[:_USUAL_FRAMES]
    present = {(view.camera_name, view.frame) for view in views}
    for name, path in recordings.items():
        if lacking := [frame for frame in usual if (name, frame) not in present]:
            raise ChargeError(f"{path} lacks frame {lacking[0]}, which other cameras have. Restore it.")
