"""How each network is imported, fed and called, through its makers' own functions.

Outputs keep the makers' names and conventions, without the batch axis. Each call returns the cameras first,
and then the rest.
"""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

Outputs = dict[str, Any]


def _imported(module: str, name: str) -> Any:
    return getattr(import_module(module), name)


def _half_precision(device: torch.device) -> Any:
    """As the makers' demos choose it."""
    on_gpu = device.type == "cuda"
    is_old = on_gpu and torch.cuda.get_device_capability(device)[0] < 8
    return torch.autocast("cuda", torch.float16 if is_old else torch.bfloat16, enabled=on_gpu)


class Network:
    """Making one imports all that it needs, which is the test of an installation."""

    kind: Any
    read: Callable[[list[str]], torch.Tensor]  # to (1, S, 3, H, W), from 0 to 1

    def prepare(self, model: Any, device: torch.device) -> None:
        pass

    def call(self, model: Any, images: torch.Tensor) -> tuple[Outputs, Outputs]:
        raise NotImplementedError


class Vggt(Network):
    def __init__(self) -> None:
        self.kind = _imported("vggt.models.vggt", "VGGT")
        self._decode = _imported("vggt.utils.pose_enc", "pose_encoding_to_extri_intri")
        load = _imported("vggt.utils.load_fn", "load_and_preprocess_images")
        self.read = lambda paths: load(paths)[None]

    def call(self, model: Any, images: torch.Tensor) -> tuple[Outputs, Outputs]:
        with _half_precision(images.device):
            out = model(images)
        extrinsic, intrinsic = self._decode(out["pose_enc"].float(), images.shape[-2:])
        return {"extrinsic": extrinsic[0], "intrinsic": intrinsic[0]}, {"depth": out["depth"][0]}


class Pi3(Network):
    def __init__(self) -> None:
        self.kind = _imported("pi3.models.pi3", "Pi3")
        load = _imported("pi3.utils.basic", "load_images_as_tensor")
        self.read = lambda paths: load(str(Path(paths[0]).parent), interval=1)[None]

    def call(self, model: Any, images: torch.Tensor) -> tuple[Outputs, Outputs]:
        with _half_precision(images.device):
            out = model(images)
        return {"camera_poses": out["camera_poses"][0]}, {"local_points": out["local_points"][0]}


class AnySplat(Network):
    def __init__(self) -> None:
        self.kind = _imported("src.model.model.anysplat", "AnySplat")
        # The loader of its pose evaluation. Its demo's keeps only a central square.
        load = _imported("src.model.encoder.vggt.utils.load_fn", "load_and_preprocess_images")
        self.read = lambda paths: load(paths)[None]

    def prepare(self, model: Any, device: torch.device) -> None:
        model.encoder.distill = False
        if device.type == "cpu":  # Its cast to bfloat16 relies on CUDA's autocast.
            model.encoder.aggregator.float().register_forward_pre_hook(
                lambda _, inputs: (inputs[0].float(), *inputs[1:])
            )

    def call(self, model: Any, images: torch.Tensor) -> tuple[Outputs, Outputs]:
        out = model.encoder(images, global_step=0)  # `model.inference` drops the depth
        parts = "means", "rotations", "scales", "opacities", "harmonics"
        rest = {name: getattr(out.gaussians, name)[0] for name in parts}
        cameras = {name: out.pred_context_pose[name][0] for name in ("extrinsic", "intrinsic")}
        return cameras, {"depth": out.depth_dict["depth"][0], **rest}


class WorldMirror(Network):
    def __init__(self) -> None:
        self.kind = _imported("src.models.models.worldmirror", "WorldMirror")
        self.read = _imported("src.utils.inference_utils", "prepare_images_to_tensor")

    def call(self, model: Any, images: torch.Tensor) -> tuple[Outputs, Outputs]:
        with _half_precision(images.device):
            out = model({"img": images}, cond_flags=[0, 0, 0])
        rest = {name: out["splats"][name][0] for name in ("means", "quats", "scales", "opacities", "sh")}
        cameras = {name: out[name][0] for name in ("camera_poses", "camera_intrs")}
        return cameras, {"depth": out["depth"][0], **rest}


NETWORKS = {"vggt": Vggt, "pi3": Pi3, "anysplat": AnySplat, "worldmirror": WorldMirror}
