"""LPIPS v0.1 (Zhang et al., "The Unreasonable Effectiveness of Deep Features as a Perceptual Metric")."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from charge.metrics.image import require_image_pair, to_uint8
from charge.metrics.lpips.weights import VGG16, Network, load_network

if TYPE_CHECKING:
    from charge.metrics.lpips.on_cpu import CpuVgg
    from charge.metrics.lpips.on_torch import TorchNetwork

Distances = Callable[[np.ndarray, Sequence[np.ndarray]], list[float]]  # from the truth to each render


class Lpips:
    """Call with two uint8 (H, W, 3) images. Threads may share one.

    `weights` is a folder that holds the backbone's `model.safetensors`; by default it is downloaded once.
    `device` is a PyTorch device; by default CUDA where there is one.
    """

    def __init__(self, variant: str = "vgg", weights: Path | None = None, device: str | None = None) -> None:
        network = load_network(variant, weights)
        self.description = network.description
        self._min_side_px = network.backbone.min_side_px
        self._runner = _runner(network, device or _best_device())
        self.device = self._runner.device

    def __call__(self, truth: np.ndarray, render: np.ndarray) -> float:
        return self.of_each(truth, [render])[0]

    def of_each(self, truth: np.ndarray, renders: Sequence[np.ndarray]) -> list[float]:
        """The truth's features are computed once for all the renders."""
        for render in renders:
            require_image_pair(truth, render, "LPIPS", self._min_side_px)
        return self._runner.distances(np.array([truth, *renders], order="C"))

    def of_floats(self, truth: np.ndarray, renders: Sequence[np.ndarray]) -> list[float]:
        """As `of_each`, for images from 0 to 1, which are not rounded."""
        for render in renders:
            require_image_pair(to_uint8(truth), to_uint8(render), "LPIPS", self._min_side_px)
        return self._runner.distances(np.array([truth, *renders], np.float32, order="C") * 255)


def _best_device() -> str:
    if version("torch").endswith("+cpu"):  # Asking PyTorch itself takes a second, and 200 MB.
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _runner(network: Network, device: str) -> "CpuVgg | TorchNetwork":
    if device == "cpu" and network.backbone is VGG16:
        from charge.metrics.lpips.on_cpu import CpuVgg

        return CpuVgg(network)
    from charge.metrics.lpips.on_torch import TorchNetwork

    return TorchNetwork(network, device)
