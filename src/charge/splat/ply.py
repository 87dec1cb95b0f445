"""Gaussians to and from NumPy arrays and PLY files."""

from pathlib import Path

import numpy as np
import torch

from charge.data.splats import Splats, read_splats, write_splats
from charge.splat.conventions import MIN_ALPHA
from charge.splat.gaussians import Gaussians


def as_splats(gaussians: Gaussians) -> Splats:
    """Gaussians that are too faint to draw are left out."""
    shown = gaussians.opacities >= MIN_ALPHA
    tensors = gaussians.tensors().items()
    return Splats(
        **{name: tensor.detach()[shown].cpu().numpy() for name, tensor in tensors if name != "channels"}
    )


def as_gaussians(splats: Splats, device: torch.device | str = "cpu") -> Gaussians:
    """Harmonics of degree 4, which the rasteriser does not draw, are left out."""
    arrays = vars(splats) | {"harmonics": splats.harmonics[:, :16]}
    return Gaussians(
        **{
            name: torch.from_numpy(np.ascontiguousarray(a, np.float32)).to(device)
            for name, a in arrays.items()
        }
    )


def write_ply(path: Path, gaussians: Gaussians, comments: list[str] | None = None) -> None:
    write_splats(path, as_splats(gaussians), comments)


def read_ply(path: Path | str) -> Gaussians:
    return as_gaussians(read_splats(Path(path)))
