"""What MoSca knows before it trains: tracks, what moves, and each frame's depth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from charge.data.modalities import downscale
from charge.data.view import View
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
from charge.splat.initial.matching import Matcher
from charge.splat.initial.movers import Stage

Tracking = Callable[[Sequence[np.ndarray], np.ndarray], Tracks]  # from images and queries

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


class VideoMatcher(Matcher):
    """The initial points and the priors both need the video's matches, which are found once."""

    def __init__(self, views: Sequence[View], pixels: int, seed: int) -> None:
        super().__init__(views, pixels, seed)
        self.views = views
        self._matched: tuple[list[DepthMap], Stage] | None = None

    def video(self) -> tuple[list[DepthMap], Stage]:
        self._matched = self._matched or super().video()
        return self._matched


def find_priors(
    pictures: list[Picture],
    background: np.ndarray,
    matched: tuple[list[DepthMap], Stage],
    queries: int,
    rng: np.random.Generator,
    tracker: Tracking | None = None,
    depth_network: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Priors:
    """`background` is the static world's (N, 3) points. A side input replaces what it makes needless."""
    has_flow = {"flow_forward", "flow_backward"} <= pictures[0].view.side_inputs
    tracks = long_enough(_follow(pictures, queries, rng, tracker, has_flow))
    # Classical flow drags the background along with what passes in front of it.
    moves, moving = _what_moves(tracks, pictures, matched[0], trust_tracks=has_flow or tracker is not None)
    tracks, has_depth = tracks.select(moves), "depth" in pictures[0].view.side_inputs

    def inverse_depth(picture: Picture, is_moving: np.ndarray) -> np.ndarray:
        if has_depth:
            measured = 1 / _side_input(picture, "depth")  # A sensor's has holes.
            return _filled(np.nan_to_num(measured), np.isnan(measured))
        behind = _background_inverse_depth(background, picture.camera)
        if depth_network:
            return _aligned(depth_network(picture.rgb), behind, ~is_moving)
        return matched[1].place(behind, is_moving, picture.camera, picture.camera.pixel_centres())

    maps = np.array(list(map(inverse_depth, pictures, moving)), np.float32)
    along = _along(tracks, maps)
    is_measured = has_depth or depth_network is not None
    if is_measured:
        tracks = on_one_surface(tracks, along)
    elif len(along):
        # The prior jumps as regions touch and part, and knows nothing of motion in depth.
        along[:] = np.nanmedian(np.where(tracks.visible, along, np.nan), axis=1, keepdims=True)
    return Priors(pictures, tracks, along, moving, maps, is_measured)


def _side_input(picture: Picture, modality: str) -> np.ndarray:
    return downscale(modality, picture.view.read(modality), picture.factor)


def _follow(
    pictures: list[Picture], count: int, rng: np.random.Generator, tracker: Tracking | None, has_flow: bool
) -> Tracks:
    """Tracks from random pixels: by the true flow, or else the tracker, or else classical flow."""

    def true_flow(t: int, other: int) -> np.ndarray:
        return _side_input(pictures[t], "flow_forward" if other > t else "flow_backward")

    images, camera = [picture.rgb for picture in pictures], pictures[0].camera
    starts = rng.choice(np.linspace(0, len(pictures) - 1, _QUERY_FRAMES).round(), count)
    queries = np.column_stack([starts, rng.random((count, 2)) * (camera.width, camera.height)])
    if has_flow:
        if np.ptp([picture.view.frame for picture in pictures]) >= len(pictures):
            raise ChargeError("True flow leads to the next frame, and this video skips some. Leave flow out.")
        return chained(true_flow, len(pictures), queries)
    if tracker:
        return tracker(images, queries)
    return chained(lambda t, other: classical_flow(images[t], images[other]), len(pictures), queries)


def _what_moves(
    tracks: Tracks, pictures: list[Picture], maps: list[DepthMap], trust_tracks: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the (P,) tracks, and of the (T, H, W) pixels."""
    if "dynamic_mask" in pictures[0].view.side_inputs:
        moving = np.array([_side_input(picture, "dynamic_mask") for picture in pictures])
        return (_along(tracks, moving) & tracks.visible).sum(axis=1) > tracks.visible.sum(axis=1) / 2, moving
    cameras, moves = [picture.camera for picture in pictures], _in_moving_regions(tracks, pictures, maps)
    if trust_tracks:
        moves |= static_error_px(tracks, cameras) > _MOVING_PER_WIDTH * cameras[0].width
    return moves, np.array([_by_nearest_tracks(tracks, moves, t, camera) for t, camera in enumerate(cameras)])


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
    own, own_spread = _median_and_deviation(relative[still])
    true, true_spread = _median_and_deviation(background[still])
    return np.maximum((relative - own) * true_spread / (own_spread or 1) + true, background.min())


def _median_and_deviation(values: np.ndarray) -> tuple[np.floating, np.floating]:
    median = np.median(values)
    return median, np.abs(values - median).mean()
