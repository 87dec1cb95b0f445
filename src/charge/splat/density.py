"""Density control: cloning, splitting and pruning a cloud's Gaussians."""

from collections.abc import Callable, Sequence
from math import log

import numpy as np
import torch
from torch import Tensor

from charge.splat.parameters import Cloud
from charge.splat.rasteriser import Rendering
from charge.splat.rotations import rotated
from charge.splat.settings import Settings

_NEAR_EXTENTS = 3.0
_SPLIT_SHRINK = 1.6
_RESET_OPACITY = 0.01


def reach(positions: np.ndarray) -> np.ndarray:
    """(N, 1) the unit of a Gaussian's own lengths: 1 near the cameras, and beyond that its distance.

    Without it a sky or a far background is pruned as too large, and moves too slowly to find its place.
    """
    return np.maximum(np.linalg.norm(positions, axis=1, keepdims=True) / _NEAR_EXTENTS, 1)


def observe(clouds: Sequence[Cloud], renderings: Sequence[Rendering]) -> None:
    for cloud, pull in zip(clouds, pull_of(renderings).split([len(c) for c in clouds]), strict=True):
        cloud["pull"].add_(pull)


def pull_of(renderings: Sequence[Rendering]) -> Tensor:
    """(N, 2) the size of a step's gradient in the image, whose half-sides are 1, and whether it counts."""
    height, width = renderings[0].alpha.shape
    gradient_px, visible = renderings[0].position_gradient_px(), renderings[0].visible
    for rendering in renderings[1:]:
        gradient_px, visible = gradient_px + rendering.position_gradient_px(), visible | rendering.visible
    size = torch.hypot(gradient_px[:, 0] * (width / 2), gradient_px[:, 1] * (height / 2))
    return torch.stack([size, visible], 1)


def control(
    cloud: Cloud, settings: Settings, step: int, room: int, rng: Callable[[str], np.random.Generator]
) -> None:
    """The published schedule."""
    if step > settings.densify_from and step % settings.densify_every == 0:
        grow(cloud, settings.densify_gradient, room, settings, rng("split"))
        if len(cloud) > settings.prune_above:
            prune(cloud, settings, by_size=step > settings.prune_size_from)
    if settings.reset_every and step % settings.reset_every == 0:
        reset_opacity(cloud)


def grow(
    cloud: Cloud,
    gradient: float,
    room: int,
    settings: Settings,
    rng: np.random.Generator,
    vary: Callable[[dict[str, Tensor]], None] | None = None,
) -> None:
    """Of those pulled hardest, at most `room`, clone the small and split the large. `vary` edits them."""
    pull = cloud["pull"][:, 0] / cloud["pull"][:, 1].clamp_min(1)
    chosen = (pull >= gradient) & (pull > 0)
    chosen[pull.argsort(descending=True, stable=True)[max(room, 0) :]] = False
    split = chosen & (_size(cloud) > settings.split_size)
    clones, halves = cloud.rows(chosen & ~split), cloud.rows(split.nonzero()[:, 0].repeat(2))
    normal = torch.from_numpy(rng.standard_normal(halves["log_scales"].shape, np.float32))
    turns = halves["quaternions"]
    turns = turns if turns.ndim == 2 else turns[:, 0]
    offsets = rotated(turns, normal.to(pull.device) * halves["log_scales"].exp()) / halves["reach"]
    halves["positions"] += offsets if halves["positions"].ndim == 2 else offsets[:, None]
    halves["log_scales"] -= log(_SPLIT_SHRINK)
    added = {name: torch.cat([clones[name], halves[name]]) for name in clones}
    if vary:
        vary(added)
    cloud.replace_rows(~split, added)
    cloud["pull"].zero_()


def prune(cloud: Cloud, settings: Settings, by_size: bool) -> None:
    keep = cloud["opacity_logits"].detach().sigmoid() >= settings.prune_opacity
    cloud.replace_rows(keep & (_size(cloud) <= settings.prune_size) if by_size else keep)


def reset_opacity(cloud: Cloud) -> None:
    cloud["opacity_logits"].detach().clamp_max_(log(_RESET_OPACITY / (1 - _RESET_OPACITY)))
    cloud.forget_momentum("opacity_logits")


def _size(cloud: Cloud) -> Tensor:
    return cloud["log_scales"].detach().amax(dim=1).exp() / cloud["reach"][:, 0]
