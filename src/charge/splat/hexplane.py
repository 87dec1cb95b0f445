"""A field of features in space and time that is the product of six planes (Cao and Johnson, 2023).

A level has `space` (3, R, R, C), the planes xy, yz and zx, and `time` (3, T, R, C), the planes tx, ty and tz.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import grid_sample

from charge.splat.cpu import planes as kernels
from charge.splat.cpu.backend import arrays


def features(points: Tensor, time: float, space: Sequence[Tensor], spacetime: Sequence[Tensor]) -> Tensor:
    """(N, levels × C) at points from -1 to 1 and a time from 0 to 1. Beyond its box the field is constant."""
    lines = [_at_time(planes, time) for planes in spacetime]
    if points.is_cuda:
        return torch.cat([sampled_level(points, *level) for level in zip(space, lines, strict=True)], dim=1)
    return _Sample.apply(points, *space, *lines)


def sampled_level(points: Tensor, planes: Tensor, lines: Tensor) -> Tensor:
    own = points.T[:, None]
    options: dict[str, Any] = {"padding_mode": "border", "align_corners": True}
    on_planes = grid_sample(planes.permute(0, 3, 1, 2), torch.stack([own.roll(-1, 0), own], -1), **options)
    on_lines = grid_sample(lines.mT[:, :, None], torch.stack([own, torch.zeros_like(own)], -1), **options)
    a, b, c = (on_planes * on_lines).squeeze(2)
    return (a * b * c).T


def roughness(planes: Tensor) -> Tensor:
    """The sum over three planes of the mean squared second difference along their first axis."""
    return 3 * planes.diff(n=2, dim=1).square().mean() if planes.shape[1] > 2 else planes.new_zeros(())


def _at_time(planes: Tensor, time: float) -> Tensor:
    place = time * (planes.shape[1] - 1)
    lower = min(int(place), planes.shape[1] - 2)
    return torch.lerp(*planes[:, lower : lower + 2].unbind(1), place - lower)  # type: ignore[call-overload]


def _halves(grids: Sequence[np.ndarray]) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
    return tuple(grids[: len(grids) // 2]), tuple(grids[len(grids) // 2 :])


class _Sample(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, points: Tensor, *grids: Tensor) -> Tensor:
        out = points.new_empty(len(points), len(grids) // 2 * grids[0].shape[-1])
        kernels.sample(*arrays(points), *_halves(arrays(*grids)), out.numpy())
        ctx.save_for_backward(points, *grids)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, ...]:
        points, *grids = ctx.saved_tensors
        d_points = points.new_empty(len(grids) // 2, *points.shape)
        d_grids = [grid.new_empty(grid.shape) for grid in grids]
        inputs = *arrays(points), _halves(arrays(*grids)), *arrays(d_out)
        kernels.sample_backward(*inputs, d_points.numpy(), _halves(arrays(*d_grids)))
        return d_points.sum(0), *d_grids
