"""Spark's settings."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from msgspec import Meta

from charge.methods.spark.model import SparkModel
from charge.methods.splatting import QUICK, Splatting
from charge.splat.model import Model
from charge.splat.settings import Count, Rate, Weight

_EITHER = QUICK | {"regularise_every": 1, "densify_until": 10**9, "blur_px2": 0.15, "compensate_blur": True}
_FEW_VIEWS: dict[str, Any] = {"degree": 0, "supersample": 1, "key_every": 4, "dropout": 0.3}
_SPARSE = _FEW_VIEWS | {"rivals": True, "opacity_weight": 0.1}
_MONO = _FEW_VIEWS | {
    "opacity_weight": 0.12,
    "dropout": 0.2,
    "squared_error_weight": 0.0,
    "lifetime": 0.7,
    "initial_size": 0.6,
    "position_rate": 6e-4,
    "final_position_rate": 4e-5,
}


@dataclass(kw_only=True)
class Spark(Splatting):
    """`initial_points` and `max_gaussians` count the still Gaussians. The others go by key frame."""

    model_type: ClassVar[type[Model]] = SparkModel
    reimplementation: ClassVar[bool] = False

    batch: Annotated[int, Meta(ge=1, le=1)] = 1  # a step trains the Gaussians of one instant

    key_every: Count = 6  # frames
    initial_per_key: Count = 6000
    max_per_key: Count = 8000
    growth: Weight = 0.15  # the most that a cloud gains at once, as a share of itself
    lifetime: Rate = 1.0  # at first, in intervals between key frames
    peak_rate: Rate = 0.01
    lifetime_rate: Rate = 0.02
    velocity_rate: Rate = 2e-4

    rivals: bool = False
    dropout: Annotated[float, Meta(ge=0, le=0.9)] = 0.0
    opacity_weight: Weight = 0.005
    squared_error_weight: Weight = 5.0
    supersample: Annotated[int, Meta(ge=1, le=4)] = 1

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "quick": _EITHER
        | {
            "steps": 2800,
            "degree": 1,
            "supersample": 2,
            "ssim_weight": 0.1,
            "initial_points": 25_000,
            "max_gaussians": 30_000,
        },
        "quick/sparse": _SPARSE
        | {
            "steps": 1600,
            "ssim_weight": 0.2,
            "initial_points": 14_000,
            "initial_per_key": 4000,
            "max_gaussians": 40_000,
            "max_per_key": 10_000,
        },
        "quick/mono": _MONO
        | {
            "steps": 1500,
            "ssim_weight": 0.2,
            "initial_points": 30_000,
            "max_gaussians": 10_000,
            "max_per_key": 2000,
        },
        "paper": _EITHER
        | {
            "steps": 30_000,
            "degree": 2,
            "degree_every": 1000,
            "position_rate": 3e-4,
            "final_position_rate": 5e-6,
            "velocity_rate": 6e-5,
            "growth": 0.05,
            "initial_points": 300_000,
            "max_gaussians": 1_000_000,
            "initial_per_key": 30_000,
            "max_per_key": 80_000,
        },
        "paper/sparse": _SPARSE | {"steps": 15_000, "initial_points": 110_000, "max_gaussians": 500_000},
        "paper/mono": _MONO | {"steps": 15_000, "max_gaussians": 300_000, "max_per_key": 20_000},
    }
