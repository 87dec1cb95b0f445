"""LPIPS v0.1 (Zhang et al., "The Unreasonable Effectiveness of Deep Features as a Perceptual Metric")."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from charge.errors import ChargeError
from charge.metrics.image import require_image_pair, to_uint8
from charge.metrics.lpips_convolutions import Convolutions, build_convolutions
from charge.metrics.lpips_weights import ALEXNET, VGG16, load_backbone, load_linear_layers

# The backbone, and the value that black maps to. The 3D Gaussian Splatting code passes [0, 1] unscaled.
VARIANTS = {"vgg": (VGG16, -1), "vgg-unscaled": (VGG16, 0), "alex": (ALEXNET, -1)}

_INPUT_SHIFT = (-0.030, -0.088, -0.188)
_INPUT_SCALE = (0.458, 0.448, 0.450)
# The most values in one strip of features. A GPU needs larger strips to stay busy.
_STRIP_VALUES_CPU = 2**21
_STRIP_VALUES_GPU = 2**27


@dataclass(frozen=True)
class _Stage:
    convolutions: Convolutions
    channel_weights: torch.Tensor  # (C, 1, 1)
    pool_px: int
    halo_px: int | None  # the rows that a strip needs beyond its own; None if it cannot be cut into strips


class Lpips:
    """Call with two uint8 (H, W, 3) images. Threads may share one, and take turns.

    `weights` is a folder that holds the backbone's `model.safetensors`; by default it is downloaded once.
    `device` is a PyTorch device; by default CUDA where there is one.
    """

    def __init__(self, variant: str = "vgg", weights: Path | None = None, device: str | None = None) -> None:
        if variant not in VARIANTS:
            raise ChargeError(f"There is no LPIPS variant {variant!r}. Choose from {', '.join(VARIANTS)}.")
        self._backbone, self._black = VARIANTS[variant]
        self._device = _usable_device(device)
        self.device = str(self._device)
        stages, checksum = load_backbone(self._backbone, weights)
        self.description = {
            "backbone": self._backbone.name,
            "version": "0.1",
            "input_range": [self._black, 1],
            "checksum": f"sha256:{checksum}",
        }
        convolutions = build_convolutions(stages, self._device)
        self._stages = [
            _Stage(
                convolutions[i],
                self._per_channel(channel_weights),
                self._backbone.pools_px[i],
                # AlexNet's strides and overlapping pools straddle strips, and its features are small anyway.
                halo_px=len(stages[i]) if self._backbone is VGG16 else None,
            )
            for i, channel_weights in enumerate(load_linear_layers(self._backbone))
        ]
        # All work is done on one thread. That bounds memory, and keeps out a caller's mixed precision.
        self._worker = ThreadPoolExecutor(1)

    def __call__(self, truth: np.ndarray, render: np.ndarray) -> float:
        require_image_pair(truth, render, "LPIPS", self._backbone.min_side_px)
        return self._worker.submit(self._score, truth, render).result()

    def of_floats(self, truth: np.ndarray, render: np.ndarray) -> float:
        """The same for images from 0 to 1, which are not rounded."""
        require_image_pair(to_uint8(truth), to_uint8(render), "LPIPS", self._backbone.min_side_px)
        return self._worker.submit(self._score, truth * 255, render * 255).result()

    @torch.inference_mode()
    def _score(self, truth: np.ndarray, render: np.ndarray) -> float:
        pair = torch.stack([self._network_input(truth), self._network_input(render)])
        distances = []
        for stage in self._stages:
            distance, pair = self._compare(stage, pair)
            distances.append(distance)
        return float(sum(distances))

    def _per_channel(self, values: np.ndarray | tuple[float, ...]) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self._device)[:, None, None]

    def _network_input(self, image: np.ndarray) -> torch.Tensor:
        levels = torch.tensor(np.ascontiguousarray(image), device=self._device).permute(2, 0, 1).contiguous()
        scaled = levels.float().mul_((1 - self._black) / 255).add_(self._black)
        return scaled.sub_(self._per_channel(_INPUT_SHIFT)).div_(self._per_channel(_INPUT_SCALE))

    def _compare(self, stage: _Stage, pair: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The stage's distance, and the next stage's (2, C, H, W) input, which alone is held whole."""
        height, width = pair.shape[2:]
        if stage.halo_px is None:
            features = [stage.convolutions(inputs) for inputs in pair]
            onward = torch.stack([_max_pool(whole, stage.pool_px) for whole in features])
            return _distance_map(features, stage.channel_weights).mean(), onward

        channels = len(stage.channel_weights)
        budget = _STRIP_VALUES_CPU if self._device.type == "cpu" else _STRIP_VALUES_GPU
        rows = 2 * max(budget // (2 * width * channels), 1)  # even, so that no cut splits a pooling window
        distances = pair.new_empty(height, width)
        onward = pair.new_empty(2, channels, height // 2, width // 2)
        for top in range(0, height, rows):
            start = max(top - stage.halo_px, 0)
            strips = pair[:, :, start : top + rows + stage.halo_px]
            features = [stage.convolutions(strip)[:, top - start :][:, :rows] for strip in strips]
            for pooled, strip in zip(onward, features, strict=True):
                pooled[:, top // 2 : (top + rows) // 2] = _max_pool(strip, stage.pool_px)
            distances[top : top + rows] = _distance_map(features, stage.channel_weights)
        return distances.mean(), onward


def _distance_map(features: list[torch.Tensor], channel_weights: torch.Tensor) -> torch.Tensor:
    """The weighted squared distance between two images' unit feature vectors. Overwrites the features."""
    truth, render = (each.div_(each.square().sum(0).sqrt_().add_(1e-10)) for each in features)
    return truth.sub_(render).square_().mul_(channel_weights).sum(0)


def _max_pool(features: torch.Tensor, window_px: int) -> torch.Tensor:
    """Pool with stride 2, or not at all for a window of 0."""
    if window_px == 0:
        return features
    if window_px != 2:
        return torch.max_pool2d(features, window_px, stride=2)
    # Several times faster than max_pool2d on a CPU, and allows a last strip of one row.
    _, height, width = features.shape
    rows = torch.maximum(features[:, : height - 1 : 2], features[:, 1::2])
    return torch.maximum(rows[:, :, : width - 1 : 2], rows[:, :, 1::2])


def _usable_device(name: str | None) -> torch.device:
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # which one depends on PyTorch's build
        raise ChargeError(f"PyTorch cannot use the device {name!r} here. Use 'cpu', or name none.") from error
