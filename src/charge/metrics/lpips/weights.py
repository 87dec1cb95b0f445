"""The networks behind LPIPS: their shapes, and finding, loading and verifying their weights."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from charge.errors import ChargeError
from charge.runtime.progress import notify

NORM_EPSILON = 1e-10  # added to a feature vector's length before dividing by it
_INPUT_SHIFT = np.array([-0.030, -0.088, -0.188])
_INPUT_SCALE = np.array([0.458, 0.448, 0.450])
_FILE_NAME = "model.safetensors"


class Conv(NamedTuple):
    """A convolution followed by ReLU. `position` is its place in torchvision's `features`."""

    position: int
    channels: int
    kernel_px: int = 3
    stride_px: int = 1
    padding_px: int = 1


@dataclass(frozen=True)
class Backbone:
    name: str  # torchvision's
    stages: tuple[tuple[Conv, ...], ...]  # LPIPS compares each stage's output
    pools_px: tuple[int, ...]  # the max-pool after each stage, of stride 2; 0 for none
    min_side_px: int
    sha256: str | None = None  # of the convolutions' tensors, where it is known
    repository: str | None = None  # on huggingface.co


VGG16 = Backbone(
    name="vgg16",
    stages=(
        (Conv(0, 64), Conv(2, 64)),
        (Conv(5, 128), Conv(7, 128)),
        (Conv(10, 256), Conv(12, 256), Conv(14, 256)),
        (Conv(17, 512), Conv(19, 512), Conv(21, 512)),
        (Conv(24, 512), Conv(26, 512), Conv(28, 512)),
    ),
    pools_px=(2, 2, 2, 2, 2),
    min_side_px=16,
    sha256="40acdda7c6b05249f81637b2571671ce938507c5f986db17af374cf62a2f42a6",
    repository="timm/vgg16.tv_in1k",
)
ALEXNET = Backbone(
    name="alexnet",
    stages=(
        (Conv(0, 64, kernel_px=11, stride_px=4, padding_px=2),),
        (Conv(3, 192, kernel_px=5, padding_px=2),),
        (Conv(6, 384),),
        (Conv(8, 256),),
        (Conv(10, 256),),
    ),
    pools_px=(3, 3, 0, 0, 0),
    min_side_px=31,
)
# The backbone, and the value that black maps to. The 3D Gaussian Splatting code passes [0, 1] unscaled.
_VARIANTS = {"vgg": (VGG16, -1), "vgg-unscaled": (VGG16, 0), "alex": (ALEXNET, -1)}


class Layer(NamedTuple):
    conv: Conv
    weight: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True)
class Network:
    backbone: Backbone
    input_gain: np.ndarray  # (3,): the first layer's input is level × gain + offset
    input_offset: np.ndarray
    stages: list[list[Layer]]
    channel_weights: list[np.ndarray]  # for each stage
    description: dict[str, Any]  # for a result


def load_network(variant: str, location: Path | None) -> Network:
    if variant not in _VARIANTS:
        raise ChargeError(f"There is no LPIPS variant {variant!r}. Choose from {', '.join(_VARIANTS)}.")
    backbone, black = _VARIANTS[variant]
    stages, checksum = load_backbone(backbone, location)
    return Network(
        backbone,
        input_gain=((1 - black) / 255 / _INPUT_SCALE).astype(np.float32),
        input_offset=((black - _INPUT_SHIFT) / _INPUT_SCALE).astype(np.float32),
        stages=stages,
        channel_weights=load_linear_layers(backbone),
        description={
            "backbone": backbone.name,
            "version": "0.1",
            "input_range": [black, 1],
            "checksum": f"sha256:{checksum}",
        },
    )


def load_linear_layers(backbone: Backbone) -> list[np.ndarray]:
    """LPIPS v0.1's weight for each channel of each stage. `linear/LICENSE` credits their authors."""
    tensors = load_file(Path(__file__).with_name("linear") / "v0.1.safetensors")
    return [tensors[f"{backbone.name}.{stage}"] for stage in range(len(backbone.stages))]


def load_backbone(backbone: Backbone, location: Path | None) -> tuple[list[list[Layer]], str]:
    """Each stage's layers and their checksum, from a folder or file, or else from huggingface.co."""
    path = _from_hub(backbone) if location is None else Path(location).expanduser()
    path = path / _FILE_NAME if path.is_dir() else path
    try:
        stages = _read_stages(backbone, path)
    except (OSError, SafetensorError, TypeError, ValueError) as error:
        raise ChargeError(f"{path}: cannot read {backbone.name} ({error}). {_remedy(backbone)}") from error
    digest = hashlib.sha256()
    for layers in stages:
        for layer in layers:
            digest.update(layer.weight.data)
            digest.update(layer.bias.data)
    if backbone.sha256 not in (None, digest.hexdigest()):
        raise ChargeError(
            f"{path}: the checksum is not that of the ImageNet weights that LPIPS was calibrated on. "
            + _remedy(backbone)
        )
    return stages, digest.hexdigest()


def _read_stages(backbone: Backbone, path: Path) -> list[list[Layer]]:
    with safe_open(path, "numpy") as file:

        def read(name: str, *shape: int) -> np.ndarray:
            tensor = file.get_tensor(name)
            if tensor.shape != shape or tensor.dtype != np.float32 or not np.isfinite(tensor).all():
                raise ValueError(f"{name} is not finite float32 of shape {shape}")
            return tensor

        stages: list[list[Layer]] = []
        inputs = 3
        for convs in backbone.stages:
            stages.append([])
            for conv in convs:
                name, side = f"features.{conv.position}", conv.kernel_px
                weight = read(f"{name}.weight", conv.channels, inputs, side, side)
                stages[-1].append(Layer(conv, weight, read(f"{name}.bias", conv.channels)))
                inputs = conv.channels
    return stages


def _from_hub(backbone: Backbone) -> Path:
    import huggingface_hub

    if backbone.repository is None:
        raise ChargeError(f"The weights of {backbone.name} are not downloaded. {_remedy(backbone)}")
    cached = huggingface_hub.try_to_load_from_cache(backbone.repository, _FILE_NAME)
    if isinstance(cached, str):
        return Path(cached)
    notify(f"Downloading {backbone.repository} from huggingface.co, once, for LPIPS")
    try:
        return Path(huggingface_hub.hf_hub_download(backbone.repository, _FILE_NAME))
    except Exception as error:  # the client's transports share no base class
        raise ChargeError(
            f"Cannot download {backbone.repository} from huggingface.co ({type(error).__name__}). "
            + _remedy(backbone)
        ) from error


def _remedy(backbone: Backbone) -> str:
    source = f"from {backbone.repository}, or " if backbone.repository else ""
    return (
        f"With --lpips-weights, name a folder that holds {_FILE_NAME} ({source}the state dict of "
        f"torchvision's pretrained {backbone.name} under that name), or leave lpips out of the metrics."
    )
