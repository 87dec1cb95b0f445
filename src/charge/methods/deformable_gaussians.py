"""`d-3dgs`: Deformable 3D Gaussians (Yang et al., 2024). Canonical Gaussians, moved by a network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, TypeVar

from msgspec import Meta
from torch import Tensor
from torch.nn.functional import linear, normalize

from charge.data.view import View
from charge.methods.splatting import QUICK_MONO, Splatting
from charge.splat import networks
from charge.splat.frames import Frame
from charge.splat.gaussians import Gaussians
from charge.splat.initial.points import Points
from charge.splat.model import Drawn, Model, Rates, activated
from charge.splat.settings import Count, Rate, Step, Weight, decayed, first_stage

NetworkSettings = TypeVar("NetworkSettings", bound="DeformableGaussians")
_BOX_RADIUS = 2.0  # what moves spans about this in the coordinates that the published octaves were chosen for


class DeformableModel(Model[NetworkSettings]):
    outputs: ClassVar[int] = 10  # changes of position, rotation and scale

    def initialise(self, points: Points, views: Sequence[View]) -> None:
        super().initialise(points, views)
        s = self.settings
        place, moment = 3 + 6 * s.space_octaves, 1 + 2 * s.time_octaves
        shapes = {f"{index}": (s.width, s.width) for index in range(1, s.depth)}
        for index in self._fed_layers:
            shapes |= {f"{index}.place": (s.width, place), f"{index}.moment": (s.width, moment)}
        networks.add_layers(self, shapes | {"last.out": (self.outputs, s.width)})
        networks.add_box(self, points)

    @property
    def _fed_layers(self) -> set[int]:
        """The first, and in a deep network one after the middle, take the encoded input."""
        return {0, self.settings.depth // 2 + 1} & set(range(self.settings.depth))

    def _contracted(self, means: Tensor) -> Tensor:
        """What moves within a radius of 1, and all the rest, sky included, within 2."""
        centre, half_sides = self.shared["box"]
        offsets = (means - centre) / half_sides.max()
        lengths = offsets.norm(dim=1, keepdim=True).clamp_min(1)
        return offsets * ((2 - 1 / lengths) / lengths)

    def deformation(self, means: Tensor, time: float) -> Tensor:
        """The network's (N, outputs) at means, which get no gradient through it."""
        s = self.settings
        place = networks.encoded(_BOX_RADIUS * self._contracted(means.detach()), s.space_octaves)
        moment = networks.encoded(self.tensor([[time]]), s.time_octaves)
        hidden = None
        for index in range(s.depth):
            terms = [] if hidden is None else [networks.layer(self, f"{index}", hidden)]
            if index in self._fed_layers:  # Time is the same in every row, so it enters as a bias.
                bias = networks.layer(self, f"{index}.moment", moment)[0]
                terms.append(linear(place, self.shared[f"network.{index}.place.weight"], bias))
            hidden = sum(terms[1:], terms[0]).relu_()
        assert hidden is not None
        return networks.layer(self, "last.out", hidden)

    def deformed(self, still: Gaussians, means: Tensor, changes: Tensor) -> Gaussians:
        """With new means, and the changes of rotation and scale added after activation."""
        turn, growth = changes.split([4, 3], dim=1)
        scales = still.scales.add(growth, alpha=self.settings.scale_gain)
        return replace(still, means=means, quaternions=normalize(still.quaternions) + turn, scales=scales)

    def gaussians(self, time: float) -> Gaussians:
        still = activated(self.cloud.tensors)
        if self.step <= self.settings.warm_up:
            return still
        shift, changes = self.deformation(still.means, time).split([3, 7], dim=1)
        return self.deformed(still, still.means.add(shift, alpha=self.settings.shift_gain), changes)

    def time_noise(self) -> float:
        s = self.settings
        annealing = max(1 - self.step / s.noise_until, 0)
        return float(self.rng("time").normal()) * s.time_noise * annealing / self.clip.frames

    def draw_to_train(self, frame: Frame, background: Tensor | None) -> Drawn:
        return Drawn(frame, *self.draw(frame.camera, frame.time + self.time_noise(), background))

    def rates(self) -> Rates:
        s = self.settings
        return super().rates() | {
            "network": decayed(s.network_rate, s.final_network_rate, self.step / s.steps)
        }


@dataclass(kw_only=True)
class DeformableGaussians(Splatting):
    """The defaults are the settings for real scenes."""

    model_type: ClassVar[type[Model]] = DeformableModel

    steps: Count = 20_000
    decay_steps: Step = 30_000
    scale_rate: Rate = 1e-3

    warm_up: Step = 3000
    depth: Annotated[int, Meta(ge=1, le=64)] = 8
    width: Annotated[int, Meta(ge=1, le=4096)] = 256
    space_octaves: Annotated[int, Meta(ge=1, le=16)] = 10
    time_octaves: Annotated[int, Meta(ge=1, le=16)] = 10
    # The published lengths are in scenes whose extent is taken to be 5.
    shift_gain: Weight = 0.2
    scale_gain: Weight = 0.2
    time_noise: Weight = 0.1
    noise_until: Count = 20_000
    network_rate: Rate = 8e-4
    final_network_rate: Rate = 3.6e-5

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "quick": QUICK_MONO
        | {
            "warm_up": 100,
            "depth": 3,
            "width": 64,
            "space_octaves": 5,
            "time_octaves": 6,
            "scale_gain": 0.005,
            "noise_until": 2000,
            "network_rate": 3e-3,
            "final_network_rate": 1e-3,
        },
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        self.warm_up = first_stage(self.warm_up, self.steps)
