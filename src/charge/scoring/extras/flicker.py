"""How much a render's error changes from frame to frame, along the true flow."""

import numpy as np

from charge.data.scene import Task
from charge.metrics.sampling import interpolate, length
from charge.scoring.extras import Measure
from charge.scoring.pairs import Pair

_ROUND_TRIP_PX = 0.5


def measure_for(task: Task) -> Measure:
    def error(pair: Pair) -> np.ndarray:
        return (pair.render().astype(np.float32) - pair.truth()) / 255

    def measure(pair: Pair) -> dict[str, float | None]:
        if (earlier := pair.frame_before) is None:
            return {"flicker": None}
        flow_back_px, flow_px = pair.view.flow_backward(), earlier.view.flow_forward()
        return {"flicker": flicker(error(pair), flow_back_px, error(earlier), flow_px)}

    return measure


def flicker(
    error: np.ndarray, flow_back_px: np.ndarray, earlier_error: np.ndarray, flow_px: np.ndarray
) -> float | None:
    """The mean absolute change of a render's (H, W, 3) error since the frame before, along the true flow.

    It counts the pixels that both frames show: those that the earlier frame's flow leads back to.
    """
    height, width, _ = error.shape
    pixels = np.stack(np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5), axis=-1)
    sources = pixels + flow_back_px
    inside = ((sources >= 0.5) & (sources <= (width - 0.5, height - 0.5))).all(axis=-1)
    sources = sources[inside]
    shown = length(sources + interpolate(flow_px, sources) - pixels[inside]) < _ROUND_TRIP_PX
    if not shown.any():
        return None
    return float(np.abs(error[inside][shown] - interpolate(earlier_error, sources[shown])).mean())
