"""Still Gaussians, and moving ones that each have a velocity and a life of some frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, pad

from charge.data.view import View
from charge.geometry.camera import Camera
from charge.methods.spark.seeding import Seeds, seed_points
from charge.splat import density
from charge.splat.frames import Frame, Frames
from charge.splat.gaussians import Gaussians
from charge.splat.initial.points import Points
from charge.splat.model import Drawn, Model, Rates, activated
from charge.splat.rasteriser import Rendering, rasterise

if TYPE_CHECKING:
    from charge.methods.spark.method import Spark  # noqa: F401 (named in the base class's text)

_ALIVE_LIFETIMES = 3.0  # beyond which a Gaussian has about 1% of its opacity
_BACKDROP_LOGIT = 4.0
_BACKDROP_GREYING = 0.7  # the share of the scene's mean colour, which is the safest guess for the unseen
_GROWING_SHARE = 0.6
_SHARED_OPACITY = 0.6  # of each rival, when both are drawn
_KEYS_SIZED_TOGETHER, _FEWEST_SIZED = 3, 8
_DRAWN = "positions", "reach", "quaternions", "log_scales", "opacity_logits", "harmonics", "rivals"


@dataclass(frozen=True, eq=False)
class _Drawn(Drawn):
    opacities: Tensor  # before dropout


class SparkModel(Model["Spark"]):
    cloud_names = "still", "moving"
    other_cloud_names = ("backdrop",)  # drawn, and never trained

    @staticmethod
    def instants_to_match(times_s: Sequence[float], settings: Any) -> list[float]:
        count = max(round(len(times_s) / settings.key_every), min(len(times_s), 2))
        keys_s = [times_s[int((index + 0.5) * len(times_s) / count)] for index in range(count)]
        return [keys_s.pop(count // 2), *keys_s]

    @classmethod
    def find_points(cls, views: Sequence[View], settings: Any) -> Points:
        return seed_points(
            views, settings, cls.instants_to_match(sorted({view.time for view in views}), settings)
        )

    def initialise(self, points: Points, views: Sequence[View]) -> None:
        assert isinstance(points, Seeds)
        groups = _sizing_groups(points, is_video=len({view.camera_name for view in views}) == 1)
        sets = [self.initial_rows(points.select(groups == group)) for group in np.unique(groups)]
        points = points.select(np.argsort(groups, kind="stable"))
        rows = {name: torch.cat([part[name] for part in sets]) for name in sets[0]}
        rows["rivals"] = self.tensor(points.rivals)

        def chosen(mask: np.ndarray, trained: bool) -> dict[str, Tensor]:
            at = torch.from_numpy(mask).to(self.device)
            return {
                name: t.detach()[at].requires_grad_(trained and t.requires_grad) for name, t in rows.items()
            }

        still, moving = self.clouds
        still.tensors = chosen(points.is_seen & ~points.changing, trained=True)
        moving.tensors = chosen(points.changing, trained=True) | self._motion(points.select(points.changing))
        backdrop = self.other_clouds["backdrop"].tensors = chosen(~points.is_seen, trained=False)
        backdrop["harmonics"].lerp_(rows["harmonics"].detach().mean(dim=0), _BACKDROP_GREYING)
        backdrop["opacity_logits"].fill_(_BACKDROP_LOGIT)

    def _motion(self, seeds: Seeds) -> dict[str, Tensor]:
        frames_apart = self.clip.frames / max(len(np.unique(seeds.times_s)), 1)
        trained = {
            "peak_frames": [self._frame(self.clip.time(time_s)) for time_s in seeds.times_s],
            "log_lifetimes": np.log(
                np.where(seeds.lasting, self.clip.frames, self.settings.lifetime * frames_apart)
            ),
            "velocities": np.zeros((len(seeds), 3)),  # a frame
        }
        return {name: self.tensor(values, trained=True) for name, values in trained.items()}

    def _frame(self, time: float) -> float:
        return time * (self.clip.frames - 1)

    def gaussians(self, time: float, alone: int = 0) -> Gaussians:
        """The still ones, the moving ones that are alive, and the backdrop. A rival may be drawn `alone`."""
        (still, moving), backdrop, frame = self.clouds, self.other_clouds["backdrop"], self._frame(time)
        with torch.no_grad():
            alive = (frame - moving["peak_frames"]).abs() < _ALIVE_LIFETIMES * moving["log_lifetimes"].exp()
        rows = moving.lend(alive.nonzero()[:, 0])
        elapsed = frame - rows["peak_frames"]
        presence = (-0.5 * (elapsed * (-rows["log_lifetimes"]).exp()).square()).exp()
        rows = rows | {"positions": rows["positions"].addcmul(rows["velocities"], elapsed.detach()[:, None])}
        rows = {name: torch.cat([still[name], rows[name], backdrop[name]]) for name in _DRAWN}
        weights = pad(presence, (len(still), len(backdrop)), value=1)
        if self.settings.rivals:
            weights = weights * (
                rows["rivals"] != -alone if alone else torch.where(rows["rivals"] != 0, _SHARED_OPACITY, 1)
            )
        return activated(rows, opacities=rows["opacity_logits"].sigmoid() * weights)

    def draw(self, camera: Camera, time: float, background: Tensor | None = None) -> tuple[Tensor, Rendering]:
        return self._draw(self.gaussians(time), camera, background)

    def draw_to_train(self, frame: Frame, background: Tensor | None) -> Drawn:
        gaussians = self.gaussians(frame.time, alone=self.step % 3 - 1)
        opacities = gaussians.opacities
        if share := self.settings.dropout:
            kept = self.rng("dropout").random(len(opacities), np.float32) >= share
            gaussians = replace(gaussians, opacities=opacities * self.tensor(kept / np.float32(1 - share)))
        return _Drawn(frame, *self._draw(gaussians, frame.camera, background), opacities)

    def _draw(
        self, gaussians: Gaussians, camera: Camera, background: Tensor | None
    ) -> tuple[Tensor, Rendering]:
        """Blending at a pixel's centre alone gets the share of each side of an edge wrong."""
        n, degree = self.settings.supersample, self.degree(gaussians)
        fine = camera.resized(n * camera.width, n * camera.height)
        rendering = rasterise(
            gaussians, fine, degree=degree, background=self.behind(background), with_depth=False, **self.blur
        )
        if n == 1:
            return rendering.image, rendering
        return avg_pool2d(rendering.image[None].permute(0, 3, 1, 2), n).permute(0, 2, 3, 1)[0], rendering

    def penalty(self, drawn: Sequence[Drawn]) -> Tensor:
        (view,), s = drawn, self.settings
        assert isinstance(view, _Drawn)
        squared_error = (view.image - view.frame.rgb / 255).square().mean()
        return s.opacity_weight * view.opacities.mean() + s.squared_error_weight * squared_error

    def rates(self) -> Rates:
        s, rates = self.settings, super().rates()
        slowing = (s.final_position_rate / s.position_rate) ** min(self.decay_share, 1)
        return rates | {
            "peak_frames": s.peak_rate,
            "log_lifetimes": s.lifetime_rate,
            "velocities": s.velocity_rate * slowing,
        }

    @property
    def is_densifying(self) -> bool:
        return super().is_densifying and self.step < _GROWING_SHARE * self.settings.steps

    def adapt(self, drawn: Sequence[Drawn], frames: Frames) -> None:
        if not self.is_densifying:
            return
        s, (still, moving) = self.settings, self.clouds
        pull = density.pull_of([drawn[0].rendering])
        still["pull"].add_(pull[: len(still)])
        moving["pull"].index_add_(0, moving.lent_rows, pull[len(still) : len(still) + len(moving.lent_rows)])
        keys = max(self.clip.frames / s.key_every, 1)
        for cloud, most in ((still, s.max_gaussians), (moving, int(s.max_per_key * keys))):
            density.control(cloud, s, self.step, min(most - len(cloud), int(s.growth * len(cloud))), self.rng)


def _sizing_groups(seeds: Seeds, is_video: bool) -> np.ndarray:
    """Points are sized by their spacing among those drawn with them: of one rival, and close in time.

    Fixed cameras give the same places again at every key frame, which would leave no spacing at all.
    """
    keys = np.unique(seeds.times_s, return_inverse=True)[1]
    periods = np.where(seeds.changing & (not is_video), keys, keys[0]) // _KEYS_SIZED_TOGETHER
    groups = 2 * periods + (seeds.rivals > 0)
    sizes = np.bincount(groups)
    return np.where(sizes[groups] < _FEWEST_SIZED, sizes.argmax(), groups)
