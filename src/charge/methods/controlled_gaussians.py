"""`sc-gs`: Sparse-Controlled Gaussian Splatting (Huang et al., 2024). A network moves control points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from msgspec import Meta
from torch import Tensor

from charge.data.view import View
from charge.geometry.sampling import farthest_points
from charge.methods import control_points
from charge.methods.deformable_gaussians import DeformableGaussians, DeformableModel
from charge.methods.tables import blended
from charge.splat.frames import Frames
from charge.splat.gaussians import Gaussians
from charge.splat.initial.points import Points
from charge.splat.model import Drawn, Model, Rates, activated
from charge.splat.parameters import Cloud
from charge.splat.settings import Count, Rate, Step, Weight, decayed, first_stage

_TRAJECTORY_TIMES = 16
_RIGIDITY_WINDOW = 0.05
_HYPER_START = 1e-2
_MOVING_SHARE = 0.75  # of the controls, among the points that change


class ControlledModel(DeformableModel["ControlledGaussians"]):
    """In the first stage the cloud is the controls themselves, drawn as balls, and the Gaussians wait."""

    other_cloud_names: ClassVar[tuple[str, ...]] = ("controls", "waiting")
    outputs: ClassVar[int] = 14  # a shift, changes of the Gaussians' rotation and scale, and a local rotation

    @property
    def controls(self) -> Cloud:
        return self.other_clouds["controls"]

    @property
    def is_skinned(self) -> bool:
        return bool(self.controls.tensors)

    @property
    def stage_step(self) -> int:
        return self.step - self.settings.control_steps * self.is_skinned

    @property
    def stage_steps(self) -> int:
        return max(self.settings.steps - self.settings.control_steps, 1)

    def initialise(self, points: Points, views: Sequence[View]) -> None:
        super().initialise(points, views)
        self.other_clouds["waiting"].tensors = self.cloud.tensors
        self.cloud.tensors = self.initial_rows(points.select(self._first_controls(points)))

    def _first_controls(self, points: Points) -> np.ndarray:
        """Rows of the points, spread evenly over those that change and then over the others."""
        places = self._contracted(self.gaussians(0).means.detach()).cpu().numpy()
        chosen: list[int] = []
        for among, share in ((points.changing, _MOVING_SHARE), (~points.changing & points.is_seen, 1)):
            if len(rows := np.flatnonzero(among)):
                count = int(share * self.settings.controls) - len(chosen)
                chosen += rows[farthest_points(places[rows], count)].tolist()
        return np.array(chosen)

    def gaussians(self, time: float) -> Gaussians:
        s, still = self.settings, activated(self.cloud.tensors)
        if not self.is_skinned:
            means = self._moved(still.means, time) if self.step > s.warm_up else still.means
            return replace(still, means=means, scales=still.scales.mean(dim=1, keepdim=True).expand(-1, 3))
        positions, rows = self.controls["positions"], self.cloud["controls"]
        weights, outputs = self.weights(still.means), self.deformation(positions, time)
        if self.stage_step <= s.detached_steps:
            weights, outputs, positions = weights.detach(), outputs.detach(), positions.detach()
        shifts, changes, turns = outputs.split([3, 7, 4], dim=1)
        motion = turns + self.tensor([1, 0, 0, 0]), shifts * s.shift_gain
        means = control_points.skinned(still.means, positions, motion, rows, weights)
        return self.deformed(still, means, blended(changes.contiguous(), rows, weights))

    def _moved(self, positions: Tensor, time: float) -> Tensor:
        return positions + self.settings.shift_gain * self.deformation(positions, time)[:, :3]

    def _places(self, means: Tensor) -> tuple[Tensor, Tensor]:
        """The Gaussians' and the controls' coordinates, with learnt ones that tell touching parts apart."""
        own = torch.cat([means.detach(), self.cloud["hyper"]], dim=1)
        return own, torch.cat([self.controls["positions"].detach(), self.controls["hyper"]], dim=1)

    def weights(self, means: Tensor) -> Tensor:
        radii, strengths = self.controls["log_radii"].exp(), self.controls["strength_logits"].sigmoid()
        return control_points.skinning_weights(*self._places(means), radii, strengths, self.cloud["controls"])

    def _assign_controls(self) -> None:
        places = self._places(activated(self.cloud.tensors).means)
        self.cloud.tensors["controls"] = control_points.nearest(*places, control_points.NEIGHBOURS)

    def penalty(self, drawn: Sequence[Drawn]) -> Tensor | None:
        s = self.settings
        if self.is_skinned:
            weight = decayed(s.rigidity, s.rigidity / 10, 4 * self.stage_step / s.rigidity_until - 1)
            weight *= s.detached_steps < self.stage_step < s.rigidity_until
        else:
            weight = s.control_rigidity * (self.step > s.warm_up)
        if not weight:
            return None
        positions = self.controls["positions"] if self.is_skinned else activated(self.cloud.tensors).means
        times = drawn[0].frame.time + _RIGIDITY_WINDOW * (self.rng("rigidity").random(2) - 0.5)
        before, after = (self._moved(positions.detach(), time) for time in times.tolist())
        return weight * control_points.rigidity_error(before, after, s.link_length)

    def rates(self) -> Rates:
        s = self.settings
        return super().rates() | dict.fromkeys(("log_radii", "strength_logits", "hyper"), s.control_rate)

    def adapt(self, drawn: Sequence[Drawn], frames: Frames) -> None:
        s = self.settings
        if not self.is_skinned:
            if self.step < s.reduce_at and len(self.cloud) < s.control_growth * s.controls:
                self.control_density(drawn, s.control_growth * s.controls)
            if self.step == s.reduce_at:
                self._reduce()
            if self.step >= s.control_steps:
                self.begin_skinning()
            return
        if s.adapt_controls_every and self.stage_step % s.adapt_controls_every == 0 and self.is_densifying:
            self.adapt_controls()
        super().adapt(drawn, frames)
        if self.stage_step % s.neighbours_every == 0:
            self._assign_controls()

    def _reduce(self) -> None:
        """Keep the controls whose trajectories differ most."""
        means = activated(self.cloud.tensors).means
        times = np.linspace(0, 1, _TRAJECTORY_TIMES).tolist()
        paths = [self._contracted(self._moved(means, time)) for time in times]
        keep = torch.zeros(len(means), dtype=torch.bool, device=self.device)
        keep[farthest_points(torch.cat(paths, dim=1).cpu().numpy(), self.settings.controls).tolist()] = True
        self.cloud.replace_rows(keep)

    @torch.no_grad()
    def begin_skinning(self) -> None:
        s, positions = self.settings, activated(self.cloud.tensors).means
        others = control_points.nearest(positions, positions, control_points.NEIGHBOURS + 1)[:, -1]
        spacing = (positions - positions[others]).norm(dim=1).clamp_min(1e-3)
        self.cloud.restore(self.other_clouds["waiting"].state(with_optimiser=False))
        self.other_clouds["waiting"].restore({})
        rows = {
            "positions": positions,
            "log_radii": spacing.log(),
            "strength_logits": torch.zeros_like(spacing),
        }
        self.controls.tensors = {name: tensor.requires_grad_() for name, tensor in rows.items()}
        for cloud in (self.cloud, self.controls):
            cloud.tensors["hyper"] = self.tensor(np.full((len(cloud), s.hyper), _HYPER_START), trained=True)
        self._assign_controls()

    @torch.no_grad()
    def adapt_controls(self) -> None:
        """Where a control's Gaussians are pulled hard, add one amid them. Drop the unused."""
        s, controls, means = self.settings, self.controls, activated(self.cloud.tensors).means
        pull = self.cloud["pull"][:, :1] / self.cloud["pull"][:, 1:].clamp_min(1)
        # For each control, over its Gaussians: the weighted sums of their means, of their pulls and of 1.
        columns = torch.cat([means, pull, torch.ones_like(pull)], dim=1)
        weighted = (self.weights(means)[..., None] * columns[:, None]).flatten(0, 1)
        sums = means.new_zeros(len(controls), 5).index_add_(0, self.cloud["controls"].flatten(), weighted)
        used = sums[:, 4] > 0
        centres, pulls = sums[:, :3] / sums[:, 4:], torch.where(used, sums[:, 3] / sums[:, 4], 0)
        room = max(s.max_controls - int(used.sum()), 0)
        parents = pulls.argsort(descending=True, stable=True)[:room]
        parents = parents[pulls[parents] > s.densify_gradient]
        controls.replace_rows(used, controls.rows(parents) | {"positions": centres[parents]})
        self._assign_controls()


@dataclass(kw_only=True)
class ControlledGaussians(DeformableGaussians):
    model_type: ClassVar[type[Model]] = ControlledModel

    steps: Count = 90_000  # of both stages
    warm_up: Step = 2000
    densify_until: Step = 50_000
    final_network_rate: Rate = 1.6e-6

    controls: Annotated[int, Meta(ge=16, le=10**5)] = 1024
    max_controls: Count = 4096
    control_growth: Count = 16
    reduce_at: Step = 7500
    control_steps: Count = 10_000
    detached_steps: Step = 3000
    hyper: Annotated[int, Meta(ge=1, le=64)] = 2
    neighbours_every: Count = 1
    adapt_controls_every: Step = 10_000
    control_rate: Rate = 8e-4
    # The published weights are 25 times smaller, for lengths that are 5 times larger.
    control_rigidity: Weight = 0.25
    rigidity: Weight = 2.5e-3
    rigidity_until: Count = 20_000
    link_length: Weight = 0.02

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "quick": DeformableGaussians.presets["quick"]
        | {
            "densify_from": 200,
            "controls": 512,
            "max_controls": 800,
            "control_growth": 4,
            "reduce_at": 550,
            "control_steps": 700,
            "detached_steps": 100,
            "neighbours_every": 20,
            "adapt_controls_every": 800,
            "control_rigidity": 0.01,
            "rigidity_until": 6000,
            "link_length": 0.1,
        },
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        self.control_steps = max(first_stage(self.control_steps, self.steps), 1)
        self.reduce_at = min(self.reduce_at, self.control_steps)
        self.warm_up = first_stage(self.warm_up, 2 * self.control_steps)
        self.detached_steps = first_stage(self.detached_steps, self.steps)
