"""A short video of one test camera, with the truth and every method side by side."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import chain

import numpy as np

from charge.data.video import write_mp4
from charge.report.sheet import Sheet
from charge.report.site.folder import Folder
from charge.report.site.images import write_image
from charge.report.site.lineup import TRUTH, Lineup

_TILE_PX = 512
_FPS, _LONGEST_STRIDE = 12, 8  # at that stride, the release's 96 fps plays at its true speed


@dataclass(frozen=True)
class Video:
    file: str
    poster: str
    caption: str


def write_video(folder: Folder, stem: str, lineup: Lineup, row: int, most_frames: int) -> Video | None:
    """Around the view in `row`. None if its camera has no other frame."""
    camera, middle = lineup.view(row)
    frames = _frames_around(lineup.frames_of(camera), middle, most_frames)
    if len(frames) < 2:
        return None
    captions = [run.label for run in lineup.runs]
    if lineup.task:
        captions.insert(0, TRUTH)
    width, height = lineup.runs[0].result.protocol.image_sizes[0]
    scale = _TILE_PX / max(width, height)
    tile_size = max(round(scale * width), 1), max(round(scale * height), 1)
    sheet = Sheet(captions, tile_size, columns=math.ceil(math.sqrt(len(captions))))

    def picture(frame: int) -> np.ndarray:
        truth = [lineup.truth(camera, frame)] if lineup.task else []
        return sheet.filled(truth + [lineup.render(run, camera, frame) for run in lineup.runs])

    poster, name = picture(frames[0]), f"{stem}.mp4"
    write_mp4(folder.claim(name), chain([poster], map(picture, frames[1:])), sheet.size, _FPS, quick=True)
    caption = f"{camera}: {len(frames)} frames from {frames[0]} to {frames[-1]}"
    return Video(name, write_image(folder, stem, poster), caption)


def _frames_around(frames: list[int], middle: int, count: int) -> list[int]:
    stride = min(max(len(frames) // max(count, 1), 1), _LONGEST_STRIDE)
    spaced = frames[::stride]
    centred = bisect_left(spaced, middle) - count // 2
    start = max(min(centred, len(spaced) - count), 0)
    return spaced[start : start + count]
