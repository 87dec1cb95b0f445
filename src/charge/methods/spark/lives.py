"""Gaussians in time. Each has a velocity, and an opacity that falls away on either side of one frame.

Time is counted in frames from the clip's first. A brief Gaussian also belongs to one key frame.
"""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from torch import Tensor


def key_instants(times_s: Sequence[float], every: int, fewest: int) -> list[float]:
    """The middles of equal spans. That of the whole clip comes first."""
    count = max(round(len(times_s) / every), min(len(times_s), fewest))
    keys_s = [times_s[int((index + 0.5) * len(times_s) / count)] for index in range(count)]
    return [keys_s.pop(count // 2), *keys_s]


def key_window(frame: float, key_frames: Sequence[float], width: int) -> tuple[float, range]:
    """A frame's place among the key frames, from 0, and the `width` keys around it."""
    place = float(np.interp(frame, key_frames, range(len(key_frames))))
    first = max(min(ceil(place - width / 2), len(key_frames) - width), 0)
    return place, range(first, first + width)


def window_weights(keys: Tensor, place: float, width: int) -> Tensor:
    """Zero by the time that a key leaves the window, so that nothing jumps."""
    return (width - 2 * (keys - place).abs()).clamp(0, 1)


def at_frame(rows: Mapping[str, Tensor], frame: float) -> tuple[dict[str, Tensor], Tensor]:
    """The rows where they then are, and the share of its opacity that each has."""
    elapsed = frame - rows["peak_frames"]
    positions = rows["positions"].addcmul(rows["velocities"], elapsed.detach()[:, None])
    presence = (-0.5 * (elapsed * (-rows["log_lifetimes"]).exp()).square()).exp()
    return {**rows, "positions": positions}, presence
