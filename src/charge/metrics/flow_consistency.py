"""Whether flow agrees with the cameras, with the flow back, and with how colour and UV move."""

from collections.abc import Callable

import numpy as np

from charge.geometry.camera import Camera
from charge.metrics.sampling import Tally, interpolate, length, nearest, roughness

# Given where each pixel lands in the other frame, whether its own surface is what is seen there.
Visible = Callable[[np.ndarray], np.ndarray]

_TOLERANCE_PX = 0.03
_CLEAR_LEVELS = 25  # the length of an RGB difference that stands out from a render's noise
_UV_ROUNDING = 5e-5
_REVERSALS = {"reversed": (-1, -1), "with x reversed": (-1, 1), "with y reversed": (1, -1)}


def compare_with_rigid(
    camera: Camera, other: Camera, depth_z: np.ndarray, flow_px: np.ndarray, pixels: np.ndarray
) -> Tally:
    """The flow of static `pixels` follows from their depth and the two poses."""
    expected = other.project(camera.lift(pixels, nearest(depth_z, pixels)))[0] - pixels
    error_px = length(nearest(flow_px, pixels) - expected)
    return Tally.of(error_px > _TOLERANCE_PX + 0.002 * length(expected), np.isfinite(error_px))


def round_trip(
    flow_px: np.ndarray, flow_back_px: np.ndarray, pixels: np.ndarray, visible: Visible
) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel: whether the flow back misses its start, and whether that was judged."""
    there = nearest(flow_px, pixels)
    landing = pixels + there
    slack_px = _TOLERANCE_PX + 2 * roughness(flow_px, pixels) + roughness(flow_back_px, landing)
    miss_px = length(there + interpolate(flow_back_px, landing))
    return miss_px > slack_px, (slack_px < length(there)) & visible(landing)


def reversals_by_colour(
    rgb: np.ndarray, other_rgb: np.ndarray, flow_px: np.ndarray, pixels: np.ndarray, visible: Visible
) -> dict[str, Tally]:
    """Count the pixels whose change of colour is the one that the flow would make with a sign reversed.

    Light, gloss and noise spoil any absolute test of colour, but favour neither sign. Only the direction of
    the change counts, so this works for flow of a tenth of a pixel too.
    """
    colour, flow = nearest(rgb, pixels), nearest(flow_px, pixels)
    stored = pixels + flow
    stored_colour, stored_visible = interpolate(other_rgb, stored), visible(stored)
    tallies = {}
    for name, signs in _REVERSALS.items():
        rival = pixels + flow * signs
        # From halfway between the two landings, the pixel's own colour lies towards the right one.
        towards_own = colour - interpolate(other_rgb, (stored + rival) / 2)
        towards_rival = interpolate(other_rgb, rival) - stored_colour
        own_levels, rival_levels = length(towards_own), length(towards_rival)
        agreement = np.einsum("nc,nc->n", towards_own, towards_rival)
        clear = (own_levels > _CLEAR_LEVELS) & (np.abs(agreement) > 0.7 * own_levels * rival_levels)
        clear &= (rival_levels > 0.1 * own_levels) & (own_levels > 0.15 * rival_levels)
        judged = clear & np.where(agreement > 0, visible(rival), stored_visible)
        tallies[f"fit better {name}"] = Tally.of(agreement > 0, judged)
    return tallies


def reversals_by_uv(
    uv: np.ndarray, other_uv: np.ndarray, flow_px: np.ndarray, pixels: np.ndarray, visible: Visible
) -> dict[str, Tally]:
    """Count the pixels whose texture coordinates are found again only with a sign of the flow reversed.

    UV has no noise and no lighting, so where there is any, it decides what colour cannot.
    """
    own, flow = nearest(uv, pixels), nearest(flow_px, pixels)
    doubt = _UV_ROUNDING + roughness(uv, pixels)  # at a seam or an edge, even the right landing is far off

    def follow(landing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The error, and what a rival's error must exceed for this landing to win."""
        error = length(interpolate(other_uv, landing) - own)
        bound = 3 * error + roughness(other_uv, landing) / 4 + doubt
        return error, np.where(visible(landing), bound, np.inf)

    stored_error, stored_bound = follow(pixels + flow)
    tallies = {}
    for name, signs in _REVERSALS.items():
        error, bound = follow(pixels + flow * signs)
        better = bound < stored_error
        tallies[f"fit better {name}"] = Tally.of(better, better | (stored_bound < error))
    return tallies
