"""Small networks whose weights are a model's shared parameters, and the part of space that they resolve."""

from collections.abc import Mapping
from math import sqrt

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from charge.splat.initial.points import Points
from charge.splat.model import Model

_MIN_CHANGING = 50
_BOX_MARGIN = 0.25


def add_layers(model: Model, shapes: Mapping[str, tuple[int, int]]) -> None:
    """Layers of (outputs, inputs). Those named `….out` start at zero, so at first nothing deforms."""
    rng = model.rng("network")
    for name, shape in shapes.items():
        bound = 0 if name.endswith(".out") else sqrt(6 / sum(shape))
        model.shared.tensors[f"network.{name}.weight"] = model.tensor(rng.uniform(-bound, bound, shape), True)
        model.shared.tensors[f"network.{name}.bias"] = model.tensor(np.zeros(shape[0]), trained=True)


def layer(model: Model, name: str, inputs: Tensor) -> Tensor:
    return linear(inputs, model.shared[f"network.{name}.weight"], model.shared[f"network.{name}.bias"])


def add_box(model: Model, points: Points) -> None:
    """The centre and half-sides of what changes. Around everything, no detail would be resolved."""
    chosen = points.changing if points.changing.sum() >= _MIN_CHANGING else points.is_seen
    positions = model.clip.from_world(points.positions[chosen])
    distances = np.linalg.norm(positions, axis=1)
    low, high = np.quantile(positions[distances <= 3 * np.median(distances)], [0.01, 0.99], axis=0)
    sides = high - low + _BOX_MARGIN * max(high - low) + 1e-3
    model.shared.tensors["box"] = model.tensor([(low + high) / 2, sides / 2])


def encoded(values: Tensor, octaves: int) -> Tensor:
    """(N, D) values, and the sines and cosines of their first multiples by powers of two."""
    angles = torch.cat([values * 2**octave for octave in range(octaves)], dim=1)
    return torch.cat([values, angles.sin(), angles.cos()], dim=1)
