"""How much time and disk a render will take: from measured rates, and then from its first few views."""

import shutil
from collections.abc import Sequence
from time import monotonic

from rich.filesize import decimal as describe_bytes

from charge.data.modalities import MODALITIES, modality_path
from charge.render.plan import PendingView
from charge.runtime.progress import describe_duration, notify

_RGB_VIEWS_TIMED = 3
BYTES_PER_PIXEL = 10  # with all annotations


def expected_view_core_s(size: tuple[int, int], samples: int) -> float:
    """Fitted to `robot` on Zen 5 cores, from 128×54 at 8 samples to 2048×858 at 64."""
    megapixels = size[0] * size[1] / 1e6
    return 0.1 + megapixels * (5 + 2.4 * samples)


class Forecast:
    def __init__(self, views: Sequence[PendingView]) -> None:
        self._views = views
        self._truth_times: list[float] = []
        self._rgb_times: list[float] = []

    def truth_written(self) -> None:
        if not self._rgb_times:
            self._truth_times.append(monotonic())

    def rgb_written(self, view: PendingView) -> None:
        if len(self._rgb_times) < _RGB_VIEWS_TIMED:
            self._rgb_times.append(monotonic())
            if len(self._rgb_times) == _RGB_VIEWS_TIMED < len(self._views):
                self._announce(view)

    def _announce(self, sample: PendingView) -> None:
        rgb_left = sum(view.lacks_rgb for view in self._views) - len(self._rgb_times)
        truth_left = sum(view.lacks_truth for view in self._views) - len(self._truth_times)
        seconds = rgb_left * _interval_s(self._rgb_times) + truth_left * _interval_s(self._truth_times)
        size_bytes = {name: modality_path(sample.rgb_path, name).stat().st_size for name in MODALITIES}
        needed = sum(size_bytes[name] for view in self._views for name in view.missing)
        free = shutil.disk_usage(sample.rgb_path).free
        notify(
            f"Expect about {describe_duration(seconds)} more, and {describe_bytes(needed)} on disk "
            f"({'only ' if needed > free else ''}{describe_bytes(free)} is free)."
        )


def _interval_s(times: list[float]) -> float:
    """Timed from the end of the first view, which also pays for loading the scene."""
    return (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else 0.0
