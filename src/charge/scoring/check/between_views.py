"""The agreement between two cameras at one frame, and between two frames of one camera."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from charge.data.view import View
from charge.errors import ChargeError
from charge.metrics.depth_consistency import seen_through
from charge.metrics.flow_consistency import (
    compare_with_rigid,
    reversals_by_colour,
    reversals_by_uv,
    round_trip,
)
from charge.metrics.sampling import Tally, length, nearest, roughness
from charge.scoring.check import rules
from charge.scoring.check.files import read_checked
from charge.scoring.check.rules import Evidence
from charge.scoring.check.within_view import DecodedView

_DEPTH_CHANGE = 0.05  # relative; a larger one in one frame is taken for another surface
_FLOW_GUIDES = ("rgb", rules.FLOW_AND_COLOUR, reversals_by_colour), ("uv", rules.FLOW_AND_UV, reversals_by_uv)
_SEEN_THROUGH = "of the first lie where the second sees empty space"


def evidence_across_cameras(decoded: DecodedView, other: View, depth_tolerance: float) -> Iterator[Evidence]:
    if not decoded.has("depth"):
        return
    try:
        other_inverse_depth = 1 / read_checked(other, "depth")
    except ChargeError:
        return  # reported, if it is a fault, when that view's turn comes
    wrong, judged = seen_through(decoded.patches, other.camera, other_inverse_depth, depth_tolerance)
    files = *decoded.paths("depth"), other.path("depth")
    # Flat patches show errors that rough ones, where they are the many, would hide.
    regions = decoded.patch_regions | {"flat": decoded.patches.roughness < depth_tolerance}
    for name, region in regions.items():
        tally = Tally.of(wrong, judged & region)
        yield Evidence(rules.DEPTH_ACROSS_CAMERAS, files, f"({name}) {_SEEN_THROUGH}", tally)


def evidence_over_time(
    earlier: DecodedView, later: DecodedView, depth_tolerance: float
) -> Iterator[Evidence]:
    """`later` is the same camera's next stored frame."""
    for this, other in ((earlier, later), (later, earlier)):
        if this.has("depth", "dynamic_mask") and other.has("depth"):
            wrong, judged = seen_through(this.patches, other.camera, other.inverse_depth, depth_tolerance)
            tally = Tally.of(wrong, judged & this.patch_regions["static"])
            files = this.paths("depth") + other.paths("depth")
            yield Evidence(rules.DEPTH_OVER_TIME, files, _SEEN_THROUGH, tally)
    if later.view.frame == earlier.view.frame + 1:
        yield from _flow(earlier, later, "flow_forward", "flow_backward")
        yield from _flow(later, earlier, "flow_backward", "flow_forward")
        yield from _repeated_files(earlier, later)


def _flow(this: DecodedView, other: DecodedView, name: str, name_back: str) -> Iterator[Evidence]:
    if not this.has(name):
        return
    flow_px = this.arrays[name]
    if this.has("depth", "dynamic_mask"):
        static = this.pixels["static"]
        tally = compare_with_rigid(this.camera, other.camera, this.arrays["depth"], flow_px, static)
        yield Evidence(rules.STATIC_FLOW, this.paths(name, "depth", "dynamic_mask"), "differ", tally)
    if not any(this.has(guide) and other.has(guide) for guide in ("depth", "segmentation")):
        return  # an occlusion could not be told from a fault
    for region, pixels in this.pixels.items():
        pixels = pixels[length(nearest(flow_px, pixels)) > 0]
        if len(pixels) == 0:
            continue
        visible = partial(_same_surface, this, other, pixels)
        if other.has(name_back):
            tally = Tally.of(*round_trip(flow_px, other.arrays[name_back], pixels, visible))
            files = this.paths(name) + other.paths(name_back)
            yield Evidence(rules.FLOW_ROUND_TRIP, files, f"({region}) do not come back", tally)
        if region == "static":
            continue  # judged from its depth, since reflections need not move with a surface
        for guide, rule, compare in _FLOW_GUIDES:
            if this.has(guide) and other.has(guide):
                tallies = compare(this.arrays[guide], other.arrays[guide], flow_px, pixels, visible)
                for symptom, tally in tallies.items():
                    yield Evidence(rule, this.paths(name), symptom, tally)


def _same_surface(
    this: DecodedView, other: DecodedView, pixels: np.ndarray, landing: np.ndarray
) -> np.ndarray:
    same = other.camera.contains(landing)
    if this.has("segmentation") and other.has("segmentation"):
        same &= nearest(this.arrays["segmentation"], pixels) == nearest(other.arrays["segmentation"], landing)
    if this.has("depth") and other.has("depth"):
        before, after = nearest(this.inverse_depth, pixels), nearest(other.inverse_depth, landing)
        same &= np.abs(after - before) <= _DEPTH_CHANGE * before
    return same


def _repeated_files(earlier: DecodedView, later: DecodedView) -> Iterator[Evidence]:
    """A copy of the neighbouring frame shows here even if the motion is a small part of a pixel."""
    pixels = np.concatenate([*earlier.pixels.values()])
    moves = np.zeros(len(pixels), bool)
    if earlier.has("depth") and later.has("depth"):
        moves |= ~_same_surface(earlier, later, pixels, pixels)
    flow_px = length(nearest(earlier.arrays["flow_forward"], pixels)) if earlier.has("flow_forward") else 0

    # Motion may leave no trace in the dark, or in the depth of a plane that slides along itself.
    witnesses = {}
    if earlier.has("rgb") and later.has("rgb"):
        rgb = earlier.arrays["rgb"]
        contrast = np.abs(nearest(rgb, pixels + 1).astype(int) - nearest(rgb, pixels - 1)).max(axis=1)
        witnesses["rgb"] = (moves | (flow_px > 0.25)) & (contrast > 16)
    if earlier.has("depth") and later.has("depth"):
        bend, level = roughness(earlier.inverse_depth, pixels), nearest(earlier.inverse_depth, pixels)
        witnesses["depth"] = (flow_px > 0.02) & (bend > 1e-4 * level) & (bend < 0.01 * level)
    for name, witness in witnesses.items():
        tally = Tally.of(np.asarray(np.array_equal(earlier.arrays[name], later.arrays[name])), witness)
        files = earlier.paths(name) + later.paths(name)
        yield Evidence(rules.FRAMES_CHANGE, files, "move, yet the two files are identical", tally)
