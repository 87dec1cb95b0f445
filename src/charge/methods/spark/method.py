"""Spark's settings."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from msgspec import Meta

from charge.methods.spark.model import SparkModel
from charge.methods.splatting import QUICK, Splatting
from charge.splat.model import Model
from charge.splat.settings import Count, Rate, Share, Step, Weight

_FIXED = "densify_from", "densify_until", "reset_every", "prune_size"
_EITHER = {key: value for key, value in QUICK.items() if key not in _FIXED} | {
    "regularise_every": 1,
    "blur_px2": 0.15,
    "compensate_blur": True,
}
_SPARSE: dict[str, Any] = {
    "degree": 0,
    "supersample": 1,
    "ssim_weight": 0.2,
    "key_every": 4,
    "rivals": True,
    "lifetime": 1.3,
    "dropout": 0.25,
    "opacity_weight": 0.08,
    "depth_spread": 0.12,
    "few_cameras": 3,
    "flock_rate": 6e-4,
}
_MONO: dict[str, Any] = {
    "degree": 0,
    "supersample": 1,
    "ssim_weight": 0.2,
    "key_every": 4,
    # One camera sees depth only over time, so Gaussians must outlast many frames.
    "keys_alive": 16,
    "lifetime": 3.0,
    "lifetime_spread": 7.0,
    "lifetime_rate": 0.005,
    "dropout": 0.2,
    "opacity_weight": 0.072,
    "initial_size": 0.6,
    "colour_rate": 0.005,
    "flock_rate": 6e-4,
    "position_rate": 1e-3,
    "final_position_rate": 3e-4,
}


@dataclass(kw_only=True)
class Spark(Splatting):
    """`initial_points` and `max_gaussians` count the Gaussians that are always drawn."""

    model_type: ClassVar[type[Model]] = SparkModel
    reimplementation: ClassVar[bool] = False

    key_every: Count = 6  # frames, at most
    keys_alive: Count = 3  # those whose brief Gaussians are drawn at an instant
    initial_per_key: Count = 6000
    max_brief: Count = 24_000  # in that many key frames
    lifetime: Rate = 1.0  # at first, in intervals between key frames
    lifetime_spread: Annotated[float, Meta(ge=1)] = 1.0  # times longer or shorter, at random
    peak_rate: Rate = 0.01
    lifetime_rate: Rate = 0.02
    velocity_rate: Rate = 2e-4
    flock_rate: Rate = 4e-4  # of the velocity that neighbours share

    # As shares of a point's distance: how unsure a guessed depth is, and on Mono how far a thing stands out.
    depth_spread: Share = 0.05
    thickness: Annotated[float, Meta(ge=0, le=0.5)] = 0.04
    doubt_by_colour: bool = True

    growth_rounds: Step = 12
    growth: Weight = 0.15  # the most that a cloud gains in a round, as a share of itself

    rivals: bool = False
    disagreement_weight: Weight = 4.0
    dropout: Annotated[float, Meta(ge=0, le=0.9)] = 0.0
    opacity_weight: Weight = 0.005
    # With more cameras than this, those two and `depth_spread` fall in proportion. 0 for never.
    few_cameras: Step = 0
    supersample: Annotated[int, Meta(ge=1, le=4)] = 1

    # These settings of other methods would do nothing here, and so cannot be given.
    batch: Count = field(default=1, init=False)
    initial_instants: Step = field(default=1, init=False)
    densify_from: Step = field(default=1, init=False)
    densify_until: Step = field(default=1, init=False)
    densify_every: Count = field(default=1, init=False)
    prune_above: Step = field(default=1, init=False)
    prune_size: Rate = field(default=1, init=False)
    prune_size_from: Step = field(default=1, init=False)
    reset_every: Step = field(default=1, init=False)

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "quick": _EITHER
        | {
            "steps": 3600,
            "degree": 1,
            "supersample": 2,
            "ssim_weight": 0.1,
            "dropout": 0.05,
            "initial_points": 25_000,
            "max_gaussians": 30_000,
            "max_brief": 18_000,
        },
        "quick/sparse": _SPARSE
        | {
            "steps": 1400,
            "growth_rounds": 6,
            "initial_points": 14_000,
            "initial_per_key": 4000,
            "max_gaussians": 40_000,
            "max_brief": 30_000,
        },
        "quick/mono": _MONO
        | {"steps": 2000, "growth_rounds": 6, "initial_points": 30_000, "max_gaussians": 10_000},
        "paper": _EITHER
        | {
            "steps": 30_000,
            "degree": 2,
            "degree_every": 1000,
            "position_rate": 3e-4,
            "final_position_rate": 5e-6,
            "velocity_rate": 6e-5,
            "flock_rate": 1.2e-4,
            "growth_rounds": 60,
            "growth": 0.05,
            "initial_points": 300_000,
            "max_gaussians": 1_000_000,
            "initial_per_key": 30_000,
            "max_brief": 240_000,
        },
        "paper/sparse": _SPARSE | {"steps": 15_000, "initial_points": 110_000, "max_gaussians": 500_000},
        "paper/mono": _MONO | {"steps": 15_000, "max_gaussians": 300_000},
    }
