"""`4dgs`: 4D Gaussian Splatting (Wu et al., 2024). Canonical Gaussians, deformed by a HexPlane field."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor

from charge.data.view import View
from charge.methods.splatting import QUICK, QUICK_MONO, QUICK_SPARSE, Splatting
from charge.splat import hexplane, networks
from charge.splat.frames import Frames
from charge.splat.gaussians import Gaussians
from charge.splat.initial.points import Points
from charge.splat.model import Drawn, Model, Rates, activated
from charge.splat.settings import Count, Rate, Share, Step, Weight, decayed, first_stage

Levels = Annotated[tuple[Annotated[int, Meta(ge=1, le=16)], ...], Meta(min_length=1, max_length=8)]


class HexplaneModel(Model["HexplaneGaussians"]):
    @property
    def is_fine(self) -> bool:
        return self.step > self.settings.coarse_steps

    @property
    def stage_step(self) -> int:
        return self.step - self.settings.coarse_steps * self.is_fine

    @property
    def stage_steps(self) -> int:
        return self.settings.steps - self.settings.coarse_steps * self.is_fine

    def initialise(self, points: Points, views: Sequence[View]) -> None:
        super().initialise(points, views)
        s, rng = self.settings, self.rng("field")
        time_rows = max(s.time_rows or (self.clip.frames + 1) // 2, 2)
        values = {}
        for index, level in enumerate(s.levels):
            size = s.resolution * level
            values[f"planes.space{index}"] = rng.uniform(0.1, 0.5, (3, size, size, s.channels))
            values[f"planes.time{index}"] = np.ones((3, time_rows, size, s.channels))
        layers = {"trunk": (s.width, s.channels * len(s.levels))}
        for name in self._deformed():
            layers |= {
                f"{name}.hidden": (s.width, s.width),
                f"{name}.out": (self.cloud[name][0].numel(), s.width),
            }
        self.shared.tensors = {name: self.tensor(value, trained=True) for name, value in values.items()}
        networks.add_layers(self, layers)
        self.shared["network.trunk.weight"].detach().mul_(s.trunk_gain)
        networks.add_box(self, points)

    def _deformed(self) -> list[str]:
        appearance = ["opacity_logits", "harmonics"] * self.settings.deform_appearance
        return ["positions", "log_scales", "quaternions", *appearance]

    def _planes(self, kind: str) -> list[Tensor]:
        return [self.shared[f"planes.{kind}{index}"] for index in range(len(self.settings.levels))]

    def features(self, means: Tensor, time: float) -> Tensor:
        centre, half_sides = self.shared["box"]
        return hexplane.features(
            (means - centre) / half_sides, time, self._planes("space"), self._planes("time")
        )

    def gaussians(self, time: float) -> Gaussians:
        rows = dict(self.cloud.tensors)
        if self.is_fine:
            features = self.features(rows["positions"] * rows["reach"], time)
            trunk = networks.layer(self, "trunk", features).relu_()
            for name in self._deformed():
                hidden = networks.layer(self, f"{name}.hidden", trunk).relu_()
                change = networks.layer(self, f"{name}.out", hidden)
                gain = 1 if name == "positions" else self.settings.shape_gain
                rows[name] = rows[name].add(change.view_as(rows[name]), alpha=gain)
        return activated(rows)

    def penalty(self, drawn: Sequence[Drawn]) -> Tensor | None:
        s = self.settings
        if not self.is_fine:
            return None
        terms = [s.space_smoothness * hexplane.roughness(planes) for planes in self._planes("space")]
        for planes in self._planes("time"):
            terms += [
                s.time_smoothness * hexplane.roughness(planes),
                s.stillness * 3 * (planes - 1).abs().mean(),
            ]
        return torch.stack(terms).sum()

    def rates(self) -> Rates:
        s = self.settings
        fall = decayed(1, 0.1, self.decay_share)
        return super().rates() | {"planes": s.plane_rate * fall, "network": s.network_rate * fall}

    def adapt(self, drawn: Sequence[Drawn], frames: Frames) -> None:
        super().adapt(drawn, frames)
        if self.step == self.settings.coarse_steps:
            self.cloud.forget_momentum()
            self.cloud["pull"].zero_()


@dataclass(kw_only=True)
class HexplaneGaussians(Splatting):
    """The defaults are the settings for Neural 3D Video."""

    model_type: ClassVar[type[Model]] = HexplaneModel

    steps: Count = 17_000  # of both stages
    coarse_steps: Step = 3000
    decay_steps: Step = 20_000
    batch: Count = 4
    initial_points: Count = 40_000
    initial_instants: Step = 3
    ssim_weight: Share = 0.0
    densify_until: Step = 10_000
    max_gaussians: Count = 360_000
    prune_above: Step = 200_000
    reset_every: Step = 0

    resolution: Annotated[int, Meta(ge=2, le=512)] = 64
    levels: Levels = (1, 2)
    channels: Annotated[int, Meta(ge=16, le=256, multiple_of=16)] = 16
    time_rows: Annotated[int, Meta(ge=0, le=10_000)] = 150  # 0 for half the number of frames
    width: Annotated[int, Meta(ge=1, le=4096)] = 128
    deform_appearance: bool = True
    shape_gain: Rate = 1.0
    trunk_gain: Rate = 1.0  # The features start so small that a high rate on the biases switches units off.
    space_smoothness: Weight = 2e-4
    time_smoothness: Weight = 1e-3
    stillness: Weight = 1e-4
    plane_rate: Rate = 1.6e-3
    network_rate: Rate = 1.6e-4

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "paper/mono": {"levels": (1, 2, 4), "deform_appearance": False, "batch": 2},
        "quick/sparse": QUICK_SPARSE,
        "quick/mono": QUICK_MONO,
        "quick": QUICK
        | {
            "trunk_gain": 10.0,
            "densify_until": 3000,
            "steps": 5000,
            "coarse_steps": 300,
            "decay_steps": 0,
            "batch": 1,
            "time_rows": 0,
            "width": 32,
            "resolution": 32,
            "degree": 2,
            "deform_appearance": False,
            "ssim_weight": 0.2,
            "prune_above": 0,
            "plane_rate": 0.02,
            "network_rate": 0.001,
            "shape_gain": 3.0,
            "max_gaussians": 35000,
            "initial_points": 30000,
        },
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        self.coarse_steps = first_stage(self.coarse_steps, self.steps)
