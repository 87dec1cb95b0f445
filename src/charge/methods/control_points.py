"""SC-GS's control points: how Gaussians follow them, and how rigidly they move together."""

import torch
from torch import Tensor

from charge.methods.tables import blended, gathered
from charge.splat.rotations import rotated

NEIGHBOURS = 3
_LINKS, _SURE_LINKS = 10, 3
_ROWS_AT_ONCE = 16_384


@torch.no_grad()
def nearest(queries: Tensor, points: Tensor, count: int) -> Tensor:
    """(N, count) rows of `points`, the closest first."""
    count = min(count, len(points))
    parts = (
        torch.cdist(part, points).topk(count, largest=False).indices for part in queries.split(_ROWS_AT_ONCE)
    )
    return torch.cat(list(parts))


def skinning_weights(
    places: Tensor, controls: Tensor, radii: Tensor, strengths: Tensor, rows: Tensor
) -> Tensor:
    """(N, K), summing to 1, for each place's `rows` among the controls."""
    table = torch.cat([controls, (-0.5 / radii.square())[:, None], strengths[:, None]], dim=1)
    centres, falloff, strength = gathered(table, rows).split([controls.shape[1], 1, 1], dim=2)
    square_distances = (places[:, None] - centres).square().sum(dim=2)
    weights = strength[..., 0] * (square_distances * falloff[..., 0]).exp() + 1e-7
    return weights / weights.sum(dim=1, keepdim=True)


def skinned(
    means: Tensor, controls: Tensor, motion: tuple[Tensor, Tensor], rows: Tensor, weights: Tensor
) -> Tensor:
    """Linear blend skinning, where each control turns about itself and then shifts."""
    turns, shifts = motion
    axes = rotated(turns[:, None], torch.eye(3, device=means.device)[None])
    offsets = controls + shifts - rotated(turns, controls)
    x, y, z, offset = blended(torch.cat([axes.flatten(1), offsets], dim=1), rows, weights).chunk(4, dim=1)
    along_x, along_y, along_z = means.chunk(3, dim=1)
    return offset.addcmul(x, along_x).addcmul(y, along_y).addcmul(z, along_z)


def rigidity_error(before: Tensor, after: Tensor, link_length: float) -> Tensor:
    """As-rigid-as-possible: what is left of each control's edges after the rotation that fits them best."""
    rows = nearest(before, before, _LINKS + 1)[:, 1:]
    edges, moved = (gathered(points, rows) - points[:, None] for points in (before, after))
    with torch.no_grad():
        linked = edges.norm(dim=2, keepdim=True) < link_length
        linked[:, :_SURE_LINKS] = True
        u, _, v = torch.linalg.svd((edges * linked).mT @ moved)
        u[:, :, 2] *= torch.linalg.det(u @ v)[:, None].sign()
    return ((moved - edges @ (u @ v)) * linked).square().sum()
