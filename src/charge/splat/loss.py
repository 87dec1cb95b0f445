"""The photometric loss of 3D Gaussian Splatting: absolute error, and SSIM with black beyond the border."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import conv2d

from charge.metrics.image_kernel import RADIUS_PX, WINDOW_WEIGHTS
from charge.splat.cpu.backend import arrays
from charge.splat.cpu.photometric import C1, C2, loss_and_gradient


def photometric_loss(image: Tensor, truth: Tensor, ssim_weight: float) -> Tensor:
    """Between a float32 (H, W, 3) image from 0 to 1 and a uint8 one."""
    if not image.is_cuda:
        return _FusedLoss.apply(image, truth, float(ssim_weight))
    error = (image - truth / 255).abs().mean()
    return error.lerp(1 - ssim_map(image, truth).mean(), ssim_weight) if ssim_weight else error


def ssim_map(image: Tensor, truth: Tensor) -> Tensor:
    """(3, H, W), on any device."""
    a, b = image.permute(2, 0, 1), truth.permute(2, 0, 1) / 255
    moments, window = torch.cat([a, b, a * a + b * b, a * b])[None], _window(image.device)
    moments = conv2d(moments, window, padding=(RADIUS_PX, 0), groups=len(window))
    moments = conv2d(moments, window.mT, padding=(0, RADIUS_PX), groups=len(window))
    mean, true_mean, square, product = moments[0].chunk(4)
    level, true_level = mean * mean + true_mean * true_mean, 2 * mean * true_mean
    return (true_level + C1) * (2 * product - true_level + C2) / ((level + C1) * (square - level + C2))


@cache
def _window(device: torch.device) -> Tensor:
    return torch.tensor(WINDOW_WEIGHTS, device=device).view(1, 1, -1, 1).repeat(12, 1, 1, 1)


class _FusedLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, image: Tensor, truth: Tensor, ssim_weight: float) -> Tensor:
        pixels, true_pixels = arrays(image, truth)
        loss, gradient = loss_and_gradient(pixels, true_pixels, ssim_weight)
        ctx.save_for_backward(torch.from_numpy(gradient))
        return image.new_tensor(loss)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor, None, None]:
        return ctx.saved_tensors[0] * d_loss, None, None
