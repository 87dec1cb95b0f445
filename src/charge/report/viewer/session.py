"""One browser's controls, and the threads that keep its page in step with them."""

from functools import lru_cache
from threading import Event, Thread

import numpy as np
import viser

from charge.report.point_cloud import PointCloud
from charge.report.viewer import panels
from charge.report.viewer.exhibit import Exhibit
from charge.report.viewer.follower import Follower
from charge.report.viewer.page import Page
from charge.report.viewer.point_layer import PointLayer
from charge.report.viewer.rig_layer import CHOSEN, TEST, TRAIN, RigLayer, path_colours
from charge.report.viewer.timeline import Timeline
from charge.report.viewer.tracks import Track
from charge.report.viewer.viewpoint import Eye, Viewpoint
from charge.runtime.progress import notify

_NEAREST = "Nearest to the viewpoint"
_MODEL, _POINTS = "Model", "Scene's points"
_PANEL_PX = 400


def set_theme(gui: viser.GuiApi, is_dark: bool) -> None:
    gui.configure_theme(
        dark_mode=is_dark, show_logo=False, show_share_button=False, brand_color=(25, 113, 194)
    )


class Session:
    def __init__(self, client: viser.ClientHandle, exhibit: Exhibit, closed: Event) -> None:
        self._client, self._exhibit, self._closed = client, exhibit, closed
        self._page = Page(client, exhibit.title)
        self._viewpoint = Viewpoint(client, self._page, exhibit)
        self._still, self._moving = (PointLayer(client, exhibit.stage, name) for name in ("still", "moving"))
        self._rig: tuple[str, RigLayer] | None = None
        self._reported: set[str] = set()
        self._find = lru_cache(1)(self._find_track)  # Three followers keep asking.
        self._add_controls(client.gui)
        if exhibit.has_model:
            tests = [track for track in self._tracks if track.is_test] or self._tracks
            middle = np.mean([exhibit.stage.pose(track.pose(self._frame))[1] for track in tests], axis=0)
            self._viewpoint.look_through(
                exhibit.nearest_track(tests, self._frame, middle).view(self._frame).camera
            )
        else:
            self._viewpoint.show_overview(self._tracks)

    def run(self) -> None:
        """Until `closed` is set."""
        threads = [
            Thread(target=follower.run, args=(self._closed, self._report), daemon=True)
            for follower in self._followers()
        ]
        for thread in threads:
            thread.start()
        self._dark.value = self._page.prefers_dark()  # type: ignore[misc]
        for thread in threads:
            thread.join()

    def _add_controls(self, gui: viser.GuiApi) -> None:
        exhibit = self._exhibit
        gui.main_panel.dock_right()
        gui.main_panel.set_width(_PANEL_PX)
        self._timeline = Timeline(gui, exhibit)
        self._comparison, self._modalities = gui.add_html(""), gui.add_html("", order=1e9)
        self._camera = gui.add_dropdown("Camera", [_NEAREST], hint="Or click a camera in the 3D view.")
        moves = gui.add_button_group("Viewpoint", ["This camera", "Overview"])
        self._shown = gui.add_dropdown(
            "Show", [_MODEL, _POINTS] if exhibit.has_model else [_POINTS], visible=exhibit.has_model
        )
        self._task = gui.add_dropdown("Task", list(exhibit.rigs), visible=len(exhibit.rigs) > 1)
        self._cameras = gui.add_checkbox("Cameras", True)
        self._dark = gui.add_checkbox("Dark", False)
        self._legend, self._note = gui.add_html(""), gui.add_html("")
        self._dark.on_update(lambda _: set_theme(gui, self._dark.value))
        moves.on_click(lambda _: self._move(moves.value == "Overview"))

    def _followers(self) -> list[Follower]:
        exhibit, timeline, viewpoint = self._exhibit, self._timeline, self._viewpoint
        pace = (2, 0.1) if exhibit.has_model else (12, 0.5)  # A model has the first claim on the cores.

        def shows_points() -> bool:
            return self._shown.value == _POINTS

        def model() -> tuple[Eye, float, bool] | None:
            is_draft = timeline.is_moving or viewpoint.is_moving
            return None if shows_points() else (viewpoint.eye, timeline.frame, is_draft)

        def rig() -> tuple[str, int, Track, tuple[float, ...], bool]:
            return self._task.value, self._frame, self._chosen, viewpoint.eye.position, self._cameras.value

        def pictured() -> tuple[Track, int, bool]:
            return self._chosen, self._frame, timeline.is_moving or (viewpoint.is_moving and self._follows)

        def still() -> PointCloud | None:
            return exhibit.scenery.still if shows_points() else None

        return [
            Follower(lambda: timeline.frame, timeline.show, 8),
            Follower(model, viewpoint.draw_model),
            Follower(rig, lambda state: self._draw_rig(*state), share=0.25),
            Follower(still, self._still.show),
            Follower(lambda: self._frame if shows_points() else None, self._draw_moving, 15, 0.7),
            Follower(pictured, lambda state: self._draw_comparison(*state), 12, 0.25),
            Follower(pictured, lambda state: self._draw_modalities(*state), *pace),
            Follower(lambda: panels.note(exhibit.scenery.note), self._draw_note),
        ]

    @property
    def _frame(self) -> int:
        return self._exhibit.nearest_frame(self._timeline.frame)

    @property
    def _tracks(self) -> list[Track]:
        return self._exhibit.rigs[self._task.value]

    @property
    def _follows(self) -> bool:
        return self._camera.value == _NEAREST

    @property
    def _chosen(self) -> Track:
        return self._find(self._task.value, self._camera.value, self._frame, self._viewpoint.eye.position)

    def _find_track(self, task: str, name: str, frame: int, eye: tuple[float, ...]) -> Track:
        tracks = self._exhibit.rigs[task]
        if named := next((track for track in tracks if track.name == name), None):
            return named
        if self._exhibit.run:  # A run is judged on its test cameras.
            tracks = [track for track in tracks if track.is_test] or tracks
        return self._exhibit.nearest_track(tracks, frame, np.array(eye))

    def _choose(self, track: Track) -> None:
        self._camera.value = track.name  # type: ignore[misc]

    def _move(self, to_overview: bool) -> None:
        if to_overview:
            self._viewpoint.show_overview(self._tracks)
        else:
            self._viewpoint.look_through(self._chosen.view(self._frame).camera)

    def _draw_rig(self, task: str, frame: int, chosen: Track, eye: tuple[float, ...], visible: bool) -> None:
        tracks = self._exhibit.rigs[task]
        with self._client.atomic():
            if not self._rig or self._rig[0] != task:
                if self._rig:
                    self._rig[1].remove()
                self._rig = task, RigLayer(self._client.scene, self._exhibit.stage, tracks, self._choose)
                self._camera.options = [_NEAREST, *(track.name for track in tracks)]
                paths = [(track.name, colour) for track, colour in path_colours(tracks).items()][:4]
                self._legend.content = panels.legend(
                    [("training", TRAIN), ("test", TEST), ("chosen", CHOSEN), *paths]
                )
            self._rig[1].update(frame, chosen, np.array(eye), visible)

    def _draw_moving(self, frame: int | None) -> None:
        cloud = None
        try:
            cloud = None if frame is None else self._exhibit.scenery.at(frame)
        finally:  # Another frame's points must not stand in for those that could not be read.
            self._moving.show(cloud)

    def _draw_comparison(self, track: Track, frame: int, is_draft: bool) -> None:
        if run := self._exhibit.run:
            self._comparison.content = panels.comparison(run, track, frame, is_draft)

    def _draw_modalities(self, track: Track, frame: int, is_draft: bool) -> None:
        panel = self._modalities if self._exhibit.run else self._comparison
        panel.content = panels.heading(track, track.view(frame)) + panels.modalities(track, frame, is_draft)

    def _draw_note(self, content: str) -> None:
        self._note.content = content

    def _report(self, message: str) -> None:
        if not self._reported:  # Playing would raise one for every frame.
            self._client.add_notification("Something could not be drawn", message, color="red")
        if message not in self._reported:
            self._reported.add(message)
            notify(message)
