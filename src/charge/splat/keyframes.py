"""Motion between evenly spaced keyframes, of which the first and last are padding."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

_EXTRAPOLATION_SPAN = 3


def _segment(keys: Tensor, time: float) -> tuple[int, float]:
    """`time` is in intervals, and is 0 at the second keyframe."""
    index = min(int(time), keys.shape[1] - 4)
    return index + 1, time - index


def position_at(positions: Tensor, time: float) -> Tensor:
    """(N, K, 3) to (N, 3), on the cubic Hermite spline whose tangents are central differences."""
    k, u = _segment(positions, time)
    start, start_tangent = 2 * u**3 - 3 * u**2 + 1, (u**3 - 2 * u**2 + u) / 2
    end, end_tangent = 3 * u**2 - 2 * u**3, (u**3 - u**2) / 2
    before, own, following, after = positions[:, k - 1 : k + 3].unbind(1)
    position = (own * (start - end_tangent)).add(following, alpha=end + start_tangent)
    return position.add(before, alpha=-start_tangent).add(after, alpha=end_tangent)


def rotation_at(quaternions: Tensor, time: float) -> Tensor:
    """(N, K, 4) to (N, 4), along the shorter arc at constant speed. The result is not of unit length."""
    k, u = _segment(quaternions, time)
    start, end = normalize(quaternions[:, k : k + 2], dim=2).unbind(1)
    cosine = (start * end).sum(dim=1, keepdim=True)
    angle = cosine.abs().clamp_max(1 - 1e-6).acos()
    return start * (angle * (1 - u)).sin() + end * torch.copysign((angle * u).sin(), cosine.detach())


@torch.no_grad()
def extrapolate(positions: Tensor, quaternions: Tensor, last: int) -> None:
    """Overwrite the keyframes after `last`: onwards at the latest velocity, with the latest rotation."""
    span = min(_EXTRAPOLATION_SPAN, last - 1)
    velocity = (positions[:, last] - positions[:, last - span]) / max(span, 1)
    ahead = torch.arange(1, positions.shape[1] - last, device=positions.device)[:, None]
    positions[:, last + 1 :] = positions[:, last, None] + velocity[:, None] * ahead
    quaternions[:, last + 1 :] = quaternions[:, last, None]
