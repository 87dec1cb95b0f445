"""Cameras and their paths, in the 3D view."""

from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np
import viser
from viser.transforms import SO3

from charge.geometry.sampling import farthest_points
from charge.report.pictures import TEST_COLOUR, TRAIN_COLOUR
from charge.report.viewer.stage import Stage, vertical_fov
from charge.report.viewer.tracks import Track

Colour = tuple[int, int, int]
CHOSEN_COLOUR = (232, 48, 110)
_PATHS = [(18, 184, 134), (160, 100, 250), (21, 190, 220), (150, 190, 20)]
_MOST_DRAWN = 200  # each is a draw call
_DEPTH = 0.045  # of a camera's pyramid, on the stage
_MAX_STEP = 0.15  # a camera that goes farther between two frames has jumped
_AT_THE_EYE = 0.12  # closer than this, a camera would cover the view


def path_colours(tracks: Sequence[Track]) -> dict[Track, Colour]:
    """The colour of each moving training camera."""
    return dict(zip((track for track in tracks if track.moves and not track.is_test), cycle(_PATHS)))


class RigLayer:
    def __init__(
        self, scene: viser.SceneApi, stage: Stage, tracks: Sequence[Track], choose: Callable[[Track], None]
    ) -> None:
        self._scene, self._stage, self._choose = scene, stage, choose
        self._root = scene.add_frame("/rig", show_axes=False)
        self._own_colours = path_colours(tracks)
        self._frustums: dict[Track, viser.CameraFrustumHandle] = {}
        for index, track in enumerate(self._own_colours):
            self._add_path(index, track)
        if len(self._own_colours) > 1:  # Each path's test cameras would bury the paths.
            tracks = [track for track in tracks if not (track.moves and track.is_test)]
        if len(tracks) > _MOST_DRAWN:
            rows = farthest_points(np.array([t.world_from_camera[0, :3, 3] for t in tracks]), _MOST_DRAWN)
            tracks = [tracks[row] for row in rows.tolist()]
        for track in tracks:
            self._add_frustum(track)

    def update(self, frame: int, chosen: Track, eye: np.ndarray, visible: bool) -> None:
        self._root.visible = visible
        if chosen not in self._frustums:
            self._add_frustum(chosen)
        for track, frustum in self._frustums.items():
            if track.moves and visible:
                rotation, frustum.position = self._stage.pose(track.pose(frame))
                frustum.wxyz = SO3.from_matrix(rotation).wxyz
            frustum.visible = bool(np.linalg.norm(frustum.position - eye) > _AT_THE_EYE)
            frustum.color = CHOSEN_COLOUR if track is chosen else self._colour(track)

    def remove(self) -> None:
        self._root.remove()

    def _colour(self, track: Track) -> Colour:
        return self._own_colours.get(track, TEST_COLOUR if track.is_test else TRAIN_COLOUR)

    def _add_frustum(self, track: Track) -> None:
        camera = track.views[0].camera
        fov, aspect = vertical_fov(camera), camera.width / camera.height
        rotation, position = self._stage.pose(camera.world_from_camera)
        depth = _DEPTH / 2 if track.moves and track.is_test else _DEPTH  # These crowd their training camera.
        self._frustums[track] = self._scene.add_camera_frustum(
            f"/rig/camera {len(self._frustums)}",
            fov,
            aspect,
            # viser's scale is the cube root of a volume.
            scale=depth * float(np.cbrt(np.tan(fov / 2) ** 2 * aspect / 3)),
            thickness=1.5,
            thickness_units="screen",
            color=self._colour(track),
            wxyz=SO3.from_matrix(rotation).wxyz,
            position=position,
            variant="filled",  # which makes all of it clickable
        )
        self._frustums[track].on_click(lambda _: self._choose(track))

    def _add_path(self, index: int, track: Track) -> None:
        name, colour = f"/rig/path {index}", self._own_colours[track]
        points = self._stage.points(track.world_from_camera[:, :3, 3])
        if np.median(np.linalg.norm(np.diff(points, axis=0), axis=1)) > _MAX_STEP:
            self._scene.add_point_cloud(name, points, colour, point_size=0.006, point_shape="circle")
        else:
            steps = np.stack([points[:-1], points[1:]], axis=1)
            deeper = (np.array(colour) / 255) ** 1.5  # viser draws lines paler than their colour
            self._scene.add_line_segments(name, steps, deeper, thickness=3, thickness_units="screen")
