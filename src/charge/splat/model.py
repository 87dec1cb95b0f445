"""Gaussians that can be trained. As it stands this is 3D Gaussian Splatting; methods override parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import log
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from charge.data.view import View
from charge.geometry.camera import Camera
from charge.geometry.sampling import farthest_points
from charge.splat import density
from charge.splat.clip import Clip
from charge.splat.conventions import colour_to_harmonic
from charge.splat.frames import Frame, Frames
from charge.splat.gaussians import Gaussians
from charge.splat.initial.points import Points, initial_points
from charge.splat.parameters import Cloud, Parameters
from charge.splat.rasteriser import Rendering, rasterise
from charge.splat.settings import Settings, decayed

OwnSettings = TypeVar("OwnSettings", bound=Settings)
_SETTLING_FROM = 0.8
Rates = dict[str, float | tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Drawn:
    """One view of a training step."""

    frame: Frame
    image: Tensor
    rendering: Rendering


class Model(Generic[OwnSettings]):
    """All state is in `step` and `groups`, and all chance comes from `rng`, so resuming is exact."""

    cloud_names: ClassVar[tuple[str, ...]] = ("cloud",)  # in the order that `gaussians` joins them
    other_cloud_names: ClassVar[tuple[str, ...]] = ()  # which are not drawn

    def __init__(self, settings: OwnSettings, clip: Clip, device: torch.device) -> None:
        self.settings, self.clip, self.device = settings, clip, device
        self.step = 0  # the one being taken, counted from 1, or the last that was
        self.clouds = [Cloud({}) for _ in self.cloud_names]
        self.cloud = self.clouds[0]
        self.shared = Parameters({})  # whatever has no row for each Gaussian, such as a network
        self.other_clouds = {name: Cloud({}) for name in self.other_cloud_names}
        self.groups = {
            **dict(zip(self.cloud_names, self.clouds, strict=True)),
            **self.other_clouds,
            "shared": self.shared,
        }

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.settings.seed, self.step, *purpose.encode()])

    def tensor(self, values: Any, trained: bool = False) -> Tensor:
        array = np.array(values, np.float32, order="C")
        # Not blocking, which on a GPU would wait for all the work that is queued.
        return torch.from_numpy(array).to(self.device, non_blocking=True).requires_grad_(trained)

    # What is drawn

    def gaussians(self, time: float) -> Gaussians:
        return activated(self.cloud.tensors)

    def exported(self, time: float) -> Gaussians:
        """The Gaussians with nothing but harmonics for their colour, up to the degree that was trained."""
        return self.gaussians(time)

    def draw(self, camera: Camera, time: float, background: Tensor | None = None) -> tuple[Tensor, Rendering]:
        rendering = self.rasterise(camera, time, self.behind(background))
        return rendering.image, rendering

    def behind(self, background: Tensor | None) -> Tensor | None:
        """Where the images were put over a colour, the model is always drawn over that one."""
        return background if self.clip.background is None else self.tensor(self.clip.background) / 255

    def rasterise(
        self, camera: Camera, time: float, background: Tensor | None = None, with_depth: bool = False
    ) -> Rendering:
        gaussians = self.gaussians(time)
        degree = self.degree(gaussians)
        return rasterise(
            gaussians, camera, degree=degree, background=background, with_depth=with_depth, **self.blur
        )

    def draw_to_train(self, frame: Frame, background: Tensor | None) -> Drawn:
        return Drawn(frame, *self.draw(frame.camera, frame.time, background))

    def degree(self, gaussians: Gaussians) -> int:
        return min(self.step // self.settings.degree_every, gaussians.max_degree)

    @property
    def blur(self) -> dict[str, Any]:
        return {"blur_px2": self.settings.blur_px2, "compensate_blur": self.settings.compensate_blur}

    # How it is trained

    @staticmethod
    def instants_to_match(times_s: Sequence[float], settings: Any) -> list[float]:
        """The whole scene is taken from the first, and what differs from it from the others."""
        count = min(settings.initial_instants or len(times_s), len(times_s))
        rows = farthest_points(np.array(times_s)[:, None], count)
        return [times_s[row] for row in rows]

    @classmethod
    def find_points(cls, views: Sequence[View], settings: Any) -> Points:
        instants_s = cls.instants_to_match(sorted({view.time for view in views}), settings)
        return initial_points(views, settings.initial_points, instants_s, settings.seed)

    def initialise(self, points: Points, views: Sequence[View]) -> None:
        self.cloud.tensors = self.initial_rows(points)

    def initial_rows(self, points: Points) -> dict[str, Tensor]:
        count, opacity = len(points), self.settings.initial_opacity
        positions = self.clip.from_world(points.positions)
        spacing = np.sqrt(
            np.square(KDTree(positions).query(positions, k=[2, 3, 4])[0].clip(max=1e9)).mean(axis=1)
        )
        # A stray point would otherwise start large enough to veil the image.
        seen, depths = points.is_seen, points.depths_z[points.is_seen] / self.clip.extent
        spacing[seen] = np.minimum(spacing[seen], 3 * np.median(spacing[seen] / depths) * depths)
        spacing[seen] = np.maximum(spacing[seen], 1e-5 * depths)  # even if most points coincide
        harmonics = np.zeros((count, (self.settings.degree + 1) ** 2, 3))
        harmonics[:, 0] = colour_to_harmonic(points.colours)
        reach = density.reach(positions)
        trained = {
            "positions": positions / reach,
            "quaternions": np.tile([1, 0, 0, 0], (count, 1)),
            "log_scales": np.log(self.settings.initial_size * spacing)[:, None].repeat(3, axis=1),
            "opacity_logits": np.full(count, log(opacity / (1 - opacity))),
            "harmonics": harmonics,
        }
        rows = {name: self.tensor(values, trained=True) for name, values in trained.items()}
        return rows | {"reach": self.tensor(reach), "pull": self.tensor(np.zeros((count, 2)))}

    def batch(self, step: int, times: np.ndarray) -> Sequence[int]:
        """The views of a step. It is asked ahead of time, so it cannot depend on what has been learnt."""
        return self.drawn_views(
            range((step - 1) * self.settings.batch, step * self.settings.batch), len(times)
        )

    def drawn_views(self, draws: range, count: int) -> list[int]:
        """Draws without replacement, from one pass over the views after another."""
        return [_shuffled(self.settings.seed, draw // count, count)[draw % count] for draw in draws]

    @property
    def stage_step(self) -> int:
        """The step that schedules go by. A method with stages counts it anew in each."""
        return self.step

    @property
    def stage_steps(self) -> int:
        return self.settings.steps

    @property
    def is_settling(self) -> bool:
        """However short a schedule is set, it must not end on Gaussians that were just split or reset."""
        return self.step > _SETTLING_FROM * self.settings.steps

    @property
    def is_densifying(self) -> bool:
        return self.stage_step < self.settings.densify_until and not self.is_settling

    @property
    def decay_share(self) -> float:
        return self.stage_step / (self.settings.decay_steps or self.stage_steps)

    @property
    def rate_factor(self) -> float:
        return decayed(1, self.settings.final_rate_factor, 3 * self.step / self.settings.steps - 2)

    def penalty(self, drawn: Sequence[Drawn]) -> Tensor | None:
        return None

    def rates(self) -> Rates:
        s = self.settings
        return {
            "positions": decayed(s.position_rate, s.final_position_rate, self.decay_share),
            "quaternions": s.rotation_rate,
            "log_scales": s.scale_rate,
            "opacity_logits": s.opacity_rate,
            "harmonics": (s.colour_rate, s.harmonics_rate),
        }

    def optimise(self) -> None:
        rates = self.rates()
        for group in self.groups.values():
            group.step(rates, self.rate_factor)

    def adapt(self, drawn: Sequence[Drawn], frames: Frames) -> None:
        """After the optimiser: add and remove Gaussians."""
        if self.is_densifying:
            self.control_density(drawn, self.settings.max_gaussians)

    def control_density(self, drawn: Sequence[Drawn], most: int) -> None:
        density.observe(self.clouds, [view.rendering for view in drawn])
        for cloud in reversed(self.clouds):  # What moves has the first claim.
            density.control(
                cloud, self.settings, self.stage_step, most - sum(map(len, self.clouds)), self.rng
            )


def activated(rows: dict[str, Tensor], **replaced: Tensor) -> Gaussians:
    """The Gaussians of a cloud's raw rows, with some of the results given instead."""
    makers: dict[str, Callable[[], Any]] = {
        "means": lambda: rows["positions"] * rows["reach"],
        "quaternions": lambda: rows["quaternions"],
        "scales": lambda: rows["log_scales"].exp(),
        "opacities": lambda: rows["opacity_logits"].sigmoid(),
        "harmonics": lambda: rows.get("harmonics"),
    }
    return Gaussians(**{name: make() for name, make in makers.items() if name not in replaced}, **replaced)


@lru_cache(2)
def _shuffled(seed: int, epoch: int, count: int) -> list[int]:
    return np.random.default_rng([seed, epoch]).permutation(count).tolist()
