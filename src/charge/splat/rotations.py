"""Quaternions (wxyz) and dual quaternions, over any leading dimensions."""

import torch
from torch import Tensor
from torch.linalg import cross
from torch.nn.functional import normalize, pad


def rotated(quaternions: Tensor, vectors: Tensor) -> Tensor:
    """Vectors turned by quaternions of any length. Both have the same number of dimensions."""
    w, axis = normalize(quaternions, dim=-1).split([1, 3], dim=-1)
    twice = 2 * cross(axis, vectors)
    return vectors + w * twice + cross(axis, twice)


def product(a: Tensor, b: Tensor) -> Tensor:
    (a_w, a_axis), (b_w, b_axis) = a.split([1, 3], dim=-1), b.split([1, 3], dim=-1)
    w = a_w * b_w - (a_axis * b_axis).sum(dim=-1, keepdim=True)
    return torch.cat([w, a_w * b_axis + b_w * a_axis + cross(a_axis, b_axis)], dim=-1)


def conjugate(quaternions: Tensor) -> Tensor:
    w, axis = quaternions.split([1, 3], dim=-1)
    return torch.cat([w, -axis], dim=-1)


def dual(turns: Tensor, shifts: Tensor) -> Tensor:
    """(…, 8) for a unit rotation and then a translation, with the sign that lets them blend."""
    turns = torch.where(turns[..., :1] < 0, -turns, turns)
    return torch.cat([turns, 0.5 * product(pad(shifts, (1, 0)), turns)], dim=-1)


def rigid(blend: Tensor) -> tuple[Tensor, Tensor]:
    """The rotation and translation of a weighted sum of dual quaternions."""
    turns, moments = (blend / blend[..., :4].norm(dim=-1, keepdim=True)).chunk(2, dim=-1)
    return turns, 2 * product(moments, conjugate(turns))[..., 1:]
