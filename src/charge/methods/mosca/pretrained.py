"""Depth and tracks from pretrained networks, run by their makers' own code."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import interpolate

from charge.errors import ChargeError
from charge.methods.mosca.tracks import Tracks
from charge.runtime.progress import progress

_OR_CLASSICAL = "Or do without, with --set priors=classical."
_TRACKER_FILE = "bootstapir_checkpoint_v2"
_TRACKER_PX, _QUERIES_AT_ONCE = 256, 256
_DEPTH_PX, _DEPTH_PATCH_PX = 518, 14
_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _resized(image: np.ndarray, size: tuple[int, int], device: torch.device) -> Tensor:
    """(1, 3, H, W) from 0 to 1."""
    pixels = torch.tensor(image, device=device).permute(2, 0, 1)[None] / 255
    return interpolate(pixels, size, mode="bicubic", antialias=True).clamp(0, 1)


def _no_weights(name: str, setting: str, error: object) -> ChargeError:
    cause = str(error).strip().partition("\n")[0][:200]
    return ChargeError(
        f"Cannot load the weights {name} ({cause}). With --set {setting}=FOLDER, name their folder. "
        + _OR_CLASSICAL
    )


class DepthNetwork:
    """Depth Anything, in the form that transformers loads."""

    def __init__(self, name: str, device: torch.device) -> None:
        try:
            from transformers import DepthAnythingForDepthEstimation as Network
        except ImportError:
            raise ChargeError(
                f"MoSca's depth model needs: pip install transformers. {_OR_CLASSICAL}"
            ) from None
        try:
            loaded: Any = Network.from_pretrained(name, use_safetensors=True, output_loading_info=True)
        except (OSError, ValueError, RuntimeError) as error:
            raise _no_weights(name, "depth_model", error) from error
        if missing := loaded[1]["missing_keys"]:  # which transformers would fill with random numbers
            raise _no_weights(name, "depth_model", f"{min(missing)} is not among them")
        self._network, self._device = loaded[0].to(device).eval(), device

    @torch.no_grad()
    def __call__(self, image: np.ndarray) -> np.ndarray:
        """(H, W) inverse depth, up to a scale and a shift."""
        size = image.shape[:2]
        height, width = (
            _DEPTH_PATCH_PX * round(side * _DEPTH_PX / min(size) / _DEPTH_PATCH_PX) for side in size
        )
        mean, deviation = torch.tensor(_IMAGENET, device=self._device)[..., None, None]
        pixels = _resized(image, (height, width), self._device)
        output = self._network((pixels - mean) / deviation).predicted_depth
        if self._network.config.depth_estimation_type == "metric":
            output = 1 / output.clamp_min(1e-3)
        return interpolate(output[None], size, mode="nearest-exact")[0, 0].cpu().numpy()


class Tracker:
    """BootsTAPIR."""

    def __init__(self, name: str, device: torch.device) -> None:
        try:
            from tapnet.torch.tapir_model import TAPIR
        except ImportError as error:
            raise ChargeError(
                f"MoSca's tracker needs its makers' code ({error}): install github.com/google-deepmind/"
                f"tapnet with pip's --no-deps, and Charge's extra `priors`. {_OR_CLASSICAL}"
            ) from None
        self._network, self._device = TAPIR(pyramid_level=1).to(device).eval(), device
        try:
            self._network.load_state_dict(self._weights(name))
        except Exception as error:  # the hub's transports and the loaders share no base class
            raise _no_weights(name, "track_model", error) from error

    @staticmethod
    def _weights(name: str) -> dict[str, Tensor]:
        from huggingface_hub import hf_hub_download

        if (path := Path(name, f"{_TRACKER_FILE}.safetensors")).exists():
            return load_file(path)
        is_folder = path.parent.is_dir()
        file = path.with_suffix(".pt") if is_folder else hf_hub_download(name, f"{_TRACKER_FILE}.pt")
        # Its makers publish no other form. This loader builds tensors alone, and runs nothing from the file.
        return torch.load(file, map_location="cpu", weights_only=True)

    @torch.no_grad()
    def __call__(self, images: Sequence[np.ndarray], queries: np.ndarray) -> Tracks:
        """Follow (P, 3) queries of frame, x and y."""
        network, size = self._network, (_TRACKER_PX, _TRACKER_PX)
        zoom = _TRACKER_PX / np.array(images[0].shape[1::-1])
        frames = torch.cat([_resized(image, size, self._device) for image in images])
        video = frames.permute(0, 2, 3, 1)[None] * 2 - 1
        grids = network.get_feature_grids(video, False)
        wanted = torch.tensor(np.column_stack([queries[:, 0], (queries[:, 1:] * zoom)[:, ::-1]])).to(video)
        pixels, visible = [], []
        with progress("Tracking", -(-len(wanted) // _QUERIES_AT_ONCE)) as advance:
            for part in wanted[None].split(_QUERIES_AT_ONCE, dim=1):
                features = network.get_query_features(video, False, part, grids)
                found = network.estimate_trajectories(size, False, grids, features, part, 32)
                hidden, unsure = (found[key][-1][0].sigmoid() for key in ("occlusion", "expected_dist"))
                pixels.append(found["tracks"][-1][0].cpu().numpy() / zoom)
                visible.append(((1 - hidden) * (1 - unsure) > 0.5).cpu().numpy())
                advance()
        return Tracks(np.concatenate(pixels).astype(np.float32), np.concatenate(visible))
