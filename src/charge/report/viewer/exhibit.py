"""All that one viewer shows. Sessions share it, and nothing here knows of viser."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from charge.data.scene import Task
from charge.data.view import View
from charge.geometry.camera import WORLD_UP, Camera
from charge.report.point_cloud import PointCloud
from charge.report.viewer.scenery import Scenery
from charge.report.viewer.stage import Stage
from charge.report.viewer.tracks import Track, frame_times_s, nearest_row, rigs_of

_POSES_PER_TRACK = 16


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """What a run made."""

    name: str
    downscale: int
    render: Callable[[Camera, float], np.ndarray] | None  # uint8 (H, W, 3). None if it saved no model
    saved_render: Callable[[View], np.ndarray | None]


class Exhibit:
    def __init__(self, title: str, tasks: Sequence[Task], run: Reconstruction | None = None) -> None:
        self.title, self.run = title, run
        self.rigs = rigs_of(tasks)
        self.tracks = next(iter(self.rigs.values()))
        times_s = frame_times_s(self.tracks)
        self.frames, self._times_s = list(times_s), list(times_s.values())
        self.scenery = Scenery(self.tracks)
        poses = [t.world_from_camera[:: max(len(t.views) // _POSES_PER_TRACK, 1)] for t in self.tracks]
        cloud = PointCloud.joined([self.scenery.still, self.scenery.at(self.frames[len(self.frames) // 2])])
        imported = tasks[0].scene.imported
        self.stage = Stage.of(np.concatenate(poses), cloud, np.array(imported.up) if imported else WORLD_UP)

    @property
    def has_model(self) -> bool:
        return bool(self.run and self.run.render)

    def time_s(self, frame: float) -> float:
        """Of a frame id, or of a moment between two."""
        return float(np.interp(frame, self.frames, self._times_s))

    def frame_at(self, time_s: float) -> float:
        return float(np.interp(time_s, self._times_s, self.frames))

    def nearest_frame(self, frame: float) -> int:
        return self.frames[nearest_row(self.frames, frame)]

    def of_interest(self, tracks: Sequence[Track]) -> Sequence[Track]:
        """A run is judged on its test cameras."""
        tests = [track for track in tracks if track.is_test]
        return tests if self.run and tests else tracks

    def central_track(self, tracks: Sequence[Track], frame: int) -> Track:
        tracks = self.of_interest(tracks)
        middle = np.mean([track.pose(frame)[:3, 3] for track in tracks], axis=0)
        return self.nearest_track(tracks, frame, self.stage.points(middle))

    def nearest_track(self, tracks: Sequence[Track], frame: int, position: np.ndarray) -> Track:
        """The camera closest to a position on the stage, from those that have the frame if any does."""
        tracks = [t for t in tracks if t.frames[nearest_row(t.frames, frame)] == frame] or tracks
        positions = self.stage.points(np.array([track.pose(frame)[:3, 3] for track in tracks]))
        return tracks[int(np.linalg.norm(positions - position, axis=1).argmin())]
