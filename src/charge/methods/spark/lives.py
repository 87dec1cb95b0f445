"""Gaussians in time. Each has a velocity, and an opacity that falls away on either side of one frame.

Time is counted in frames from the clip's first. A brief Gaussian also belongs to one key frame, and to a
flock: those of that key frame that began in one cell of a grid.
"""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from torch import Tensor

_FLOCKS = 1 << 16  # far more than are drawn at once, so those have different numbers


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


def flocks(keys: np.ndarray, cells: np.ndarray) -> np.ndarray:
    return np.unique(np.column_stack([keys, cells]), axis=0, return_inverse=True)[1].ravel() % _FLOCKS


def flocking(rows: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The rows with their flock's velocity added to their own.

    Each holds a copy of it, which gets the whole flock's gradient. So it needs no table of its own, which
    would grow with the clip.
    """
    copies, numbers = rows["flock_velocities"], rows["flocks"].long()
    if copies.requires_grad:
        sums = copies.new_zeros(_FLOCKS, 3)
        copies.register_hook(lambda own: sums.index_add_(0, numbers, own).index_select(0, numbers))
    return {**rows, "velocities": rows["velocities"] + copies}


def at_frame(rows: Mapping[str, Tensor], frame: float) -> tuple[dict[str, Tensor], Tensor]:
    """The rows where they then are, and the share of its opacity that each has."""
    elapsed = frame - rows["peak_frames"]
    positions = rows["positions"].addcmul(rows["velocities"], elapsed.detach()[:, None])
    presence = (-0.5 * (elapsed * (-rows["log_lifetimes"]).exp()).square()).exp()
    return {**rows, "positions": positions}, presence
