"""Two ways to run a stage's convolutions, both in true float32: ncnn on a CPU, and PyTorch anywhere."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from charge.metrics.lpips_weights import Layer

Convolutions = Callable[[torch.Tensor], torch.Tensor]  # (C, H, W) to (C', H', W')


def torch_convolutions(layers: Sequence[Layer], device: torch.device) -> Convolutions:
    loaded = [(conv, torch.tensor(w, device=device), torch.tensor(b, device=device)) for conv, w, b in layers]

    def run(features: torch.Tensor) -> torch.Tensor:
        features = features[None]
        for conv, weight, bias in loaded:
            stride, padding = [conv.stride_px] * 2, [conv.padding_px] * 2
            if features.is_cuda and torch.backends.cudnn.is_available():
                # conv2d would follow the process's TF32 flag, which is on by default and is the caller's.
                features = torch.cudnn_convolution(
                    features, weight, padding, stride, [1, 1], 1, False, deterministic=True, allow_tf32=False
                ).add_(bias[:, None, None])
            else:
                features = torch.conv2d(features, weight, bias, stride, padding)
            features.relu_()
        return features[0]

    return run
