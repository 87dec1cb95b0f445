"""Ex4DGS's backtracking: each Gaussian's share of the error in the images that it helps to draw."""

from collections.abc import Iterable

import torch
from torch import Tensor

from charge.geometry.camera import Camera
from charge.splat.frames import Frame
from charge.splat.gaussians import Gaussians
from charge.splat.loss import ssim_map
from charge.splat.model import Model
from charge.splat.rasteriser import rasterise

_MIN_WEIGHT_PX = 0.01


def blame(model: Model, frames: Iterable[Frame]) -> Tensor:
    """(N, 2) absolute error and SSIM, weighted by contribution and averaged over the views. NaN if unseen."""
    sums = torch.zeros(sum(map(len, model.clouds)), 3, device=model.device)
    for frame in frames:
        with torch.no_grad():
            gaussians = model.gaussians(frame.time)
            image, _ = model.draw(frame.camera, frame.time)
            error, ssim = (image - frame.rgb / 255).abs().mean(dim=2), ssim_map(image, frame.rgb).mean(dim=0)
        maps = torch.stack([error, ssim, torch.ones_like(error)], dim=2)
        weighted = _weighted_sums(model, gaussians, frame.camera, maps)
        sums += torch.where(weighted[:, 2:] > _MIN_WEIGHT_PX, weighted / weighted[:, 2:], 0)
    return sums[:, :2] / sums[:, 2:]


@torch.enable_grad()
def _weighted_sums(model: Model, gaussians: Gaussians, camera: Camera, maps: Tensor) -> Tensor:
    """(N, C) for each Gaussian, the sum over pixels of (H, W, C) maps times its weight in that pixel.

    That is the gradient in a channel which is drawn, when the maps are passed back.
    """
    probe = maps.new_zeros(len(gaussians.means), maps.shape[2], requires_grad=True)
    fixed = {name: tensor.detach() for name, tensor in gaussians.tensors().items() if name != "harmonics"}
    probed = Gaussians(**fixed | {"channels": probe})
    drawn = rasterise(probed, camera, with_depth=False, **model.blur).image
    return torch.autograd.grad(drawn, probe, maps)[0]
