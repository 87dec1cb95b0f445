"""One browser's panel, and what its controls choose."""

from functools import lru_cache

import numpy as np
import viser

from charge.report.viewer.exhibit import Exhibit
from charge.report.viewer.timeline import Timeline
from charge.report.viewer.tracks import Track
from charge.report.viewer.viewpoint import Viewpoint

_NEAREST = "Nearest to the viewpoint"
_MODEL, _POINTS = "Model", "Scene's points"
_PANEL_PX = 400


def set_theme(gui: viser.GuiApi, is_dark: bool) -> None:
    gui.configure_theme(
        dark_mode=is_dark, show_logo=False, show_share_button=False, brand_color=(25, 113, 194)
    )


class Controls:
    def __init__(self, gui: viser.GuiApi, exhibit: Exhibit, viewpoint: Viewpoint) -> None:
        self._exhibit, self._viewpoint = exhibit, viewpoint
        self._find = lru_cache(1)(self._find_track)  # Three followers keep asking.
        gui.main_panel.dock_right()
        gui.main_panel.set_width(_PANEL_PX)
        self.timeline = Timeline(gui, exhibit)
        self.above, self.below = gui.add_html(""), gui.add_html("", order=1e9)  # for pictures
        self._camera = gui.add_dropdown("Camera", [_NEAREST], hint="Or click a camera in the 3D view.")
        moves = gui.add_button_group("Viewpoint", ["This camera", "Overview"])
        self._shown = gui.add_dropdown(
            "Show", [_MODEL, _POINTS] if exhibit.has_model else [_POINTS], visible=exhibit.has_model
        )
        self.task = gui.add_dropdown("Task", list(exhibit.rigs), visible=len(exhibit.rigs) > 1)
        self.shows_cameras = gui.add_checkbox("Cameras", True)
        self.dark = gui.add_checkbox("Dark", False)
        self.legend, self.note = gui.add_html(""), gui.add_html("")
        self.dark.on_update(lambda _: set_theme(gui, self.dark.value))
        moves.on_click(lambda _: self._move(moves.value == "Overview"))

    @property
    def frame(self) -> int:
        return self._exhibit.nearest_frame(self.timeline.frame)

    @property
    def tracks(self) -> list[Track]:
        return self._exhibit.rigs[self.task.value]

    @property
    def shows_points(self) -> bool:
        return self._shown.value == _POINTS

    @property
    def follows_viewpoint(self) -> bool:
        return self._camera.value == _NEAREST

    @property
    def chosen(self) -> Track:
        return self._find(self.task.value, self._camera.value, self.frame, self._viewpoint.eye.position)

    def offer(self, tracks: list[Track]) -> None:
        self._camera.options = [_NEAREST, *(track.name for track in tracks)]

    def choose(self, track: Track) -> None:
        self._camera.value = track.name  # type: ignore[misc]

    def _find_track(self, task: str, name: str, frame: int, eye: tuple[float, ...]) -> Track:
        tracks = self._exhibit.rigs[task]
        if named := next((track for track in tracks if track.name == name), None):
            return named
        return self._exhibit.nearest_track(self._exhibit.of_interest(tracks), frame, np.array(eye))

    def _move(self, to_overview: bool) -> None:
        if to_overview:
            self._viewpoint.show_overview(self.tracks)
        else:
            self._viewpoint.look_through(self.chosen.view(self.frame).camera)
