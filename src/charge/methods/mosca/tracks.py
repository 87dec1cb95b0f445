"""2D tracks by chaining optical flow, and telling which of them move."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from charge.geometry.camera import Camera
from charge.metrics.sampling import interpolate, length
from charge.runtime.parallel import map_threaded

_FLOW_WIDTH_PX = 384  # smaller images are enlarged, since the flow's patches are 8 pixels wide
_ROUND_TRIP_PX = 0.5
_MIN_FRAMES = 5
_DEPTH_JUMP = 0.05  # in one frame


@dataclass(frozen=True, eq=False)
class Tracks:
    pixels: np.ndarray  # (P, T, 2), with no meaning where a track is not visible
    visible: np.ndarray  # (P, T)

    def select(self, rows: np.ndarray) -> "Tracks":
        return Tracks(self.pixels[rows], self.visible[rows])


def classical_flow(image: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(H, W, 2) by dense inverse search (Kroeger et al., 2016)."""
    import cv2

    def enlarged(rgb: np.ndarray) -> np.ndarray:
        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
        return cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)

    size, zoom = image.shape[1::-1], max(_FLOW_WIDTH_PX // image.shape[1], 1)
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setFinestScale(0)
    flow = search.calc(enlarged(image), enlarged(other), None)  # type: ignore[call-overload]
    return cv2.resize(flow, size, interpolation=cv2.INTER_AREA) / zoom


def chained(flow: Callable[[int, int], np.ndarray], frames: int, queries: np.ndarray) -> Tracks:
    """Follow (P, 3) queries of frame, x and y both ways, each until the flow back no longer returns to it."""
    starts = queries[:, 0].astype(int)
    pixels = np.repeat(queries[:, None, 1:].astype(np.float32), frames, axis=1)
    visible = starts[:, None] == np.arange(frames)
    pairs = list(map_threaded(lambda t: (flow(t, t + 1), flow(t + 1, t)), range(frames - 1)))
    for step in (1, -1):
        for t in range(frames - 1) if step > 0 else range(frames - 1, 0, -1):
            there, back = pairs[min(t, t + step)][::step]
            rows = np.flatnonzero(visible[:, t] & ((t - starts) * step >= 0))
            moved = pixels[rows, t] + interpolate(there, pixels[rows, t])
            holds = length(moved + interpolate(back, moved) - pixels[rows, t]) < _ROUND_TRIP_PX
            holds &= ((moved >= 0) & (moved < there.shape[1::-1])).all(axis=1)
            pixels[rows[holds], t + step], visible[rows[holds], t + step] = moved[holds], True
    return Tracks(pixels, visible)


def long_enough(tracks: Tracks) -> Tracks:
    return tracks.select(tracks.visible.sum(axis=1) >= min(_MIN_FRAMES, tracks.visible.shape[1]))


def on_one_surface(tracks: Tracks, inverse_depth: np.ndarray) -> Tracks:
    """Each track's longest part without a jump in its (P, T) depth, which is where it slid off an edge."""
    jumps = np.abs(np.diff(inverse_depth)) > _DEPTH_JUMP * inverse_depth[:, 1:]
    parts = np.pad(jumps & tracks.visible[:, 1:] & tracks.visible[:, :-1], ((0, 0), (1, 0))).cumsum(axis=1)
    longest = [np.bincount(part, seen).argmax() for part, seen in zip(parts, tracks.visible, strict=True)]
    return Tracks(tracks.pixels, tracks.visible & (parts == np.reshape(longest, (-1, 1))))


def static_error_px(tracks: Tracks, cameras: Sequence[Camera]) -> np.ndarray:
    """(P,) how far each track strays, on average, from the fixed point that explains it best."""
    moments = np.zeros((len(tracks.pixels), 4, 4))
    origin = np.mean([camera.position for camera in cameras], axis=0)
    unit = max(float(np.linalg.norm(camera.position - origin)) for camera in cameras) or 1.0
    world_from_local = np.block([[100 * unit * np.eye(3), origin[:, None]], [np.zeros(3), 1]])
    projections = [camera.K @ (camera.camera_from_world @ world_from_local)[:3] / unit for camera in cameras]
    for t, matrix in enumerate(projections):
        equations = (tracks.pixels[:, t, :, None] * matrix[2] - matrix[:2]) * tracks.visible[:, t, None, None]
        moments += equations.transpose(0, 2, 1) @ equations
    points = np.linalg.eigh(moments)[1][:, :, 0]
    points *= np.where(points @ projections[len(cameras) // 2][2] < 0, -1, 1)[:, None]
    points[:, 3] = points[:, 3].clip(0)  # beyond infinity, no fixed point lies
    scaled = np.einsum("tij,pj->pti", projections, points)
    errors = length(scaled[..., :2] / np.maximum(scaled[..., 2:], 1e-9) - tracks.pixels)
    return (errors * tracks.visible).sum(axis=1) / tracks.visible.sum(axis=1)
