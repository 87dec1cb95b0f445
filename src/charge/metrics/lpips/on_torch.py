"""Either backbone in PyTorch, on any device, in true float32."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from charge.errors import ChargeError
from charge.metrics.lpips.weights import NORM_EPSILON, VGG16, Conv, Network

_STRIP_VALUES = 2**27  # the most in one strip of features


class _Stage(NamedTuple):
    layers: list[tuple[Conv, torch.Tensor, torch.Tensor]]  # with its weight and bias
    channel_weights: torch.Tensor  # (C, 1, 1)
    pool_px: int


class TorchNetwork:
    """Threads may share one, and take turns."""

    def __init__(self, network: Network, device: str) -> None:
        try:
            self.device = str(torch.empty(1, device=device).device)
        except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on PyTorch's build
            raise ChargeError(
                f"PyTorch cannot use the device {device!r} here. Use 'cpu', or name none."
            ) from error
        self._gain = self._tensor(network.input_gain[:, None, None])
        self._offset = self._tensor(network.input_offset[:, None, None])
        self._stages = [
            _Stage(
                [(conv, self._tensor(weight), self._tensor(bias)) for conv, weight, bias in layers],
                self._tensor(channel_weights[:, None, None]),
                pool_px,
            )
            for layers, channel_weights, pool_px in zip(
                network.stages, network.channel_weights, network.backbone.pools_px, strict=True
            )
        ]
        # AlexNet's strides and overlapping pools straddle strips, and its features are small anyway.
        self._compare = _compare_in_strips if network.backbone is VGG16 else _compare_whole
        # All work is done on one thread. That bounds memory, and keeps out a caller's mixed precision.
        self._worker = ThreadPoolExecutor(1)

    def distances(self, images: np.ndarray) -> list[float]:
        """From the first of (N, H, W, 3) images, with levels from 0 to 255, to each of the others."""
        return self._worker.submit(self._distances, images).result()

    @torch.inference_mode()
    def _distances(self, images: np.ndarray) -> list[float]:
        inputs = self._tensor(images).permute(0, 3, 1, 2).contiguous().float()
        inputs.mul_(self._gain).add_(self._offset)
        distances = inputs.new_zeros(len(images) - 1)
        for stage in self._stages:
            own, inputs = self._compare(stage, inputs)
            distances += own
        return distances.tolist()

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.tensor(values, device=self.device)


def _compare_whole(stage: _Stage, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The stage's distances, and the next stage's (N, C, H, W) inputs."""
    features = [_convolve(stage, image) for image in inputs]
    onward = torch.stack(features)
    if stage.pool_px:
        onward = torch.max_pool2d(onward, stage.pool_px, stride=2)
    return _distance_maps(features, stage.channel_weights).mean((1, 2)), onward


def _compare_in_strips(stage: _Stage, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """As `_compare_whole`, but only the pooled features are ever held whole."""
    count, _, height, width = inputs.shape
    channels, halo_px = len(stage.channel_weights), len(stage.layers)
    rows = 2 * max(_STRIP_VALUES // (count * width * channels), 1)  # even, so no cut splits a pooling window
    distances = inputs.new_empty(count - 1, height, width)
    onward = inputs.new_empty(count, channels, height // 2, width // 2)
    for top in range(0, height, rows):
        start = max(top - halo_px, 0)
        strips = inputs[:, :, start : top + rows + halo_px]
        features = [_convolve(stage, strip)[:, top - start :][:, :rows] for strip in strips]
        for pooled, strip in zip(onward, features, strict=True):
            pooled[:, top // 2 : (top + rows) // 2] = _halve(strip)
        distances[:, top : top + rows] = _distance_maps(features, stage.channel_weights)
    return distances.mean((1, 2)), onward


def _convolve(stage: _Stage, features: torch.Tensor) -> torch.Tensor:
    features = features[None]
    for conv, weight, bias in stage.layers:
        stride, padding = [conv.stride_px] * 2, [conv.padding_px] * 2
        if features.is_cuda and torch.version.cuda and torch.backends.cudnn.is_available():
            # conv2d would follow the process's TF32 flag, which is on by default and is the caller's.
            features = torch.cudnn_convolution(
                features, weight, padding, stride, [1, 1], 1, False, deterministic=True, allow_tf32=False
            ).add_(bias[:, None, None])
        else:
            features = torch.conv2d(features, weight, bias, stride, padding)
        features.relu_()
    return features[0]


def _distance_maps(features: Sequence[torch.Tensor], channel_weights: torch.Tensor) -> torch.Tensor:
    """The weighted squared distances from the first image's unit feature vectors. Overwrites the features."""
    truth, *renders = (each.div_(each.square().sum(0).sqrt_().add_(NORM_EPSILON)) for each in features)
    return torch.stack([render.sub_(truth).square_().mul_(channel_weights).sum(0) for render in renders])


def _halve(features: torch.Tensor) -> torch.Tensor:
    """A 2×2 max-pool that, unlike PyTorch's, allows a last strip of one row."""
    _, height, width = features.shape
    rows = torch.maximum(features[:, : height - 1 : 2], features[:, 1::2])
    return torch.maximum(rows[:, :, : width - 1 : 2], rows[:, :, 1::2])
