"""The settings of every splatting method. The defaults are those published for 3D Gaussian Splatting."""

import math
from dataclasses import dataclass, fields
from typing import Annotated, get_type_hints

import msgspec
from msgspec import Meta

from charge.errors import ChargeError

Count = Annotated[int, Meta(ge=1, le=10**9)]
Step = Annotated[int, Meta(ge=0, le=10**9)]  # 0 turns off what happens "every" so many steps
Rate = Annotated[float, Meta(gt=0)]
Weight = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
Degree = Annotated[int, Meta(ge=0, le=3)]


@dataclass(kw_only=True)
class Settings:
    """Lengths are in units of the scene's extent, so none depends on its scale."""

    seed: int = 0
    steps: Count = 30_000
    batch: Count = 1
    cache_mb: Step = 256

    initial_points: Count = 100_000
    initial_instants: Step = 1  # 0 for every frame
    backdrop: bool = False
    initial_opacity: Annotated[float, Meta(gt=0, lt=1)] = 0.1
    initial_size: Rate = 1.0  # times the distance to the nearest points
    degree: Degree = 3
    degree_every: Count = 1000
    blur_px2: Rate = 0.3
    compensate_blur: bool = False

    ssim_weight: Share = 0.2
    regularise_every: Count = 1  # a method's regularisers then weigh that many times more
    random_background: bool = False

    position_rate: Rate = 1.6e-4
    final_position_rate: Rate = 1.6e-6
    decay_steps: Step = 0  # over which that rate falls; 0 for all
    colour_rate: Rate = 2.5e-3
    harmonics_rate: Rate = 1.25e-4
    opacity_rate: Rate = 0.05
    scale_rate: Rate = 5e-3
    rotation_rate: Rate = 1e-3
    final_rate_factor: Rate = 1.0  # all rates fall to this share of themselves over the last third

    densify_from: Step = 500
    densify_until: Step = 15_000
    densify_every: Count = 100
    densify_gradient: Weight = 2e-4
    split_size: Weight = 0.01
    max_gaussians: Count = 10**9
    prune_above: Step = 0
    prune_opacity: Share = 0.005
    prune_size: Rate = 0.1
    prune_size_from: Step = 3000
    reset_every: Step = 3000

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self), include_extras=True)
        for field in fields(self):
            value = getattr(self, field.name)
            try:
                value = msgspec.convert(value, hints[field.name])
                if isinstance(value, float) and not math.isfinite(value):
                    raise msgspec.ValidationError("Expected a finite number")
            except msgspec.ValidationError as error:
                raise ChargeError(f"The setting {field.name} is {value!r}: {error}. Correct it.") from None
            setattr(self, field.name, value)


def first_stage(length: int, steps: int) -> int:
    """At most a quarter of a run. A shortened one would otherwise end before anything moves."""
    return min(length, steps // 4)


def decayed(first: float, last: float, share: float) -> float:
    """A rate that falls by equal factors, at a share of the way."""
    return first * (last / first) ** min(max(share, 0.0), 1.0)
