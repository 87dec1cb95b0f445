import numpy as np
import pytest
import torch
from torch.nn.functional import conv2d

from charge.splat.loss import photometric_loss


def textbook_loss(image, truth, ssim_weight):
    a, b = image.double().permute(2, 0, 1)[:, None], truth.double().permute(2, 0, 1)[:, None] / 255
    bell = torch.exp(-((torch.arange(11.0).double() - 5) ** 2) / 4.5)

    def mean(values):
        return conv2d(values, torch.outer(bell, bell)[None, None] / bell.sum() ** 2, padding=5)

    var_a, var_b = mean(a * a) - mean(a) ** 2, mean(b * b) - mean(b) ** 2
    covariance = mean(a * b) - mean(a) * mean(b)
    luminance = (2 * mean(a) * mean(b) + 1e-4) / (mean(a) ** 2 + mean(b) ** 2 + 1e-4)
    ssim = luminance * (2 * covariance + 9e-4) / (var_a + var_b + 9e-4)
    return (1 - ssim_weight) * (a - b).abs().mean() + ssim_weight * (1 - ssim.mean())


@pytest.mark.parametrize("ssim_weight", [0.0, 0.2, 1.0])
@pytest.mark.parametrize("size", [(1, 1), (7, 32), (23, 11), (40, 75)], ids=str)
def test_the_loss_and_its_gradient_follow_the_textbook(device, size, ssim_weight):
    rng = np.random.default_rng(0)
    truth = torch.from_numpy(rng.integers(0, 256, (*size, 3), np.uint8))
    image = (truth / 255 + torch.from_numpy(rng.normal(0, 0.2, truth.shape))).float().requires_grad_()
    actual = photometric_loss(image.to(device), truth.to(device), ssim_weight)
    expected = textbook_loss(image, truth, ssim_weight)
    assert actual.item() == pytest.approx(expected.item(), abs=1e-5)
    (gradient,), (true_gradient,) = (torch.autograd.grad(3 * loss, image) for loss in (actual, expected))
    np.testing.assert_allclose(gradient, true_gradient, atol=1e-4 * float(true_gradient.abs().max()))
