"""A short video of one test camera, with the truth and every method side by side."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import cv2
import numpy as np
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from charge.data.scene import Task
from charge.data.video import write_mp4
from charge.report.site.folder import Folder
from charge.report.site.images import write_image
from charge.report.site.runs import Run
from charge.report.site.selection import Detail
from charge.report.site.sources import Sources, read_render

_TILE_PX, _CAPTION_PX, _GAP_PX = 512, 28, 4
_BACKGROUND = 16, 18, 24
_FPS, _LONGEST_STRIDE = 12, 8  # at that stride, the release's 96 fps plays at its true speed
_FONT_PATH = findfont("DejaVu Sans")


@dataclass(frozen=True)
class Video:
    file: str
    poster: str
    caption: str


def write_video(
    folder: Folder, stem: str, sources: Sources, task: Task | None, runs: list[Run], row: int, detail: Detail
) -> Video | None:
    """Around the view in `row`. None if its camera has no other frame."""
    camera, factor = runs[0].cameras[row], runs[0].result.protocol.downscale
    middle = int(runs[0].frames[row])
    frames = _frames_around(runs[0].frames[runs[0].cameras == camera].tolist(), middle, detail.video_frames)
    if len(frames) < 2:
        return None

    def images(frame: int) -> list[np.ndarray | None]:
        truth = [sources.truth(task, camera, frame, factor)] if task else []
        return truth + [read_render(run, task, camera, frame) for run in runs]

    width, height = runs[0].result.protocol.image_sizes[0]
    size = tuple(max(round(side * _TILE_PX / max(width, height)), 1) for side in (width, height))
    sheet, corners = _blank_sheet(["Truth"] * bool(task) + [run.label for run in runs], size)

    def sheets() -> Iterator[np.ndarray]:
        for frame in frames:
            pixels = sheet.copy()
            for (x, y), image in zip(corners, images(frame), strict=True):
                if image is not None:
                    pixels[y : y + size[1], x : x + size[0]] = _resized(image, size)
            yield pixels

    first, name = next(rest := sheets()), f"{stem}.mp4"
    write_mp4(folder.claim(name), chain([first], rest), (sheet.shape[1], sheet.shape[0]), _FPS, quick=True)
    caption = f"{camera}: {len(frames)} frames from {frames[0]} to {frames[-1]}"
    return Video(name, write_image(folder, stem, first), caption)


def _frames_around(frames: list[int], middle: int, count: int) -> list[int]:
    spaced = frames[:: min(max(len(frames) // max(count, 1), 1), _LONGEST_STRIDE)]
    start = int(np.searchsorted(spaced, middle)) - count // 2
    return spaced[max(min(start, len(spaced) - count), 0) :][:count]


def _blank_sheet(labels: Sequence[str], size: Sequence[int]) -> tuple[np.ndarray, list[tuple[int, int]]]:
    across = math.ceil(math.sqrt(len(labels)))
    step_x, step_y = size[0] + _GAP_PX, size[1] + _CAPTION_PX
    sheet = Image.new("RGB", (across * step_x - _GAP_PX, -(-len(labels) // across) * step_y), _BACKGROUND)
    font, corners = ImageFont.truetype(_FONT_PATH, 16), []
    for place, label in enumerate(labels):
        x, y = place % across * step_x, place // across * step_y
        caption = Image.new("RGB", (size[0], _CAPTION_PX), _BACKGROUND)
        ImageDraw.Draw(caption).text((8, 5), " ".join(label.split()), font=font, fill=(235, 237, 242))
        sheet.paste(caption, (x, y))
        corners.append((x, y + _CAPTION_PX))
    return np.asarray(sheet), corners


def _resized(image: np.ndarray, size: Sequence[int]) -> np.ndarray:
    enlarging = image.shape[1] < size[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_NEAREST if enlarging else cv2.INTER_AREA)
