"""The motion scaffold: nodes with a rigid pose in every frame, linked where they stay close."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn.functional import normalize

from charge.methods.tables import gathered
from charge.metrics.sampling import length
from charge.splat import rotations

_COMPARED_FRAMES, _OUTLIERS = 100, 2
_LINK_UNITS = 5
_CARRIERS = 8


@dataclass(frozen=True, eq=False)
class Nodes:
    paths: np.ndarray  # (M, T, 3)
    visible: np.ndarray  # (M, T)
    neighbours: np.ndarray  # (M, K), itself first, and again in the places that no other is close enough for


def separations(paths: np.ndarray, visible: np.ndarray, row: int) -> np.ndarray:
    """(P,) how far each path gets from one while both are seen, but for a few outliers; inf if never."""
    frames = np.flatnonzero(visible[row])
    frames = frames[:: -(-len(frames) // _COMPARED_FRAMES)]
    both = visible[:, frames]
    gaps = np.sort(np.where(both, length(paths[:, frames] - paths[row, frames]), 0), axis=1)
    skipped = np.minimum(both.sum(axis=1) // 10, _OUTLIERS)
    return np.where(both.any(axis=1), gaps[np.arange(len(paths)), -1 - skipped], np.inf)


def build(paths: np.ndarray, visible: np.ndarray, unit: float, most: int, neighbours: int) -> Nodes:
    """Thin lifted tracks, the most visible first, to `unit` apart, or farther if that leaves too many."""
    while len(chosen := _thinned(paths, visible, unit, most + 1)) > most:
        unit *= 1.25
    paths, visible = filled(paths, visible)[chosen], visible[chosen]
    links = np.repeat(np.arange(len(chosen))[:, None], neighbours, axis=1)
    for row in range(len(chosen)):
        gaps = separations(paths, visible, row)
        gaps[row] = -1
        closest = np.argsort(gaps, kind="stable")[: min(neighbours, (gaps < _LINK_UNITS * unit).sum())]
        links[row, : len(closest)] = closest
    return Nodes(paths, visible, links)


def _thinned(paths: np.ndarray, visible: np.ndarray, unit: float, most: int) -> list[int]:
    left = np.argsort(-visible.sum(axis=1), kind="stable")
    chosen: list[int] = []
    while len(left) and len(chosen) < most:
        chosen.append(int(left[0]))
        left = left[separations(paths[left], visible[left], 0) >= unit]
    return chosen


def filled(paths: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Gaps are interpolated. Beyond its ends, a path moves as the visible ones nearest to it do."""
    paths, frames = paths.copy(), np.arange(paths.shape[1])
    for path, seen in zip(paths, visible, strict=True):
        path[:] = np.column_stack([np.interp(frames, frames[seen], axis) for axis in path[seen].T])
    for step in (1, -1):
        ordered, seen = paths[:, ::step], visible[:, ::step]
        last = len(frames) - 1 - seen[:, ::-1].argmax(axis=1)
        for t in frames[1:]:
            lost, carriers = np.flatnonzero(last < t), np.flatnonzero(seen[:, t - 1] & seen[:, t])
            ordered[lost, t] = ordered[lost, t - 1]
            if len(lost) and len(carriers):
                counts = np.arange(min(_CARRIERS, len(carriers))) + 1
                closest = carriers[KDTree(ordered[carriers, t - 1]).query(ordered[lost, t - 1], counts)[1]]
                ordered[lost, t] += np.median(ordered[closest, t] - ordered[closest, t - 1], axis=1)
    return paths


def rigidity(
    positions: Tensor, turns: Tensor, neighbours: Tensor, frames: Sequence[int], others: Sequence[int]
) -> Tensor:
    """The mean change between pairs of frames of the links' lengths, and of them in their node's axes."""
    both = torch.tensor([*frames, *others]).to(positions.device, non_blocking=True)
    positions, turns = positions.index_select(1, both), turns.index_select(1, both)
    links = gathered(positions, neighbours[:, 1:]) - positions[:, None]
    before, after = rotations.rotated(rotations.conjugate(turns)[:, None], links).chunk(2, dim=2)
    stretch = (vector_norm(after, dim=3) - vector_norm(before, dim=3)).abs()
    return (stretch + vector_norm(after - before, dim=3)).mean()


def restlessness(values: Tensor) -> Tensor:
    """The mean size of the velocity and of the acceleration of (M, T, C) values."""
    changes = (vector_norm(values.diff(n=order, dim=1), dim=2) for order in (1, 2))
    return torch.stack([change.sum() / max(change.numel(), 1) for change in changes]).sum()


def motion(positions: Tensor, turns: Tensor, births: Tensor, frame: float) -> Tensor:
    """(M, B, 8) each node's dual quaternion from each of `births` to `frame`, which may be a fraction."""
    lower = min(int(frame), positions.shape[1] - 2)
    now, turn = (
        values[:, lower, None].lerp(values[:, lower + 1, None], frame - lower)
        for values in (positions, turns)
    )
    then = normalize(turns.index_select(1, births), dim=2)
    turn = rotations.product(normalize(turn, dim=2), rotations.conjugate(then))
    return rotations.dual(turn, now - rotations.rotated(turn, positions.index_select(1, births)))
