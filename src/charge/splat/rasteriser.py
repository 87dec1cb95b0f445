"""The one differentiable function from Gaussians and a camera to an image, on either device."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

from charge.geometry.camera import Camera
from charge.splat import cuda
from charge.splat.cpu import backend as cpu
from charge.splat.gaussians import Gaussians, InvalidGaussiansError


@dataclass(frozen=True, eq=False)
class Rendering:
    image: Tensor  # (H, W, C): the harmonics' colour, then the other channels, over the background
    alpha: Tensor  # (H, W)
    radii_px: Tensor  # (N, 2) int32 half-width and half-height; zero for a Gaussian that is out of view
    _weighted_depth_z: Tensor | None
    _positions_px: Tensor

    @property
    def visible(self) -> Tensor:
        """(N,) whether each Gaussian reaches into the image, hidden behind others or not."""
        return self.radii_px[:, 0] > 0

    @property
    def weighted_depth_z(self) -> Tensor:
        """(H, W) the centres' depths, blended like a channel: depth times alpha, and finite everywhere."""
        if self._weighted_depth_z is None:
            raise RuntimeError("This rendering has no depth: it was made with with_depth=False")
        return self._weighted_depth_z

    @property
    def depth_z(self) -> Tensor:
        """(H, W) the mean depth of what each pixel shows, and `inf` where it shows nothing."""
        drawn = self.alpha > 0
        return torch.where(drawn, self.weighted_depth_z / torch.where(drawn, self.alpha, 1), torch.inf)

    def position_gradient_px(self) -> Tensor:
        """(N, 2) the loss's gradient in each Gaussian's position in the image, after `backward`."""
        if self._positions_px.grad is None:
            raise RuntimeError("Call backward on a loss of this rendering first")
        return self._positions_px.grad


def rasterise(
    gaussians: Gaussians,
    camera: Camera,
    *,
    degree: int | None = None,
    background: Tensor | Sequence[float] | None = None,
    near_z: float = 0.0,
    blur_px2: float = 0.3,
    compensate_blur: bool = False,
    with_depth: bool = True,
) -> Rendering:
    """Draw the Gaussians on the device that holds them.

    `degree` is the highest degree of harmonics to use, by default all. `background` has one value for each
    channel of the image, by default zero. Gaussians whose centre is no deeper than `near_z` are left out.
    `blur_px2` is a variance added to every footprint, and `compensate_blur` dims each to keep its integral.
    """
    degree = gaussians.max_degree if degree is None else degree
    if not 0 <= degree <= gaussians.max_degree:
        raise ValueError(f"degree is {degree}, but the harmonics allow 0 to {gaussians.max_degree}")
    if not (near_z >= 0 and 0 < blur_px2 < np.inf):
        raise ValueError(f"near_z must be 0 or more and blur_px2 positive, not {near_z} and {blur_px2}")
    _require_pinhole(camera)

    backend = _backend(gaussians.means.device)
    footprints, colours = backend.project(gaussians, camera, degree, near_z, blur_px2, compensate_blur)
    if footprints.positions_px.requires_grad:
        footprints.positions_px.retain_grad()

    columns = [column for column in (colours, gaussians.channels) if column is not None]
    count = sum(column.shape[1] for column in columns)
    if with_depth:
        columns.append(footprints.depths_z[:, None])
    features = torch.cat(columns, dim=1) if len(columns) > 1 else columns[0]
    if background is not None:
        background = torch.as_tensor(background, dtype=torch.float32, device=features.device)
        if background.shape != (count,):
            raise ValueError(f"background has shape {tuple(background.shape)}, and must have ({count},)")
        background = torch.nn.functional.pad(background, (0, features.shape[1] - count))

    # Projection is safe with any values. A GPU must be waited for here in any case, to count its tiles.
    if not backend.looks_valid(gaussians, footprints):
        gaussians.require_valid_values()
        raise InvalidGaussiansError("Some Gaussians are too large for float32. Lower the learning rates.")
    image, alpha = backend.blend(footprints, features, background, camera)
    weighted_depth_z = None
    if with_depth:
        image, weighted_depth_z = image[..., :count], image[..., count]
    return Rendering(image, alpha, footprints.radii_px, weighted_depth_z, footprints.positions_px)


def _backend(device: torch.device) -> ModuleType:
    if device.type == "cuda":
        return cuda
    if device.type != "cpu":
        raise ValueError(f"Gaussians are drawn on a CPU or a CUDA device, and these are on {device}")
    return cpu


def _require_pinhole(camera: Camera) -> None:
    (fx, _, cx), (_, fy, cy), _ = camera.K
    if not (np.isfinite(camera.K).all() and np.isfinite(camera.world_from_camera).all()):
        raise ValueError("The camera's K and world_from_camera must be finite")
    if not (fx > 0 and fy > 0 and np.array_equal(camera.K, [[fx, 0, cx], [0, fy, cy], [0, 0, 1]])):
        raise ValueError(f"K must have positive focal lengths and no skew, and is {camera.K.tolist()}")
    if camera.width < 1 or camera.height < 1:
        raise ValueError(f"The camera's image is empty: {camera.width}x{camera.height}")
