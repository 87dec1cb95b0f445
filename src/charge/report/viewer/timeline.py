"""The frame slider and the play button."""

from dataclasses import dataclass
from time import monotonic

import viser

from charge.report.viewer.exhibit import Exhibit

_SPEEDS = {"1×": 1.0} | {f"1/{2**halvings}×": 0.5**halvings for halvings in range(1, 6)}
_MIN_LOOP_S = 2.0
_MODEL_STEP = 0.125  # of a frame: a model has a picture between two frames as well
SETTLE_S = 0.3


@dataclass(frozen=True)
class _State:
    frame: float
    since: float  # by the clock
    speed: float  # 0 while paused


class Timeline:
    def __init__(self, gui: viser.GuiApi, exhibit: Exhibit) -> None:
        self._exhibit = exhibit
        first, last = exhibit.frames[0], exhibit.frames[-1]
        self._first_s, span_s = exhibit.time_s(first), exhibit.time_s(last) - exhibit.time_s(first)
        self._loop_s = span_s * (1 + 1 / max(len(exhibit.frames) - 1, 1))  # The last frame gets its turn too.
        self._state, self._dragged = _State(first, monotonic(), speed=0), -SETTLE_S
        is_clip = span_s > 0
        self._slider = gui.add_slider(
            "Frame", first, last, _MODEL_STEP if exhibit.has_model else 1, first, visible=is_clip
        )
        self._button = gui.add_button("Play", icon=viser.Icon.PLAYER_PLAY_FILLED, visible=is_clip)
        watchable = (s for s in _SPEEDS if span_s >= _MIN_LOOP_S * _SPEEDS[s])
        speed = next(watchable, min(_SPEEDS, key=_SPEEDS.__getitem__))
        self._speed = gui.add_dropdown("Speed", list(_SPEEDS), initial_value=speed, visible=is_clip)
        self._slider.on_update(self._drag)
        self._button.on_click(self._toggle)
        self._speed.on_update(self._change_speed)

    @property
    def frame(self) -> float:
        """Playing follows the clock, so a slow computer skips frames and keeps the speed."""
        state, step = self._state, self._slider.step
        if not state.speed:
            return state.frame
        time_s = self._exhibit.time_s(state.frame) + (monotonic() - state.since) * state.speed
        looped_s = self._first_s + (time_s - self._first_s) % self._loop_s
        return self._exhibit.frame_at(looped_s) // step * step

    @property
    def is_moving(self) -> bool:
        return bool(self._state.speed) or monotonic() - self._dragged < SETTLE_S

    def show(self, frame: float) -> None:
        if monotonic() - self._dragged > SETTLE_S:  # or it would pull the slider out of the user's hand
            self._slider.value = frame  # type: ignore[misc]

    # These are coroutines so that viser calls them in order, and not from its pool of threads.

    async def _drag(self, event: viser.GuiEvent) -> None:
        if event.client:  # and not `show`
            self._dragged = monotonic()
            self._state = _State(self._slider.value, self._dragged, self._state.speed)

    async def _toggle(self, _: viser.GuiEvent) -> None:
        plays = not self._state.speed
        self._state = _State(self.frame, monotonic(), plays * _SPEEDS[self._speed.value])
        self._button.label = "Pause" if plays else "Play"
        self._button.icon = viser.Icon.PLAYER_PAUSE_FILLED if plays else viser.Icon.PLAYER_PLAY_FILLED

    async def _change_speed(self, _: viser.GuiEvent) -> None:
        if self._state.speed:
            self._state = _State(self.frame, monotonic(), _SPEEDS[self._speed.value])
