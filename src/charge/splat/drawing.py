"""Drawing Gaussians that were made elsewhere, whose harmonics may go up to degree 4."""

from dataclasses import replace
from math import pi, sqrt

import numpy as np
import torch
from torch import Tensor

from charge.data.splats import Splats
from charge.geometry.camera import Camera
from charge.splat.ply import as_gaussians
from charge.splat.rasteriser import rasterise


class Drawing:
    def __init__(self, splats: Splats, device: torch.device) -> None:
        self._gaussians = as_gaussians(splats, device)
        self._fourth = torch.from_numpy(np.ascontiguousarray(splats.harmonics[:, 16:], np.float32)).to(device)

    @torch.no_grad()
    def draw(self, camera: Camera, background: float) -> np.ndarray:
        """float32 (H, W, 3), from 0 to 1."""
        gaussians = self._gaussians
        if self._fourth.numel() and gaussians.harmonics is not None:
            # From one place, a Gaussian's higher harmonics are just more of its constant one.
            offsets = gaussians.means - gaussians.means.new_tensor(camera.position)
            basis = _fourth_degree(torch.nn.functional.normalize(offsets, eps=1e-30)) * sqrt(4 * pi)
            harmonics = gaussians.harmonics.clone()
            harmonics[:, 0] += (basis[..., None] * self._fourth).sum(dim=1)
            gaussians = replace(gaussians, harmonics=harmonics)
        image = rasterise(gaussians, camera, background=[background] * 3, with_depth=False).image
        return image.clamp(0, 1).cpu().numpy()


def _fourth_degree(directions: Tensor) -> Tensor:
    """(N, 9) real harmonics, for orders -4 to 4, with the Condon-Shortley phase."""
    x, y, z = directions.unbind(dim=1)
    xx, yy, zz = x * x, y * y, z * z
    harmonics = [  # pi times the square of the norm, and the polynomial
        (315 / 16, x * y * (xx - yy)),
        (315 / 32, -y * z * (3 * xx - yy)),
        (45 / 16, x * y * (7 * zz - 1)),
        (45 / 32, -y * z * (7 * zz - 3)),
        (9 / 256, zz * (35 * zz - 30) + 3),
        (45 / 32, -x * z * (7 * zz - 3)),
        (45 / 64, (xx - yy) * (7 * zz - 1)),
        (315 / 32, -x * z * (xx - 3 * yy)),
        (315 / 256, xx * (xx - 3 * yy) - yy * (3 * xx - yy)),
    ]
    return torch.stack([sqrt(square / pi) * polynomial for square, polynomial in harmonics], dim=1)
