"""Time LPIPS-VGG from PNG files to scores: Charge against the `lpips` package and torchmetrics.

    pip install --no-deps lpips torchmetrics lightning-utilities tqdm
    python benchmarks/lpips_speed.py [--size 2048x858] [--pairs 2] [--device cpu] [--weights DIR]

Each contender runs in a process of its own, after one pair to warm up. The peers run in the usual loop:
Pillow, one pair at a time, no gradients, PyTorch's defaults. They ask torchvision for VGG-16, and are given
a stand-in with the same layers and the same weights as Charge's, so torchvision is not needed.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib.machinery import ModuleSpec
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image

from charge.metrics.lpips import Lpips
from charge.metrics.lpips.weights import VGG16, load_backbone
from charge.runtime.parallel import map_threaded

Pair = tuple[Path, Path]
Scorer = Callable[[list[Pair]], list[float]]


def write_pairs(folder: Path, width: int, height: int, count: int) -> list[Pair]:
    """Smooth, grainy pictures, which decode at about the speed of real renders."""
    rng = np.random.default_rng(0)
    coarse = Image.fromarray(rng.integers(0, 256, (height // 16, width // 16, 3), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
    pair = folder / "truth.png", folder / "render.png"
    for path in pair:
        Image.fromarray(np.clip(rng.normal(smooth, 3), 0, 255).astype(np.uint8)).save(path)
    return [pair] * count


def read(path: Path) -> np.ndarray:
    return np.array(Image.open(path))


def charge_scorer(device: str, weights: Path | None) -> Scorer:
    lpips = Lpips(weights=weights, device=device)
    return lambda pairs: list(map_threaded(lambda pair: lpips(*map(read, pair)), pairs))


def vgg_features(weights: Path | None) -> torch.nn.Sequential:
    modules: list[torch.nn.Module] = []
    for layers in load_backbone(VGG16, weights)[0]:
        for _, weight, bias in layers:
            conv = torch.nn.Conv2d(weight.shape[1], weight.shape[0], 3, padding=1)
            conv.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
            modules += [conv, torch.nn.ReLU(inplace=True)]
        modules.append(torch.nn.MaxPool2d(2))
    return torch.nn.Sequential(*modules)


def peer_scorer(name: str, device: str, weights: Path | None) -> Scorer:
    features = vgg_features(weights)
    if name == "lpips":
        models = SimpleNamespace(vgg16=lambda **_: SimpleNamespace(features=features))
        sys.modules["torchvision"] = SimpleNamespace(models=models, __spec__=ModuleSpec("torchvision", None))
        import lpips

        model = lpips.LPIPS(net="vgg", verbose=False)
    else:
        from torchmetrics.functional.image import lpips

        lpips._get_tv_model_features = lambda *_, **__: features
        model = lpips._NoTrainLpips(net="vgg")
    model.to(device)

    def tensor(path: Path) -> torch.Tensor:
        return torch.from_numpy(read(path)).to(device).permute(2, 0, 1)[None].contiguous() / 127.5 - 1

    return torch.no_grad()(lambda pairs: [model(*map(tensor, pair)).item() for pair in pairs])


def measure(name: str, pairs: list[Pair], device: str, weights: Path | None) -> str:
    score = charge_scorer(device, weights) if name == "charge" else peer_scorer(name, device, weights)
    score(pairs[:1])
    started = time.perf_counter()
    scores = score(pairs)
    seconds = (time.perf_counter() - started) / len(pairs)
    host_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts in KiB
    gpu = f", {torch.cuda.max_memory_allocated() / 1e9:.2f} GB on the GPU" if device != "cpu" else ""
    return f"{name:13} {seconds:7.3f} s a pair, score {np.mean(scores):.7f}, peak {host_gb:.2f} GB{gpu}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", default="2048x858")
    parser.add_argument("--pairs", type=int, default=2)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--only", nargs="+", default=["charge", "lpips", "torchmetrics"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        pairs = write_pairs(Path(folder), *map(int, options.size.split("x")), options.pairs)
        for name in options.only:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                print(process.submit(measure, name, pairs, options.device, options.weights).result())


if __name__ == "__main__":
    main()
