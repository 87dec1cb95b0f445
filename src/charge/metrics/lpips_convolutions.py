"""Two ways to run a network's convolutions, both in true float32: ncnn on a CPU, and PyTorch anywhere."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from charge.metrics.lpips_weights import Layer

Convolutions = Callable[[torch.Tensor], torch.Tensor]  # (C, H, W) to (C', H', W')


def build_convolutions(stages: Sequence[Sequence[Layer]], device: torch.device) -> list[Convolutions]:
    """A function for each stage, by the fastest route on this device."""
    if device.type == "cpu" and (ncnn := _import_ncnn()):
        # One pool for all stages: fresh pages for every strip are slow, and a pool each is large.
        pool = ncnn.PoolAllocator()
        pool.set_size_compare_ratio(0.5)
        return [_with_ncnn(ncnn, pool, layers) for layers in stages]
    return [_with_torch(layers, device) for layers in stages]


def _with_torch(layers: Sequence[Layer], device: torch.device) -> Convolutions:
    loaded = [(conv, torch.tensor(w, device=device), torch.tensor(b, device=device)) for conv, w, b in layers]

    def run(features: torch.Tensor) -> torch.Tensor:
        features = features[None]
        for conv, weight, bias in loaded:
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

    return run


def _import_ncnn() -> Any:
    """None where ncnn is absent. Only Linux installs it: elsewhere two OpenMP runtimes may not coexist."""
    try:
        import ncnn
    except ImportError:
        return None
    return ncnn


def _with_ncnn(ncnn: Any, pool: Any, layers: Sequence[Layer]) -> Convolutions:
    """ncnn has Winograd convolutions in float32, which need a quarter of the multiplications."""
    net = ncnn.Net()
    for option in dir(net.opt):
        if option.startswith(("use_fp16", "use_bf16", "use_vulkan")):
            setattr(net.opt, option, False)
    net.opt.use_winograd63_convolution = False  # no faster than the smaller tiles, and 200 MB more weights
    net.opt.num_threads = torch.get_num_threads()

    # ncnn's text format: a magic number, the counts of layers and of blobs, then a line for each layer.
    lines = ["7767517", f"{len(layers) + 1} {len(layers) + 1}", "Input input 0 1 0"]
    lines += [
        f"Convolution conv{i} 1 1 {i} {i + 1} 0={conv.channels} 1={conv.kernel_px} 3={conv.stride_px} "
        f"4={conv.padding_px} 5=1 6={weight.size} 9=1"  # 5: has a bias; 9: ReLU
        for i, (conv, weight, _) in enumerate(layers)
    ]
    net.load_param_mem("\n".join(lines) + "\n")
    with TemporaryDirectory() as folder:
        path = Path(folder) / "weights.bin"
        # Four zero bytes mark a weight as float32.
        path.write_bytes(b"".join(bytes(4) + weight.tobytes() + bias.tobytes() for _, weight, bias in layers))
        if status := net.load_model(str(path)):
            raise RuntimeError(f"ncnn could not load the weights (status {status})")

    def run(features: torch.Tensor) -> torch.Tensor:
        inputs = features.contiguous().numpy()
        with net.create_extractor() as extractor:
            extractor.set_blob_allocator(pool)
            extractor.set_workspace_allocator(pool)
            extractor.input("0", ncnn.Mat(inputs).clone(pool))  # the clone aligns each channel
            status, output = extractor.extract(str(len(layers)))
        if status:
            raise RuntimeError(f"ncnn could not run a convolution (status {status})")
        return torch.from_numpy(np.asarray(output))

    return run
