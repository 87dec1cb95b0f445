"""A scene's points over time: what stands still is lifted once, and what moves at each frame."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import cycle

import numpy as np

from charge.data.view import View, Views
from charge.errors import ChargeError
from charge.geometry.sampling import farthest_points
from charge.report.point_cloud import PointCloud, view_points
from charge.report.viewer.follower import describe_failure
from charge.report.viewer.tracks import Track
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import notify

_STILL_VIEWS, _STILL_POINTS = 8, 120_000
_MOVING_VIEWS, _MOVING_POINTS = 3, 24_000
_MATCHED_POINTS = 40_000
_CACHED_FRAMES = 128  # about 1 MB each
_NOTHING = PointCloud.joined([])


class Scenery:
    def __init__(self, tracks: Sequence[Track]) -> None:
        self._with_depth = [track for track in tracks if _has(track.views[0], "depth")]
        self._masked = all(_has(track.views[0], "dynamic_mask") for track in self._with_depth)
        self.still = self._still() if self._with_depth and self._masked else _NOTHING
        self.at: Callable[[int], PointCloud] = lru_cache(_CACHED_FRAMES)(self._moving)
        self.note = "" if self._with_depth else "This scene has no depth. Matching its images for points…"

    @property
    def has_depth(self) -> bool:
        return bool(self._with_depth)

    def triangulate(self, train: Views) -> None:
        """For a scene without depth: the points from which a splatting method would start."""
        from charge.splat.initial.points import initial_points  # Here, because few scenes need its kernels.

        try:
            if not train:
                raise ChargeError("It has no training views.")
            points = initial_points(train.for_method(), _MATCHED_POINTS, [train[0].time], seed=0)
        except Exception as error:  # The cameras and images are still worth showing.
            self.note = "This scene has no depth, and its images could not be matched, so it has no points."
            notify(f"{self.note} {describe_failure(error)}")
            return
        camera, near = train[0].camera, points.select(points.depths_z < 20 * points.near_depth_z)
        # They are spread over more than one image, and unevenly.
        spacing = 1.4 * np.sqrt(camera.width * camera.height / len(points)) / camera.K[0, 0]
        colours, still = (255 * near.colours).round().astype(np.uint8), np.zeros(len(near), bool)
        self.still = PointCloud(near.positions, colours, near.depths_z, spacing * near.depths_z, still)
        self.note = "This scene has no depth. Its points are matched from the images, and do not move."

    def _still(self) -> PointCloud:
        # From different places and times, so that each view fills in what moving things hide in the others.
        tracks = _spread(self._with_depth, self._with_depth[0].frames[0], _STILL_VIEWS)
        shares_of_clip = zip(cycle(tracks), np.linspace(0, 1, _STILL_VIEWS).tolist())
        distinct = dict.fromkeys(
            (track, round(share * (len(track.views) - 1))) for track, share in shares_of_clip
        )
        views = [track.views[row] for track, row in distinct]
        views = [view for view in views if _has(view, "depth")] or [tracks[0].views[0]]
        cloud = _lifted(views, _STILL_POINTS, only_dynamic=False)
        return cloud.select(~cloud.dynamic)

    def _moving(self, frame: int) -> PointCloud:
        """Without masks, that is everything."""
        present = [track for track in self._with_depth if frame in track.frames]
        views = [track.view(frame) for track in _spread(present, frame, _MOVING_VIEWS)]
        views = [view for view in views if _has(view, "depth")]
        return _lifted(views, _MOVING_POINTS if self._masked else _MATCHED_POINTS, self._masked)


def _has(view: View, modality: str) -> bool:
    """A download may hold only some cameras, frames or modalities."""
    return view.has(modality) and view.has("rgb")


def _spread(tracks: Sequence[Track], frame: int, count: int) -> list[Track]:
    positions = np.array([track.pose(frame)[:3, 3] for track in tracks])
    return [tracks[row] for row in farthest_points(positions, count).tolist()] if tracks else []


def _lifted(views: Sequence[View], count: int, only_dynamic: bool) -> PointCloud:
    return PointCloud.joined(
        map_threaded(lambda view: view_points(view, count // len(views), only_dynamic), views)
    )
