"""A scene as coloured points, lifted from the true depth of a few views."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from charge.data.view import View
from charge.geometry.sampling import farthest_points
from charge.runtime.parallel import map_threaded


@dataclass(frozen=True, eq=False)
class PointCloud:
    positions: np.ndarray  # (N, 3), in the world
    colours: np.ndarray  # (N, 3), uint8
    depths_z: np.ndarray  # (N,), in the view that each came from
    spacings: np.ndarray  # (N,): the typical distance to its neighbours from that view
    dynamic: np.ndarray  # (N,), bool; all false without masks

    def __len__(self) -> int:
        return len(self.positions)

    def select(self, rows: np.ndarray) -> "PointCloud":
        return PointCloud(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Iterable["PointCloud"]) -> "PointCloud":
        empty = cls(np.empty((0, 3)), np.empty((0, 3), np.uint8), np.empty(0), np.empty(0), np.empty(0, bool))
        parts = [empty, *parts]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def point_cloud(views: Sequence[View], count: int = 60_000, cameras: int = 6) -> PointCloud:
    """At most `count` points, from `cameras` of the views that lie far apart. The sky is left out.

    Pass the views of one instant, or what moves appears several times. Without depth, the cloud is empty.
    """
    chosen = spread_views([view for view in views if view.has("depth")], cameras)
    return PointCloud.joined(map_threaded(lambda view: view_points(view, count // len(chosen)), chosen))


def spread_views(views: Sequence[View], count: int) -> list[View]:
    """Up to `count` views from different places, the most central first."""
    positions = np.array([view.camera.position for view in views])
    return [views[row] for row in farthest_points(positions, count).tolist()] if views else []


def view_points(view: View, count: int, only_dynamic: bool = False) -> PointCloud:
    """At most `count` of a view's pixels, lifted."""
    depth_z = view.depth()
    dynamic = view.dynamic_mask() if view.has("dynamic_mask") else np.zeros(depth_z.shape, bool)
    offered = np.flatnonzero(np.isfinite(depth_z) & (depth_z > 0) & (dynamic | (not only_dynamic)))
    # At random, because a regular grid of points shimmers when it is seen from elsewhere.
    cells = np.sort(np.random.default_rng(0).choice(offered, min(count, len(offered)), replace=False))
    at = np.unravel_index(cells, depth_z.shape)
    points = view.camera.lift(np.column_stack(at[::-1]) + 0.5, depth_z[at])
    spacings = depth_z[at] / view.camera.K[0, 0] * np.sqrt(len(offered) / max(len(cells), 1))
    return PointCloud(points[:, :3] / points[:, 3:], view.rgb()[at], depth_z[at], spacings, dynamic[at])
