"""MoSca's Gaussians: static ones, and dynamic ones that the scaffold carries from their birth."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from charge.data.view import View
from charge.errors import ChargeError
from charge.methods.mosca import scaffold, supervision
from charge.methods.mosca.priors import Priors, find_priors
from charge.methods.tables import blended, gathered
from charge.splat import rotations
from charge.splat.frames import Frame, Frames
from charge.splat.gaussians import Gaussians
from charge.splat.initial.depth_maps import Picture
from charge.splat.initial.points import Points, initial_points
from charge.splat.model import Drawn, Model, Rates, activated
from charge.splat.parameters import Cloud, Parameters
from charge.splat.rasteriser import rasterise
from charge.splat.settings import decayed

if TYPE_CHECKING:
    from charge.methods.mosca.method import Mosca

_MIN_TRACKS = 10
_GEOMETRY_SHIFTS, _PHOTOMETRIC_SHIFTS = (2, 8, 16), (1, 3, 6)
_PAIRS_PER_SHIFT = 2
_TRACK_SHIFT = 8
_MAX_RADIUS_UNITS = 10  # a radius starts at half of this


class ScaffoldModel(Model["Mosca"]):
    cloud_names: ClassVar[tuple[str, ...]] = ("static", "dynamic")

    @property
    def dynamic(self) -> Cloud:
        return self.clouds[1]

    @classmethod
    def find_points(cls, views: Sequence[View], settings: "Mosca") -> Points:
        instants_s = cls.instants_to_match(sorted({view.time for view in views}), settings)
        return initial_points(
            views, settings.initial_points, instants_s, settings.seed, settings.matcher_of(views)
        )

    def initialise(self, points: Points, views: Sequence[View]) -> None:
        s, still = self.settings, points.select(~points.changing)
        super().initialise(still, views)
        pictures = [Picture.of(view, s.prior_pixels) for view in views]
        matched = s.matcher_of(views).video()
        priors = find_priors(
            pictures, still.positions[still.is_seen], matched, s.tracks, self.rng("queries"), *s.networks()
        )
        unit = s.node_spacing * points.near_depth_z / self.clip.extent
        nodes = scaffold.build(self._lifted(priors), priors.tracks.visible, unit, s.max_nodes, s.neighbours)
        births = np.unique(np.linspace(0, len(views) - 1, s.birth_frames or len(views)).round().astype(int))
        self.adopt(nodes, births, unit)
        self.shared.tensors["times"] = self.tensor([self.clip.time(view.time) for view in views])
        self.shared.tensors |= supervision.prior_tensors(self, priors, views, with_depth=s.depth_weight > 0)
        self.settle_geometry(nodes.visible)
        self._seed_dynamic(priors, births)

    def _lifted(self, priors: Priors) -> np.ndarray:
        if len(priors.tracks.pixels) < _MIN_TRACKS:
            raise ChargeError(
                f"Only {len(priors.tracks.pixels)} tracks move in the video, too few for a scaffold. "
                "Use more frames, or for a still scene the method 3dgs."
            )
        depths_z = 1 / np.maximum(priors.track_inverse_depth, 1e-3 / self.clip.extent)
        cameras, pixels = [picture.camera for picture in priors.pictures], priors.tracks.pixels
        points = np.stack([camera.lift(pixels[:, t], depths_z[:, t]) for t, camera in enumerate(cameras)], 1)
        return self.clip.from_world(points[..., :3] / points[..., 3:]).astype(np.float32)

    def adopt(self, nodes: scaffold.Nodes, births: np.ndarray, unit: float) -> None:
        self.shared.tensors |= {
            "node_positions": self.tensor(nodes.paths, trained=True),
            "node_turns": self.tensor(np.tile([1, 0, 0, 0], (*nodes.visible.shape, 1)), trained=True),
            "node_radii": self.tensor(np.zeros(len(nodes.paths)), trained=True),
            "most_radius": self.tensor(_MAX_RADIUS_UNITS * unit),
            "neighbours": torch.tensor(nodes.neighbours, device=self.device),
            "births": torch.tensor(births, device=self.device),
        }

    def _irregularity(
        self, positions: Tensor, turns: Tensor, shifts: Sequence[int], rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        count = positions.shape[1]
        gaps = np.minimum(np.repeat(shifts, _PAIRS_PER_SHIFT), count - 1)
        frames = rng.integers(0, count - gaps)
        rigidity = scaffold.rigidity(
            positions, turns, self.shared["neighbours"], frames.tolist(), (frames + gaps).tolist()
        )
        return rigidity, scaffold.restlessness(positions) + scaffold.restlessness(turns) / 3

    @torch.enable_grad()
    def settle_geometry(self, visible: np.ndarray) -> None:
        """Make the scaffold rigid and smooth by turning its nodes, and by moving those that are hidden."""
        s, rng, hidden = self.settings, self.rng("geometry"), self.tensor(~visible)[..., None]
        free = Parameters({name: self.shared[name] for name in ("node_positions", "node_turns")})
        for step in range(s.geometry_steps):
            positions, turns = free.tensors.values()
            rigidity, restlessness = self._irregularity(positions, turns, _GEOMETRY_SHIFTS, rng)
            (rigidity + s.geometry_smoothness * restlessness).backward()
            assert positions.grad is not None
            positions.grad *= hidden
            rate = decayed(s.geometry_rate, s.geometry_rate / 30, step / s.geometry_steps)
            free.step({"node_positions": rate, "node_turns": 3 * rate})

    def _seed_dynamic(self, priors: Priors, births: np.ndarray) -> None:
        """Back-project moving pixels of every birth frame, each anchored to its nearest node there."""
        paths, parts, table_rows = self.shared["node_positions"].detach().cpu().numpy(), [], []
        candidates = np.argwhere(priors.moving[births] & (priors.inverse_depth[births] > 0))
        chosen = self.rng("seeds").permutation(candidates)[: self.settings.dynamic_points]
        for index, t in enumerate(births):
            picture, (rows, columns) = priors.pictures[t], chosen[chosen[:, 0] == index, 1:].T
            depths_z = 1 / priors.inverse_depth[t, rows, columns]
            points = picture.camera.lift(np.column_stack([columns, rows]) + 0.5, depths_z)
            positions, colours = points[:, :3] / points[:, 3:], picture.rgb[rows, columns] / 255
            times_s, changing = np.full(len(rows), picture.view.time), np.ones(len(rows), bool)
            parts.append(Points(positions, colours, depths_z, times_s, changing))
            anchors = KDTree(paths[:, t]).query(self.clip.from_world(positions))[1]
            table_rows.append(self.shared["neighbours"][anchors] * len(births) + index)
        carriers = torch.cat(table_rows)
        corrections = self.tensor(np.zeros(carriers.shape), trained=True)
        self.dynamic.tensors = self.initial_rows(Points.joined(parts))
        self.dynamic.tensors |= {"carriers": carriers, "corrections": corrections}

    def warp(self, means: Tensor, frame: float) -> tuple[Tensor, Tensor]:
        """The dynamic Gaussians' rotations since their birth, and their means, at a frame."""
        shared, weights = self.shared, self._carrier_weights(means)
        motion = scaffold.motion(shared["node_positions"], shared["node_turns"], shared["births"], frame)
        blend = blended(motion.flatten(0, 1), self.dynamic["carriers"], weights)
        # Far from every node, a Gaussian fades to standing still.
        rest = torch.nn.functional.pad((1 - weights.sum(dim=1, keepdim=True)).relu(), (0, 7))
        turns, shifts = rotations.rigid(blend + rest)
        return turns, rotations.rotated(turns, means) + shifts

    def _carrier_weights(self, means: Tensor) -> Tensor:
        """(N, K). A carrier is a row of a table with one for each node in each birth frame."""
        shared, births = self.shared, self.shared["births"]
        falloff = -0.5 / (shared["node_radii"].sigmoid() * shared["most_radius"]).square()
        at_birth = shared["node_positions"].detach().index_select(1, births)
        table = torch.cat([at_birth, falloff[:, None, None].expand(-1, len(births), 1)], dim=2)
        centres, falloffs = gathered(table.flatten(0, 1), self.dynamic["carriers"]).split([3, 1], dim=2)
        weights = ((means.detach()[:, None] - centres).square().sum(dim=2) * falloffs[..., 0]).exp()
        if self.step >= self.settings.corrections_from:
            return (weights + self.dynamic["corrections"]).abs()
        return weights

    def _frame_at(self, time: float) -> float:
        times = self.shared["times"].cpu().numpy()
        return float(np.interp(np.float32(time), times, np.arange(len(times))))

    def gaussians(self, time: float) -> Gaussians:
        static, dynamic = (activated(cloud.tensors) for cloud in self.clouds)
        turns, means = self.warp(dynamic.means, self._frame_at(time))
        quaternions = rotations.product(turns, dynamic.quaternions)
        moved = replace(dynamic, means=means, quaternions=quaternions).tensors()
        return Gaussians(**{name: torch.cat([own, moved[name]]) for name, own in static.tensors().items()})

    def _track_target(self, frame: int) -> int | None:
        if not self.settings.track_weight or self.step % self.settings.tracks_every:
            return None
        shift = int(self.rng("target").integers(1, _TRACK_SHIFT + 1) * self.rng("way").choice([-1, 1]))
        return min(max(frame + shift, 0), self.clip.frames - 1)

    def draw_to_train(self, frame: Frame, background: Tensor | None) -> Drawn:
        """With depth, and on some steps with each Gaussian's place at another frame as more channels."""
        gaussians, target = self.gaussians(frame.time), self._track_target(round(self._frame_at(frame.time)))
        if target is not None:
            static, dynamic = (activated(cloud.tensors).means for cloud in self.clouds)
            at_target = torch.cat([static.detach(), self.warp(dynamic, target)[1]])
            gaussians = replace(gaussians, channels=at_target)
        degree, with_depth = self.degree(gaussians), "prior_depth" in self.shared.tensors
        rendering = rasterise(gaussians, frame.camera, degree=degree, with_depth=with_depth, **self.blur)
        image = rendering.image[..., :3]
        if (background := self.behind(background)) is not None:
            image = image + (1 - rendering.alpha[..., None]) * background
        return Drawn(frame, image, rendering)

    def penalty(self, drawn: Sequence[Drawn]) -> Tensor | None:
        s, shared = self.settings, self.shared
        rigidity, restlessness = self._irregularity(
            shared["node_positions"], shared["node_turns"], _PHOTOMETRIC_SHIFTS, self.rng("pairs")
        )
        corrections = self.dynamic["corrections"]
        total = (
            s.rigidity * rigidity
            + s.smoothness * restlessness
            + s.correction_weight * corrections.abs().sum() / max(corrections.numel(), 1)
        )
        for view in drawn:
            frame = round(self._frame_at(view.frame.time))
            if "prior_depth" in shared.tensors:
                error = supervision.depth_error(shared.tensors, view.rendering, frame)
                total = total + s.depth_weight * error / len(drawn)
            if (target := self._track_target(frame)) is not None:
                error = supervision.track_error(shared.tensors, view.rendering, frame, target)
                total = total + s.track_weight * error / len(drawn)
        return total

    def rates(self) -> Rates:
        s = self.settings
        pose_rate = decayed(s.node_rate, s.final_node_rate, self.decay_share)
        return super().rates() | {
            "node_positions": pose_rate,
            "node_turns": 3 * pose_rate,
            "node_radii": s.skinning_rate,
            "corrections": s.skinning_rate,
        }

    def adapt(self, drawn: Sequence[Drawn], frames: Frames) -> None:
        super().adapt(drawn, frames)
        if self.step == self.settings.steps:
            for name in [name for name in self.shared.tensors if name.startswith(supervision.PREFIX)]:
                del self.shared.tensors[name]
