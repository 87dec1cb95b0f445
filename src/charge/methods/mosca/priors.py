"""What MoSca knows before it trains: tracks, what moves, and each frame's depth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from charge.data.modalities import downscale
from charge.errors import ChargeError
from charge.geometry.camera import Camera
from charge.methods.mosca.tracks import (
    Tracks,
    chained,
    classical_flow,
    long_enough,
    on_one_surface,
    static_error_px,
)
from charge.metrics.sampling import nearest
from charge.splat.initial.depth_maps import DepthMap, Picture
from charge.splat.initial.movers import Stage

_MOVING_PER_WIDTH = 0.6 / 128  # a track that strays more moves
_VOTERS = 5
_QUERY_FRAMES = 16


@dataclass(frozen=True, eq=False)
class Priors:
    pictures: list[Picture]
    tracks: Tracks  # those that move
    track_inverse_depth: np.ndarray  # (P, T)
    moving: np.ndarray  # (T, H, W)
    inverse_depth: np.ndarray  # (T, H, W)
    is_depth_measured: bool  # and not placed by the geometric prior


def find_priors(
    pictures: list[Picture],
    background: np.ndarray,
    matched: tuple[list[DepthMap], Stage],
    queries: int,
    rng: np.random.Generator,
    tracker: Callable[[Sequence[np.ndarray], np.ndarray], Tracks] | None = None,
    depth_network: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Priors:
    """`background` is the static world's (N, 3) points. A side input replaces what it makes needless."""
    cameras, allowed = [picture.camera for picture in pictures], pictures[0].view.side_inputs
    size = cameras[0].width, cameras[0].height

    def truth(t: int, modality: str) -> np.ndarray:
        return downscale(modality, pictures[t].view.read(modality), pictures[t].factor)

    def flow(t: int, other: int) -> np.ndarray:
        if has_flow:
            return truth(t, "flow_forward" if other > t else "flow_backward")
        return classical_flow(pictures[t].rgb, pictures[other].rgb)

    has_flow = {"flow_forward", "flow_backward"} <= allowed
    if has_flow and np.ptp([picture.view.frame for picture in pictures]) >= len(pictures):
        raise ChargeError("True flow leads to the next frame, and this video skips some. Leave flow out.")
    starts = np.linspace(0, len(pictures) - 1, _QUERY_FRAMES).round()
    wanted = np.column_stack([rng.choice(starts, queries), rng.random((queries, 2)) * size])
    if tracker and not has_flow:
        tracks = long_enough(tracker([picture.rgb for picture in pictures], wanted))
    else:
        tracks = long_enough(chained(flow, len(pictures), wanted))

    frames = range(len(pictures))
    if "dynamic_mask" in allowed:
        moving = np.array([truth(t, "dynamic_mask") for t in frames])
        moves = (_along(tracks, moving) & tracks.visible).sum(axis=1) > tracks.visible.sum(axis=1) / 2
    else:
        moves = _in_moving_regions(tracks, pictures, matched[0])
        if tracker or has_flow:  # Classical flow drags the background along with what passes in front of it.
            moves |= static_error_px(tracks, cameras) > _MOVING_PER_WIDTH * size[0]
        moving = np.array([_by_nearest_tracks(tracks, moves, t, cameras[t]) for t in frames])
    tracks = tracks.select(moves)

    def inverse_depth(t: int) -> np.ndarray:
        if "depth" in allowed:
            measured = 1 / truth(t, "depth")  # A sensor's has holes.
            return _filled(np.nan_to_num(measured), np.isnan(measured))
        behind = _background_inverse_depth(background, cameras[t])
        if depth_network:
            return _aligned(depth_network(pictures[t].rgb), behind, ~moving[t])
        return matched[1].place(behind, moving[t], cameras[t], cameras[t].pixel_centres())

    maps = np.array([inverse_depth(t) for t in frames], np.float32)
    along = _along(tracks, maps)
    is_measured = "depth" in allowed or depth_network is not None
    if is_measured:
        tracks = on_one_surface(tracks, along)
    elif len(along):
        # The prior jumps as regions touch and part, and knows nothing of motion in depth.
        along[:] = np.nanmedian(np.where(tracks.visible, along, np.nan), axis=1, keepdims=True)
    return Priors(pictures, tracks, along, moving, maps, is_measured)


def _along(tracks: Tracks, maps: np.ndarray) -> np.ndarray:
    return np.stack([nearest(values, tracks.pixels[:, t]) for t, values in enumerate(maps)], axis=1)


def _in_moving_regions(tracks: Tracks, pictures: list[Picture], maps: list[DepthMap]) -> np.ndarray:
    """Whether each track mostly lies where stereo matching found motion."""
    frames, votes = [picture.view.frame for picture in pictures], np.zeros(len(tracks.pixels))
    for own in maps:
        t = frames.index(own.picture.view.frame)
        cells = tracks.pixels[:, t] * pictures[t].factor / (own.picture.factor * own.picture.stride)
        votes += tracks.visible[:, t] * (nearest(own.changing, cells) - 0.5)
    return votes > 0


def _by_nearest_tracks(tracks: Tracks, moves: np.ndarray, t: int, camera: Camera) -> np.ndarray:
    rows = np.flatnonzero(tracks.visible[:, t])
    if len(rows) < _VOTERS:
        return np.zeros((camera.height, camera.width), bool)
    voters = KDTree(tracks.pixels[rows, t]).query(camera.pixel_centres(), _VOTERS)[1]
    return moves[rows[voters]].mean(axis=2) > 0.5


def _background_inverse_depth(points: np.ndarray, camera: Camera) -> np.ndarray:
    pixels, depths_z = camera.project(points)
    inside = np.flatnonzero(camera.contains(pixels))
    columns, rows = pixels[inside].astype(int).T
    found = np.zeros((camera.height, camera.width))
    np.maximum.at(found, (rows, columns), 1 / depths_z[inside])
    return ndimage.median_filter(_filled(found, found == 0), 5)


def _filled(values: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    closest = ndimage.distance_transform_edt(unknown, return_distances=False, return_indices=True)
    return values[tuple(closest)]


def _aligned(relative: np.ndarray, background: np.ndarray, still: np.ndarray) -> np.ndarray:
    """With the scale and shift that give still pixels the background's median and mean deviation."""
    still = still if still.any() else ~still
    (own, own_spread), (true, true_spread) = (
        (middle := np.median(values[still]), np.abs(values[still] - middle).mean())
        for values in (relative, background)
    )
    return np.maximum((relative - own) * true_spread / (own_spread or 1) + true, background.min())
