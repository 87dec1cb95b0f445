"""Ex4DGS's backtracking: each Gaussian's share of the error in the images that it helps to draw."""

from collections.abc import Iterable

import torch
from torch import Tensor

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
            g = model.gaussians(frame.time)
            image, _ = model.draw(frame.camera, frame.time)
            errors = (image - frame.rgb / 255).abs().mean(dim=2), ssim_map(image, frame.rgb).mean(dim=0)
            geometry = g.means.detach(), g.quaternions.detach(), g.scales.detach(), g.opacities.detach()
        # The gradient in a channel is the sum over pixels of weight times whatever is passed back.
        with torch.enable_grad():
            probe = torch.zeros_like(sums, requires_grad=True)
            probed = Gaussians(*geometry, channels=probe)
            drawn = rasterise(probed, frame.camera, with_depth=False, **model.blur).image
            (weighted,) = torch.autograd.grad(
                drawn, probe, torch.stack([*errors, torch.ones_like(errors[0])], 2)
            )
        sums += torch.where(weighted[:, 2:] > _MIN_WEIGHT_PX, weighted / weighted[:, 2:], 0)
    return sums[:, :2] / sums[:, 2:]
