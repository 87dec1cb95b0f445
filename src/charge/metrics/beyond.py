"""Metrics that need exact ground truth, and that the paper does not have."""

import numpy as np

from charge.metrics.sampling import interpolate, length

MAX_DEPTH_M = 20.0
_ROUND_TRIP_PX = 0.5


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


def depth_error(depth_z: np.ndarray, true_depth_z: np.ndarray) -> float | None:
    """The mean relative error where the truth is within 20 m, with no alignment. No depth counts as 0."""
    valid = true_depth_z <= MAX_DEPTH_M
    if not valid.any():
        return None
    found = np.nan_to_num(depth_z[valid].astype(float), nan=0, posinf=0, neginf=0)
    return float(np.abs(found / true_depth_z[valid] - 1).mean())
