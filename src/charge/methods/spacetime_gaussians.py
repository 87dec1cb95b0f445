"""`stg`: Spacetime Gaussians (Li et al., 2024). Each lives for a while on a cubic path, with features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import sqrt
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, normalize, pad

from charge.data.view import View
from charge.geometry.camera import Camera
from charge.methods.guided_sampling import guided_points
from charge.methods.splatting import QUICK, QUICK_SPARSE, Splatting
from charge.splat import density
from charge.splat.conventions import colour_to_harmonic
from charge.splat.frames import Frames
from charge.splat.gaussians import Gaussians
from charge.splat.initial.points import Points
from charge.splat.model import Drawn, Model, Rates, activated
from charge.splat.rasteriser import Rendering
from charge.splat.settings import Count, Degree, Rate, Share, Step


class SpacetimeModel(Model["SpacetimeGaussians"]):
    def initialise(self, points: Points, views: Sequence[View]) -> None:
        super().initialise(points, views)
        rng, positions = self.rng("decoder"), self.clip.from_world(points.positions)
        self.shared.tensors = {
            "decoder.hidden": self.tensor(rng.uniform(-1, 1, (6, 12)) / sqrt(12), trained=True),
            "decoder.out": self.tensor(np.zeros((3, 6)), trained=True),
            "bounds": self.tensor([positions.min(axis=0), positions.max(axis=0)]),
        }

    def initial_rows(self, points: Points) -> dict[str, Tensor]:
        rows, count, s = super().initial_rows(points), len(points), self.settings
        del rows["harmonics"]
        trained = {
            "peak_times": [self.clip.time(time_s) for time_s in points.times_s],
            "log_lifetimes": np.log(np.where(points.changing, s.changing_lifetime, s.still_lifetime)),
            "motion": np.zeros((count, 9)),
            "spin": np.zeros((count, 4)),
            "features": np.tile(points.colours, 2),
            "time_features": np.zeros((count, 3)),
        }
        return rows | {name: self.tensor(values, trained=True) for name, values in trained.items()}

    def gaussians(self, time: float) -> Gaussians:
        rows = self.cloud.tensors
        elapsed = time - rows["peak_times"]
        presence = (-(elapsed * (-rows["log_lifetimes"]).exp()).square()).exp()
        delta = elapsed.detach()[:, None]
        velocity, acceleration, jerk = rows["motion"].split(3, dim=1)
        path = rows["positions"].addcmul(velocity.addcmul(acceleration.addcmul(jerk, delta), delta), delta)
        return activated(
            rows | {"positions": path, "quaternions": rows["quaternions"].addcmul(rows["spin"], delta)},
            opacities=rows["opacity_logits"].sigmoid() * presence,
            channels=torch.cat([rows["features"], rows["time_features"] * delta], dim=1),
        )

    def draw(self, camera: Camera, time: float, background: Tensor | None = None) -> tuple[Tensor, Rendering]:
        background = self.behind(background)
        if background is not None:
            if self.clip.background and self.settings.sigmoid:
                background = background.logit(1e-3)
            background = pad(background, (0, 6))  # the features beyond the base colour
        rendering = self.rasterise(camera, time, background)
        pose = self.tensor(camera.world_from_camera[:3])
        rays = _rays(camera.K.tobytes(), camera.width, camera.height, self.device) @ pose[:, :3].T
        return self.decode(rendering.image, pose[:, 3], rays), rendering

    def decode(self, features: Tensor, origin: Tensor, rays: Tensor) -> Tensor:
        base, others = features.split([3, 6], dim=-1)
        for_features, for_origin, for_rays = self.shared["decoder.hidden"].split([6, 3, 3], dim=1)
        hidden = linear(others, for_features, for_origin @ origin) + linear(rays, for_rays)
        colours = base + linear(hidden.relu_(), self.shared["decoder.out"])
        return colours.sigmoid() if self.settings.sigmoid else colours

    def exported(self, time: float) -> Gaussians:
        """Each Gaussian decoded on its own, as the middle of the training cameras sees it."""
        gaussians = self.gaussians(time)
        assert gaussians.channels is not None
        colours = self.decode(gaussians.channels, gaussians.means.new_zeros(3), normalize(gaussians.means))
        return replace(gaussians, channels=None, harmonics=colour_to_harmonic(colours)[:, None])

    def batch(self, step: int, times: np.ndarray) -> Sequence[int]:
        """Several cameras at one instant."""
        (first,) = self.drawn_views(range(step - 1, step), len(times))
        others = np.setdiff1d(np.flatnonzero(times == times[first]), first)
        rng = np.random.default_rng([self.settings.seed, step])
        return [first, *rng.permutation(others)[: self.settings.batch - 1].tolist()]

    def rates(self) -> Rates:
        s = self.settings
        return super().rates() | {
            "peak_times": s.peak_time_rate,
            "log_lifetimes": s.lifetime_rate,
            "motion": s.motion_rate,
            "spin": s.spin_rate,
            "features": s.colour_rate,
            "time_features": s.time_feature_rate,
            "decoder": s.decoder_rate,
        }

    def adapt(self, drawn: Sequence[Drawn], frames: Frames) -> None:
        s, cloud = self.settings, self.cloud
        if self.is_settling:
            return
        if self.is_densifying:
            density.observe(self.clouds, [view.rendering for view in drawn])
        if self.step > s.densify_from and self.step % s.densify_every == 0:
            if self.is_densifying:
                vary = self._scatter_in_time if s.scatter_children else None
                room = s.max_gaussians - len(cloud)
                density.grow(cloud, s.densify_gradient, room, s, self.rng("split"), vary)
            if self.step < s.prune_until:
                density.prune(cloud, s, by_size=False)
        if s.reset_every and self.step % s.reset_every == 0 and self.step < s.prune_until:
            density.reset_opacity(cloud)
        if self.step == s.guided_at and len(points := guided_points(self, frames, s.guided_ssim)):
            cloud.replace_rows(added=self.initial_rows(points))
        if self.step == s.drop_outside_at:
            self._drop_outside_bounds()

    def _drop_outside_bounds(self) -> None:
        cloud, (low, high) = self.cloud, self.shared["bounds"]
        means = cloud["positions"] * cloud["reach"]
        margin = 0.05 * cloud["reach"]  # the floor and the sky lie on the bounds
        cloud.replace_rows(((means >= low - margin) & (means <= high + margin)).all(dim=1))

    def _scatter_in_time(self, rows: dict[str, Tensor]) -> None:
        rows["peak_times"] = self.tensor(self.rng("times").random(len(rows["peak_times"])))


@lru_cache(4)
def _rays(K_bytes: bytes, width: int, height: int, device: torch.device) -> Tensor:
    """(H, W, 3) unit directions in the camera's own axes."""
    camera = Camera(np.frombuffer(K_bytes).reshape(3, 3), np.eye(4), width, height)
    directions = camera.lift(camera.pixel_centres(), np.ones((height, width)))[..., :3]
    return normalize(torch.tensor(directions, dtype=torch.float32, device=device), dim=-1)


@dataclass(kw_only=True)
class SpacetimeGaussians(Splatting):
    """The defaults are the settings for Neural 3D Video. Times are in lengths of a chunk."""

    model_type: ClassVar[type[Model]] = SpacetimeModel

    steps: Count = 25_000
    decay_steps: Step = 30_000
    batch: Count = 2
    initial_points: Count = 300_000
    initial_instants: Step = 0
    degree: Degree = 0
    scale_rate: Rate = 1.5e-3
    densify_until: Step = 1101

    chunk_frames: Step = 50  # 0 for one model of all frames
    still_lifetime: Rate = 1.0
    changing_lifetime: Rate = 1.0
    sigmoid: bool = True
    scatter_children: bool = True
    prune_until: Step = 7000
    drop_outside_at: Step = 10_000
    guided_at: Step = 1600
    guided_ssim: Share = 0.88
    peak_time_rate: Rate = 1e-4
    lifetime_rate: Rate = 0.03
    motion_rate: Rate = 2.8e-4
    spin_rate: Rate = 1e-4
    time_feature_rate: Rate = 1e-3
    decoder_rate: Rate = 1e-4

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "quick/sparse": QUICK_SPARSE,
        "quick": QUICK
        | {
            "densify_until": 4000,
            "steps": 6500,
            "decay_steps": 0,
            "batch": 1,
            "sigmoid": False,
            "scatter_children": False,
            "initial_instants": 6,
            "still_lifetime": 4.0,
            "changing_lifetime": 0.25,
            "motion_rate": 0.0015,
            "peak_time_rate": 0.001,
            "spin_rate": 0.005,
            "time_feature_rate": 0.005,
            "decoder_rate": 0.001,
            "drop_outside_at": 0,
        },
    }

    def clips(self, times_s: Sequence[float]) -> list[Sequence[float]]:
        length = self.chunk_frames or len(times_s)
        return [times_s[start : start + length] for start in range(0, len(times_s), length)]
