"""What the rasteriser draws: Gaussians in the world, and their footprints in one image."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from charge.errors import ChargeError

_DEGREE_OF_COUNT = {1: 0, 4: 1, 9: 2, 16: 3}


class InvalidGaussiansError(ChargeError):
    """A value cannot be drawn, which is how a diverged optimisation shows."""


@dataclass(frozen=True, eq=False)
class Gaussians:
    """N Gaussians at one instant, after activation. All is float32, but the means may be float64."""

    means: Tensor  # (N, 3), in the world
    quaternions: Tensor  # (N, 4), wxyz, of any length but zero
    scales: Tensor  # (N, 3) standard deviations; the sign is ignored
    opacities: Tensor  # (N,)
    harmonics: Tensor | None = None  # (N, 1 | 4 | 9 | 16, 3), drawn as three channels of colour
    channels: Tensor | None = None  # (N, C), drawn as they are, after any colour

    def __post_init__(self) -> None:
        count = len(self.means)
        shapes: dict[str, list[tuple[int, ...]]] = {
            "means": [(count, 3)],
            "quaternions": [(count, 4)],
            "scales": [(count, 3)],
            "opacities": [(count,)],
            "harmonics": [(count, terms, 3) for terms in _DEGREE_OF_COUNT],
        }
        if self.channels is not None:
            shapes["channels"] = [(count, max(self.channels.shape[-1], 1))]
        elif self.harmonics is None:
            raise ValueError("Gaussians need harmonics, channels or both")
        for name, tensor in self.tensors().items():
            if tensor.shape not in shapes[name]:
                allowed = " or ".join(map(str, shapes[name]))
                raise ValueError(f"{name} has shape {tuple(tensor.shape)}, and must have {allowed}")
            if tensor.dtype != torch.float32 and (name, tensor.dtype) != ("means", torch.float64):
                raise ValueError(f"{name} is {tensor.dtype}, and must be torch.float32")
            if tensor.device != self.means.device:
                raise ValueError(f"{name} is on {tensor.device}, but means is on {self.means.device}")

    def tensors(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in vars(self).items() if tensor is not None}

    @property
    def max_degree(self) -> int:
        return 0 if self.harmonics is None else _DEGREE_OF_COUNT[self.harmonics.shape[1]]

    @torch.no_grad()
    def finite_if_valid(self) -> dict[str, Tensor]:
        return self.tensors() | {"quaternions": torch.linalg.vector_norm(self.quaternions, dim=1).log_()}

    def require_valid_values(self) -> None:
        """Refuse what the kernels would silently leave out of the image."""
        for name, tensor in self.finite_if_valid().items():
            rows = (~tensor.isfinite()).nonzero()[:, 0].unique()
            if len(rows):
                fault = "zero, NaN or infinite" if name == "quaternions" else "NaN or infinite"
                raise InvalidGaussiansError(
                    f"The {name} of {len(rows)} of {len(tensor)} Gaussians are {fault}, first in row "
                    f"{int(rows[0])}. If they are being trained, lower the learning rates."
                )


class Footprints(NamedTuple):
    """Gaussians projected into one image. Rows whose radii are zero hold nothing meaningful."""

    positions_px: Tensor  # (N, 2)
    shapes: Tensor  # (N, 3): the 2D covariance, in the form that the device's own kernels blend
    opacities: Tensor  # (N,), after any compensation for blur
    depths_z: Tensor  # (N,)
    radii_px: Tensor  # (N, 2) int32
