"""`ex4dgs`: Explicit 4D Gaussian Splatting (Lee et al., 2024). Static Gaussians, and keyframed movers."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, sqrt
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from charge.data.view import View
from charge.methods.backtracking import blame
from charge.methods.splatting import QUICK, QUICK_SPARSE, Splatting
from charge.splat import density, keyframes
from charge.splat.frames import Frames
from charge.splat.gaussians import Gaussians
from charge.splat.initial.points import Points
from charge.splat.model import Drawn, Model, Rates, activated
from charge.splat.parameters import Cloud
from charge.splat.settings import Count, Rate, Share, Step, Weight

_MIN_FADE = 0.127  # in intervals
_GROWN_BY = 0.65  # of the steps, at the latest


class KeyframeModel(Model["KeyframeGaussians"]):
    cloud_names: ClassVar[tuple[str, ...]] = ("static", "dynamic")

    @property
    def dynamic(self) -> Cloud:
        return self.clouds[1]

    @staticmethod
    def instants_to_match(times_s: Sequence[float], settings: Any) -> list[float]:
        return [times_s[0]]

    def duration(self, step: int) -> int:
        """The last frame, counted from 0, that is trained on at a step."""
        s, last = self.settings, self.clip.frames - 1
        extensions = max(ceil((last + 1 - s.first_frames) / s.added_frames), 1)
        every = min(s.extend_every, _GROWN_BY * s.steps / extensions)
        return min(s.first_frames - 1 + s.added_frames * int(step / every), last)

    def initialise(self, points: Points, views: Sequence[View]) -> None:
        super().initialise(points, views)
        self.cloud.tensors["drift"] = self.tensor(np.zeros((len(points), 3)), trained=True)
        for name, rows in self._keyframed(self.cloud.rows(slice(0))).items():
            self.dynamic.tensors[name] = rows.clone().requires_grad_(name not in ("reach", "pull"))

    def _keyframed(self, rows: dict[str, Tensor]) -> dict[str, Tensor]:
        """Static rows as dynamic ones on the same straight path, visible throughout."""
        interval, count = self.settings.interval, len(rows["reach"])
        intervals = max(ceil((self.clip.frames - 1) / interval), 1)
        shares = self.tensor(np.arange(-1, intervals + 2) * interval / max(self.duration(self.step), 1))
        drift = rows.pop("drift")
        return rows | {
            "positions": rows["positions"][:, None] + drift[:, None] * shares[:, None],
            "quaternions": rows["quaternions"][:, None].repeat(1, len(shares), 1),
            "plateaus": self.tensor(np.tile([0, intervals], (count, 1))),
            "log_fades": self.tensor(np.zeros((count, 2))),
        }

    def presence(self, key_time: float) -> Tensor:
        outside = ((self.dynamic["plateaus"] - key_time) * self.tensor([1, -1])).relu()
        return (-(outside / (self.dynamic["log_fades"].exp() + _MIN_FADE)).square().sum(dim=1)).exp()

    def gaussians(self, time: float) -> Gaussians:
        static, dynamic = self.clouds
        frame = time * (self.clip.frames - 1)
        key_time, share = frame / self.settings.interval, frame / max(self.duration(self.step), 1)
        pairs = {name: (static[name], dynamic[name]) for name in ("reach", "log_scales", "harmonics")} | {
            "positions": (
                static["positions"].add(static["drift"], alpha=share),
                keyframes.position_at(dynamic["positions"], key_time),
            ),
            "quaternions": (static["quaternions"], keyframes.rotation_at(dynamic["quaternions"], key_time)),
        }
        opacities = (
            static["opacity_logits"].sigmoid(),
            dynamic["opacity_logits"].sigmoid() * self.presence(key_time),
        )
        return activated(
            {name: torch.cat(pair) for name, pair in pairs.items()}, opacities=torch.cat(opacities)
        )

    def _allowed(self, step: int, times: np.ndarray) -> np.ndarray:
        return np.flatnonzero(times * (self.clip.frames - 1) < self.duration(step) + 0.5)

    def batch(self, step: int, times: np.ndarray) -> Sequence[int]:
        allowed = self._allowed(step, times)
        return allowed[list(super().batch(step, times[allowed]))].tolist()

    def penalty(self, drawn: Sequence[Drawn]) -> Tensor | None:
        (static, dynamic), s = self.clouds, self.settings
        drifts = (torch.linalg.vector_norm(static["drift"], dim=1) + s.drift_floor).log()
        keys = dynamic["positions"][:, : self._last_key(self.step) + 2]
        strides = torch.linalg.vector_norm(keys.diff(dim=1), dim=2)
        drift_cost = s.stillness * drifts.sum() / max(len(static), 1)
        return drift_cost + s.smoothness * strides.sum() / max(strides.numel(), 1)

    def _last_key(self, step: int) -> int:
        return 1 + round(self.duration(step) / self.settings.interval)

    def optimise(self) -> None:
        s, rates = self.settings, self.rates()
        factor = self.rate_factor * _rectification(self.step)
        self.cloud.step(rates | {"quaternions": s.static_rotation_rate, "drift": s.drift_rate}, factor)
        own: Rates = {"positions": s.keyframe_rate, "opacity_logits": s.dynamic_opacity_rate}
        self.dynamic.step(rates | own | {"plateaus": s.plateau_rate, "log_fades": s.fade_rate}, factor)

    def adapt(self, drawn: Sequence[Drawn], frames: Frames) -> None:
        s, step = self.settings, self.step
        if densifying := self.is_densifying:
            density.observe(self.clouds, [view.rendering for view in drawn])
        extending = self.duration(step + 1) > self.duration(step)
        if extending:
            keyframes.extrapolate(
                self.dynamic["positions"], self.dynamic["quaternions"], self._last_key(step)
            )
        if extending or (densifying and step % s.extract_every == 0):
            self.extract(drawn[0])
        if densifying and step > s.densify_from and step % s.densify_every == 0:
            self._densify()
        if densifying and s.backtrack_every and step >= s.backtrack_from and step % s.backtrack_every == 0:
            self.backtrack(frames)

    def extract(self, view: Drawn) -> None:
        """Turn the visible static Gaussians that move most, for their distance, into dynamic ones."""
        static, s = self.cloud, self.settings
        eye = self.tensor(view.frame.camera.position)
        distances = (static["positions"] * static["reach"] - eye).norm(dim=1)
        angles = (static["drift"] * static["reach"]).norm(dim=1) / distances
        visible = view.rendering.visible[: len(static)]
        order = torch.where(visible, angles / distances, -1).argsort(descending=True, stable=True)
        movers = torch.zeros_like(visible)
        movers[order[: ceil(s.extract_share * int(visible.sum()))]] = True
        movers &= angles > s.extract_angle
        self.dynamic.replace_rows(added=self._keyframed(static.rows(movers)))
        static.replace_rows(~movers)

    def _densify(self) -> None:
        s, rng = self.settings, self.rng("split")

        def jitter(rows: dict[str, Tensor]) -> None:
            rows["plateaus"] += self.tensor(rng.normal(0, s.plateau_jitter, rows["plateaus"].shape))

        for cloud, gradient, vary in (
            (self.dynamic, s.dynamic_gradient, jitter),
            (self.cloud, s.densify_gradient, None),
        ):
            density.grow(cloud, gradient, s.max_gaussians - sum(map(len, self.clouds)), s, rng, vary)
            density.prune(cloud, s, by_size=False)

    def backtrack(self, frames: Frames) -> None:
        s = self.settings
        rows = self.rng("backtrack").permutation(self._allowed(self.step, frames.times))[: s.backtrack_views]
        error, ssim = blame(self, map(frames.read, rows.tolist())).unbind(1)
        wrong = (error > s.backtrack_error) | (ssim < s.backtrack_ssim)
        for cloud, dropped in zip(self.clouds, wrong.split([len(c) for c in self.clouds]), strict=True):
            cloud.replace_rows(~dropped)


def _rectification(step: int) -> float:
    """The factor that makes Adam RAdam (Liu et al., 2020), whose first five steps are left out."""
    beta = 0.999
    longest = 2 / (1 - beta) - 1
    length = longest - 2 * step * beta**step / (1 - beta**step)
    if length <= 5:
        return 0.0
    return sqrt((length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length))


@dataclass(kw_only=True)
class KeyframeGaussians(Splatting):
    """The defaults are the settings for Neural 3D Video."""

    model_type: ClassVar[type[Model]] = KeyframeModel

    steps: Count = 40_000
    decay_steps: Step = 30_000
    random_background: bool = True
    blur_px2: Rate = 0.1
    compensate_blur: bool = True
    densify_until: Step = 30_000
    densify_every: Count = 300
    prune_opacity: Share = 0.01
    reset_every: Step = 0

    interval: Count = 10
    first_frames: Count = 10
    added_frames: Count = 10
    extend_every: Count = 400
    extract_every: Count = 3980
    extract_share: Share = 0.02
    extract_angle: Weight = 0.0  # a Gaussian that drifts by less, in radians, stays static
    stillness: Weight = 1e-4
    drift_floor: Rate = 2e-4
    smoothness: Weight = 5e-4
    dynamic_gradient: Weight = 1e-4
    plateau_jitter: Weight = 0.1
    backtrack_from: Step = 20_000
    backtrack_every: Step = 1500
    backtrack_views: Count = 300
    backtrack_error: Weight = 0.08
    backtrack_ssim: Share = 0.6
    drift_rate: Rate = 2e-5
    static_rotation_rate: Rate = 1e-5
    keyframe_rate: Rate = 1.6e-4
    dynamic_opacity_rate: Rate = 0.01
    plateau_rate: Rate = 0.01
    fade_rate: Rate = 1e-4

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "quick/sparse": QUICK_SPARSE,
        "quick": QUICK
        | {
            "smoothness": 0.05,
            "max_gaussians": 50000,
            "densify_until": 4000,
            "steps": 6500,
            "decay_steps": 0,
            "blur_px2": 0.3,
            "compensate_blur": False,
            "random_background": False,
            "degree": 2,
            "interval": 3,
            "first_frames": 2,
            "added_frames": 1,
            "extend_every": 200,
            "extract_every": 400,
            "extract_share": 0.1,
            "extract_angle": 0.004,
            "densify_every": 100,
            "drift_rate": 0.0003,
            "static_rotation_rate": 0.001,
            "keyframe_rate": 0.0007,
            "dynamic_opacity_rate": 0.05,
            "fade_rate": 0.01,
            "backtrack_from": 3000,
            "backtrack_views": 50,
        },
    }
