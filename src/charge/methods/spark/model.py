"""Still Gaussians, and moving ones that each have a velocity and a life of some frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, mse_loss, pad

from charge.data.view import View
from charge.geometry.camera import Camera
from charge.methods.spark import lives, rivals
from charge.methods.spark.backdrop import guessed_colours
from charge.methods.spark.guesses import along_lines_of_sight
from charge.methods.spark.seeding import Seeds, seed_points
from charge.splat import density
from charge.splat.conventions import colour_to_harmonic
from charge.splat.frames import Frame, Frames
from charge.splat.gaussians import Gaussians
from charge.splat.initial.points import Points
from charge.splat.model import Drawn, Model, Rates, activated
from charge.splat.parameters import Cloud
from charge.splat.rasteriser import Rendering, rasterise
from charge.splat.settings import decayed

if TYPE_CHECKING:
    from charge.methods.spark.method import Spark  # noqa: F401 (named in the base class's text)

_BACKDROP_LOGIT = 4.0
_GROWING_SHARES = 0.15, 0.6  # of the steps
_DISAGREEING_FROM = 0.1
_FLOCK_WIDTH = 0.06  # of the near part's distance
_DRAWN = "positions", "reach", "quaternions", "log_scales", "opacity_logits", "harmonics", "rivals", "doubts"


@dataclass(frozen=True, eq=False)
class _Drawn(Drawn):
    doubted_opacity: Tensor  # before dropout
    disagreement: Tensor | float


class SparkModel(Model["Spark"]):
    """Lasting Gaussians may show at any time. Brief ones are sorted by key frame, and a step has a few."""

    cloud_names = "still", "lasting", "brief"
    other_cloud_names = ("backdrop",)  # drawn, and never trained

    @staticmethod
    def instants_to_match(times_s: Sequence[float], settings: Any) -> list[float]:
        return lives.key_instants(times_s, settings.key_every, settings.keys_alive)

    @classmethod
    def find_points(cls, views: Sequence[View], settings: Any) -> Points:
        keys_s = cls.instants_to_match(sorted({view.time for view in views}), settings)
        return seed_points(views, settings, keys_s)

    def initialise(self, points: Points, views: Sequence[View]) -> None:
        assert isinstance(points, Seeds)
        s = self.settings
        caution = min(s.few_cameras * self.clip.frames / len(views), 1) if s.few_cameras else 1
        self.shared.tensors["caution"] = self.tensor(caution)
        groups = points.sizing_groups(s.keys_alive)
        sized = [self.initial_rows(points.select(groups == group)) for group in np.unique(groups)]
        seeds = points.select(np.argsort(groups, kind="stable"))
        rows = {name: torch.cat([part[name] for part in sized]) for name in sized[0]}
        rows |= {"rivals": self.tensor(seeds.rivals), "doubts": self.tensor(seeds.doubts)}
        self._stretch(rows, caution * s.depth_spread / self.clip.extent * seeds.lines_of_sight)

        def chosen(mask: np.ndarray, trained: bool = True) -> dict[str, Tensor]:
            at = torch.from_numpy(mask).to(self.device)
            return {n: t.detach()[at].requires_grad_(trained and t.requires_grad) for n, t in rows.items()}

        (still, lasting, brief), backdrop = self.clouds, self.other_clouds["backdrop"]
        flock_width = _FLOCK_WIDTH * seeds.near_depth_z / self.clip.extent
        still.tensors = chosen(seeds.is_seen & ~seeds.changing)
        lasting.tensors = chosen(seeds.lasting) | self._lives(seeds.times_s[seeds.lasting], self.clip.frames)
        brief.tensors = chosen(seeds.is_brief) | self._brief_lives(seeds.select(seeds.is_brief), flock_width)
        brief.sort_by("keys")
        backdrop.tensors = chosen(~seeds.is_seen, trained=False)
        colours = guessed_colours(self.clip.from_world(seeds.positions[~seeds.is_seen]), views)
        backdrop["harmonics"][:, 0] = self.tensor(colour_to_harmonic(colours))
        backdrop["opacity_logits"].fill_(_BACKDROP_LOGIT)

    @torch.no_grad()
    def _stretch(self, rows: dict[str, Tensor], spreads: np.ndarray) -> None:
        at = np.flatnonzero(spreads.any(axis=1))
        lengths = self.tensor(np.log(np.linalg.norm(spreads[at], axis=1)))
        rows["quaternions"][at] = self.tensor(along_lines_of_sight(spreads[at]))
        rows["log_scales"][at, 2] = rows["log_scales"][at, 2].maximum(lengths)

    def _brief_lives(self, seeds: Seeds, flock_width: float) -> dict[str, Tensor]:
        times_s, cells = seeds.times_s, self.clip.from_world(seeds.positions) // flock_width
        keys_s, keys = np.unique(times_s, return_inverse=True)
        key_frames = [self._frame(self.clip.time(key_s)) for key_s in keys_s] or [0]
        self.shared.tensors["key_frames"] = self.tensor(key_frames)
        spread = self.settings.lifetime_spread ** self.rng("lifetimes").uniform(-1, 1, len(times_s))
        lifetimes = spread * self.settings.lifetime * self.clip.frames / len(key_frames)
        return self._lives(times_s, lifetimes) | {
            "keys": self.tensor(keys),
            "flocks": self.tensor(lives.flocks(keys, cells)),
            "flock_velocities": self.tensor(np.zeros((len(keys), 3)), trained=True),
        }

    def _lives(self, times_s: np.ndarray, lifetimes: np.ndarray | int) -> dict[str, Tensor]:
        trained = {
            "peak_frames": [self._frame(self.clip.time(time_s)) for time_s in times_s],
            "log_lifetimes": np.broadcast_to(np.log(lifetimes), len(times_s)),
            "velocities": np.zeros((len(times_s), 3)),  # a frame
        }
        return {name: self.tensor(values, trained=True) for name, values in trained.items()}

    def _frame(self, time: float) -> float:
        return time * (self.clip.frames - 1)

    def gaussians(self, time: float) -> Gaussians:
        both, rows = self.with_rivals(time)
        return rivals.showing(both, rows["rivals"], alone=0)

    def with_rivals(self, time: float) -> tuple[Gaussians, dict[str, Tensor]]:
        """All that may show at a time, at full opacity, and their rows."""
        (still, lasting, brief), backdrop = self.clouds, self.other_clouds["backdrop"]
        frame, width = self._frame(time), self.settings.keys_alive
        place, window = lives.key_window(frame, self.shared["key_frames"].tolist(), width)
        ends = torch.searchsorted(brief["keys"], self.tensor([window.start, window.stop]))
        lasting_rows, lasting_presence = lives.at_frame(lasting.tensors, frame)
        brief_rows, brief_presence = lives.at_frame(lives.flocking(brief.lend(slice(*ends.tolist()))), frame)
        brief_presence = brief_presence * lives.window_weights(brief_rows["keys"], place, width)
        parts = still.tensors, lasting_rows, brief_rows, backdrop.tensors
        rows = {name: torch.cat([part[name] for part in parts]) for name in _DRAWN}
        presence = pad(torch.cat([lasting_presence, brief_presence]), (len(still), len(backdrop)), value=1)
        return activated(rows, opacities=rows["opacity_logits"].sigmoid() * presence), rows

    def draw(self, camera: Camera, time: float, background: Tensor | None = None) -> tuple[Tensor, Rendering]:
        return self.draw_finely(self.gaussians(time), camera, background)

    def draw_finely(
        self, gaussians: Gaussians, camera: Camera, background: Tensor | None = None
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

    def draw_to_train(self, frame: Frame, background: Tensor | None) -> Drawn:
        s, alone = self.settings, self.step % 3 - 1
        disagreement: Tensor | float = 0.0
        both, rows = self.with_rivals(frame.time)
        shown = dropped = rivals.showing(both, rows["rivals"], alone) if s.rivals else both
        caution = self.shared["caution"].item()
        if dropout := caution * s.dropout:
            kept = self.rng("dropout").random(len(shown.opacities), np.float32) >= dropout
            dropped = replace(shown, opacities=shown.opacities * self.tensor(kept / np.float32(1 - dropout)))
        if s.rivals and s.disagreement_weight and not alone and self.step > _DISAGREEING_FROM * s.steps:
            unseen = rivals.unseen_camera(frame.camera, both.means, self.rng("camera"))
            one, other = (rivals.showing(both, rows["rivals"], rival) for rival in (-1, 1))
            disagreement = mse_loss(self.draw_finely(one, unseen)[0], self.draw_finely(other, unseen)[0])
        doubted = caution * (shown.opacities * rows["doubts"]).mean()
        return _Drawn(frame, *self.draw_finely(dropped, frame.camera, background), doubted, disagreement)

    def penalty(self, drawn: Sequence[Drawn]) -> Tensor:
        (view,), s = drawn, self.settings
        assert isinstance(view, _Drawn)
        return s.opacity_weight * view.doubted_opacity + s.disagreement_weight * view.disagreement

    def rates(self) -> Rates:
        s = self.settings
        slowing = decayed(1, s.final_position_rate / s.position_rate, self.decay_share)
        return super().rates() | {
            "peak_frames": s.peak_rate,
            "log_lifetimes": s.lifetime_rate,
            "velocities": s.velocity_rate * slowing,
            "flock_velocities": s.flock_rate * slowing,
        }

    def adapt(self, drawn: Sequence[Drawn], frames: Frames) -> None:
        """The rounds of growth are as many however long the run, so a long one's steps cost no more."""
        s, (still, lasting, brief) = self.settings, self.clouds
        rounds = (np.linspace(*_GROWING_SHARES, s.growth_rounds) * s.steps).astype(int)
        if self.step > rounds.max(initial=0):
            return
        totals = still["pull"], lasting["pull"], brief["pull"][brief.lent_rows]
        pulls = density.pull_of([drawn[0].rendering]).split(
            [*map(len, totals), len(self.other_clouds["backdrop"])]
        )
        for total, pull in zip(totals, pulls, strict=False):
            total.add_(pull)
        if self.step in rounds:
            windows = max(len(self.shared["key_frames"]) / s.keys_alive, 1)
            self._grow(brief, int(s.max_brief * windows) - len(brief))
            brief.sort_by("keys")
            for cloud in lasting, still:
                self._grow(cloud, s.max_gaussians - len(lasting) - len(still))

    def _grow(self, cloud: Cloud, room: int) -> None:
        s = self.settings
        density.grow(cloud, s.densify_gradient, min(room, int(s.growth * len(cloud))), s, self.rng("split"))
        density.prune(cloud, s, by_size=False)
