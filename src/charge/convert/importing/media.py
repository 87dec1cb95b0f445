"""Reading a source's images, videos and depth maps."""

import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from PIL import Image

from charge.data.images import read_picture
from charge.data.limits import check_image_size, damaged
from charge.data.modalities import MODALITIES
from charge.errors import ChargeError

IMAGE_SUFFIXES = ".png", ".jpg", ".jpeg", ".webp"
VIDEO_SUFFIX = ".mp4"


class Header(NamedTuple):
    size: tuple[int, int]
    has_alpha: bool = False
    frames: int = 1
    fps: float = 0.0  # unless a video states it


def is_video(path: Path) -> bool:
    return path.suffix.lower() == VIDEO_SUFFIX


def in_natural_order(folder: Path) -> list[Path]:
    """A folder's entries, with 2 before 10, and without hidden ones such as macOS's `._*`."""

    def key(path: Path) -> list[str | int]:
        return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", path.stem))]

    return sorted(sorted(folder.glob("[!.]*")), key=key)


def find_image(path: Path) -> Path:
    """`path`, or else the one image that differs from it only by a suffix. Some formats give none."""
    if path.is_file():
        return path
    has_suffix = path.suffix.lower() in IMAGE_SUFFIXES
    stem = path.stem if has_suffix else path.name
    named = path if has_suffix else path.parent / f"{stem}.png"
    if named.exists():
        return named
    others = (path.parent / f"{stem}{case(suffix)}" for suffix in IMAGE_SUFFIXES for case in (str, str.upper))
    found = list({other.suffix.lower(): other for other in others if other.exists()}.values())
    if len(found) > 1:
        raise ChargeError(f"{found[0]} and {found[1].name} could both be {named.name}. Remove one of them.")
    return found[0] if found else named


def read_header(path: Path) -> Header:
    header = _video_header(path) if is_video(path) else _picture_header(path)
    check_image_size(path, *header.size)
    return header


def video_frames(path: Path, wanted: Collection[int]) -> Iterator[tuple[int, np.ndarray]]:
    last = max(wanted)
    with _video(path) as (container, stream):
        for index, frame in enumerate(container.decode(stream)):
            if frame.is_corrupt:
                raise damaged(path, f"frame {index} does not decode")
            if index in wanted:
                yield index, _upright(frame)
            if index == last:
                return
    raise damaged(path, f"it ends before frame {last}")


def read_depth(path: Path, unit: float) -> np.ndarray:
    """Depth in the poses' unit, and NaN where the source has none."""
    stored = MODALITIES["depth"].read(path) if path.suffix.lower() == ".npy" else read_picture(path)[0]
    if stored.ndim != 2 or stored.dtype == np.uint8:
        raise ChargeError(f"{path} is not a depth map. Save it as a 16-bit grey PNG, or as floats in .npy.")
    return np.where(stored > 0, stored * unit, np.nan).astype(np.float32)


def _picture_header(path: Path) -> Header:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=["PNG", "JPEG", "WEBP"]) as picture,
        ):
            return Header(picture.size, picture.has_transparency_data)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        read_picture(path)  # which names the cause
        raise damaged(path, error) from None


def _video_header(path: Path) -> Header:
    with _video(path) as (container, stream):
        check_image_size(path, stream.width, stream.height)
        frames = stream.frames or sum(packet.size > 0 for packet in container.demux(stream))
        fps = round(float(stream.guessed_rate or 0), 3)
    ((_, first),) = video_frames(path, [0])  # Only a frame says which way is up.
    return Header((first.shape[1], first.shape[0]), frames=frames, fps=fps)


def _upright(frame: av.VideoFrame) -> np.ndarray:
    """As players show it, and as FFmpeg writes the frames that cameras are then calibrated on."""
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))


@contextmanager
def _video(path: Path) -> Iterator[tuple["av.container.InputContainer", "av.VideoStream"]]:
    try:
        # A file object and a fixed format, so that FFmpeg follows no playlist or URL.
        with path.open("rb") as file, av.open(file, "r", format="mp4") as container:
            if not container.streams.video:
                raise damaged(path, "it has no video track")
            yield container, container.streams.video[0]
    except av.FFmpegError as error:
        raise damaged(path, error.strerror) from None
