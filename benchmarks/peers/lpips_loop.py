"""LPIPS and LPIPS-D in the usual loop: a pair at a time, no gradients, and PyTorch's defaults.

    python lpips_loop.py {lpips FOLDER | torchmetrics}

Both packages ask torchvision for VGG-16. They get a stand-in with the same layers and weights.
"""

import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import torch
from huggingface_hub import hf_hub_download
from pairs import box_of, print_means, read_pairs
from safetensors import safe_open

STAGES = (0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def vgg_features() -> torch.nn.Sequential:
    layers = []
    path = hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors", local_files_only=True)
    with safe_open(path, "pt") as file:
        for positions in STAGES:
            for position in positions:
                tensors = {
                    name: file.get_tensor(f"features.{position}.{name}") for name in ("weight", "bias")
                }
                conv = torch.nn.Conv2d(tensors["weight"].shape[1], len(tensors["bias"]), 3, padding=1)
                conv.load_state_dict(tensors)
                layers += [conv, torch.nn.ReLU(inplace=True)]
            layers.append(torch.nn.MaxPool2d(2))
    return torch.nn.Sequential(*layers)


def load_model(package: str, folder: str = "") -> torch.nn.Module:
    if package == "torchmetrics":
        from torchmetrics.functional.image import lpips

        lpips._get_tv_model_features = lambda *_, **__: vgg_features()
        return lpips._NoTrainLpips(net="vgg")
    models = SimpleNamespace(vgg16=lambda **_: SimpleNamespace(features=vgg_features()))
    sys.modules["torchvision"] = SimpleNamespace(models=models, __spec__=ModuleSpec("torchvision", None))
    sys.path.append(folder)
    import lpips

    return lpips.LPIPS(net="vgg", verbose=False)


@torch.no_grad()
def distance(*images) -> float:
    tensors = (torch.from_numpy(image).to(DEVICE).permute(2, 0, 1)[None].contiguous() for image in images)
    return model(*(tensor / 127.5 - 1 for tensor in tensors)).item()


model, rows = load_model(*sys.argv[1:]).to(DEVICE), []
for truth, render, mask in read_pairs():
    rows.append({"lpips": distance(truth, render)})
    if mask.any():
        box = box_of(mask)
        rows[-1]["lpips_d"] = distance(truth[box], render[box])
print_means(rows)
