"""The browser's own camera: moving it, and drawing the model from it."""

from dataclasses import dataclass
from time import monotonic

import numpy as np
import viser
from viser.transforms import SO3

from charge.geometry.camera import WORLD_UP, Camera, look_at
from charge.report.viewer.exhibit import Exhibit
from charge.report.viewer.page import Page
from charge.report.viewer.stage import vertical_fov
from charge.report.viewer.timeline import SETTLE_S
from charge.report.viewer.tracks import Track

_OVERVIEW_FOV = float(np.radians(40))
_OVERVIEW_FROM = np.array([0.14, -0.7, 0.68])  # high enough that the cameras do not hide the subject
_SUBJECT_CORNERS = np.array([[-0.3, 0.3, 0.2], [0.3, 0.3, 0.2], [0, -0.2, -0.2]])
_MARGIN = 1.2
_DRAFT_S = 0.04  # for one picture, while anything moves
_FEWEST_PIXELS, _MOST_PIXELS = 20_000, 1_500_000
_MAX_MAGNIFICATION = 2  # over the training images. Beyond it, a model shows nothing but its Gaussians


@dataclass(frozen=True)
class Eye:
    """On the stage."""

    wxyz: tuple[float, ...]
    position: tuple[float, ...]
    fov: float
    size: tuple[int, int]


class Viewpoint:
    def __init__(self, client: viser.ClientHandle, page: Page, exhibit: Exhibit) -> None:
        self._client, self._page, self._exhibit = client, page, exhibit
        self._draft_pixels = 100_000.0
        self._moved = -SETTLE_S
        client.camera.on_update(self._note_move)

    @property
    def eye(self) -> Eye:
        camera = self._client.camera
        size = max(camera.image_width, 1), max(camera.image_height, 1)
        return Eye(tuple(camera.wxyz), tuple(camera.position), camera.fov, size)

    @property
    def is_moving(self) -> bool:
        return monotonic() - self._moved < SETTLE_S

    def show_overview(self, tracks: list[Track]) -> None:
        """Every camera, and the subject."""
        cameras = self._exhibit.stage.points(np.concatenate([t.world_from_camera[:, :3, 3] for t in tracks]))
        points = np.vstack([cameras, _SUBJECT_CORNERS])
        axes = look_at(_OVERVIEW_FROM, np.zeros(3))[:3, :3]
        seen = points @ axes
        middle = (seen.min(axis=0) + seen.max(axis=0)) / 2
        # Fitted to a square, which the 3D view nearly is on both a laptop and a phone.
        aside, beyond = np.abs(seen - middle)[:, :2].max(axis=1), (seen - middle)[:, 2]
        distance = (_MARGIN * aside / np.tan(_OVERVIEW_FOV / 2) - beyond).max()
        self._move(axes @ middle - distance * axes[:, 2], axes @ middle, WORLD_UP, _OVERVIEW_FOV)

    def look_through(self, camera: Camera) -> None:
        rotation, position = self._exhibit.stage.pose(camera.world_from_camera)
        # Orbiting keeps this direction up, so it is the stage's own unless the camera is tilted sideways.
        is_level = abs(rotation[2, 0]) < 1e-3 and rotation[2, 1] < -0.1
        up = WORLD_UP if is_level else -rotation[:, 1]
        target = position + rotation[:, 2] * max(-position @ rotation[:, 2], 0.2)
        self._move(position, target, up, vertical_fov(camera))

    def draw_model(self, state: tuple[Eye, float, bool] | None) -> None:
        """Fill the background with the model. A draft is as large as the computer can draw in time."""
        run = self._exhibit.run
        if not (state and run and run.render):
            self._page.show_behind(None, is_draft=False)
            return
        eye, frame, is_draft = state
        size = self._size(eye, self._draft_pixels if is_draft else _MOST_PIXELS, run.downscale)
        rotation = SO3(np.array(eye.wxyz)).as_matrix()
        camera = self._exhibit.stage.camera(rotation, np.array(eye.position), eye.fov, size)
        started = monotonic()
        try:
            image = run.render(camera, self._exhibit.time_s(frame))
        except Exception:  # The last picture must not stand in for this one.
            self._page.show_behind(None, is_draft)
            raise
        if is_draft:
            gain = np.clip(_DRAFT_S / max(monotonic() - started, 1e-6), 0.5, 2) ** 0.5
            self._draft_pixels = max(gain * size[0] * size[1], _FEWEST_PIXELS)
        self._page.show_behind(image, is_draft)

    def _size(self, eye: Eye, pixels: float, downscale: int) -> tuple[int, int]:
        width, height = eye.size
        trained_focal = self._exhibit.tracks[0].view(0, downscale).camera.K[1, 1]
        useful_height = _MAX_MAGNIFICATION * trained_focal * 2 * np.tan(eye.fov / 2)
        scale = min(1, useful_height / height, (min(pixels, _MOST_PIXELS) / width / height) ** 0.5)
        return max(round(scale * width), 1), max(round(scale * height), 1)

    def _move(self, position: np.ndarray, target: np.ndarray, up: np.ndarray, fov: float) -> None:
        camera = self._client.camera
        with self._client.atomic():
            camera.position, camera.look_at, camera.up_direction, camera.fov = position, target, up, fov

    async def _note_move(self, _: viser.CameraHandle) -> None:
        self._moved = monotonic()
