"""The threads that keep one browser's page in step with its controls."""

from threading import Event, Thread

import numpy as np
import viser

from charge.report.pictures import TEST_COLOUR, TRAIN_COLOUR
from charge.report.point_cloud import PointCloud
from charge.report.viewer import panels
from charge.report.viewer.controls import Controls
from charge.report.viewer.exhibit import Exhibit
from charge.report.viewer.follower import Follower
from charge.report.viewer.page import Page
from charge.report.viewer.point_layer import PointLayer
from charge.report.viewer.rig_layer import CHOSEN_COLOUR, RigLayer, path_colours
from charge.report.viewer.tracks import Track
from charge.report.viewer.viewpoint import Eye, Viewpoint
from charge.runtime.progress import notify

_MOST_PATHS_NAMED = 4


class Session:
    def __init__(self, client: viser.ClientHandle, exhibit: Exhibit, closed: Event) -> None:
        self._client, self._exhibit, self._closed = client, exhibit, closed
        self._page = Page(client, exhibit.title)
        self._viewpoint = Viewpoint(client, self._page, exhibit)
        self._controls = Controls(client.gui, exhibit, self._viewpoint)
        self._still, self._moving = (PointLayer(client, exhibit.stage, name) for name in ("still", "moving"))
        self._rig: RigLayer | None = None
        self._rig_task = ""
        self._reported: set[str] = set()
        tracks, frame = self._controls.tracks, self._controls.frame
        if exhibit.has_model:
            self._viewpoint.look_through(exhibit.central_track(tracks, frame).view(frame).camera)
        else:
            self._viewpoint.show_overview(tracks)

    def run(self) -> None:
        """Until `closed` is set."""
        threads = [
            Thread(target=follower.run, args=(self._closed, self._report), daemon=True)
            for follower in self._followers()
        ]
        for thread in threads:
            thread.start()
        self._controls.dark.value = self._page.prefers_dark()  # type: ignore[misc]
        for thread in threads:
            thread.join()

    def _followers(self) -> list[Follower]:
        controls, viewpoint, scenery = self._controls, self._viewpoint, self._exhibit.scenery
        timeline = controls.timeline
        # A model has the first claim on the cores.
        pictures_per_second, pictures_share = (2, 0.1) if self._exhibit.has_model else (12, 0.5)

        def model() -> tuple[Eye, float, bool] | None:
            is_draft = timeline.is_moving or viewpoint.is_moving
            return None if controls.shows_points else (viewpoint.eye, timeline.frame, is_draft)

        def rig() -> tuple[str, int, Track, tuple[float, ...], bool]:
            eye, visible = viewpoint.eye.position, controls.shows_cameras.value
            return controls.task.value, controls.frame, controls.chosen, eye, visible

        def pictured() -> tuple[Track, int, bool]:
            is_draft = timeline.is_moving or (viewpoint.is_moving and controls.follows_viewpoint)
            return controls.chosen, controls.frame, is_draft

        def still() -> PointCloud | None:
            return scenery.still if controls.shows_points else None

        def moving() -> int | None:
            return controls.frame if controls.shows_points else None

        return [
            Follower(lambda: timeline.frame, timeline.show, per_second=8),
            Follower(model, viewpoint.draw_model),
            Follower(rig, lambda state: self._draw_rig(*state), share=0.25),
            Follower(still, self._still.show),
            Follower(moving, self._draw_moving, per_second=15, share=0.7),
            Follower(pictured, lambda state: self._draw_comparison(*state), per_second=12, share=0.25),
            Follower(
                pictured, lambda state: self._draw_modalities(*state), pictures_per_second, pictures_share
            ),
            Follower(lambda: scenery.note, self._draw_note),
        ]

    def _draw_rig(self, task: str, frame: int, chosen: Track, eye: tuple[float, ...], visible: bool) -> None:
        with self._client.atomic():
            if self._rig and self._rig_task != task:
                self._rig.remove()
                self._rig = None
            if not self._rig:
                self._rig, self._rig_task = self._add_rig(self._exhibit.rigs[task]), task
            self._rig.update(frame, chosen, np.array(eye), visible)

    def _add_rig(self, tracks: list[Track]) -> RigLayer:
        roles = [("training", TRAIN_COLOUR), ("test", TEST_COLOUR), ("chosen", CHOSEN_COLOUR)]
        paths = [(track.name, colour) for track, colour in path_colours(tracks).items()]
        self._controls.legend.content = panels.legend(roles + paths[:_MOST_PATHS_NAMED])
        self._controls.offer(tracks)
        return RigLayer(self._client.scene, self._exhibit.stage, tracks, self._controls.choose)

    def _draw_moving(self, frame: int | None) -> None:
        cloud = None
        try:
            cloud = None if frame is None else self._exhibit.scenery.at(frame)
        finally:  # Another frame's points must not stand in for those that could not be read.
            self._moving.show(cloud)

    def _draw_comparison(self, track: Track, frame: int, is_draft: bool) -> None:
        if run := self._exhibit.run:
            self._controls.above.content = panels.comparison(run, track, frame, is_draft)

    def _draw_modalities(self, track: Track, frame: int, is_draft: bool) -> None:
        panel = self._controls.below if self._exhibit.run else self._controls.above
        panel.content = panels.heading(track, track.view(frame)) + panels.modalities(track, frame, is_draft)

    def _draw_note(self, text: str) -> None:
        self._controls.note.content = panels.note(text)

    def _report(self, message: str) -> None:
        if not self._reported:  # Playing would raise one for every frame.
            self._client.add_notification("Something could not be drawn", message, color="red")
        if message not in self._reported:
            self._reported.add(message)
            notify(message)
