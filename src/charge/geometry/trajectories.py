"""Hand-held paths over a rig's sphere, as waypoints that a spline then rounds off.

Waypoints are (azimuth, elevation) offsets in degrees. They come from endless generators, so the
beginning of a path does not depend on how much of it a shot uses.
"""

import math
import random
from collections.abc import Iterator
from itertools import count, cycle, islice, pairwise

import numpy as np

from charge.errors import ChargeError
from charge.geometry.sphere import Sphere

_SAMPLES_PER_WAYPOINT = 256
_WALK_STEP_M = 0.08
_MOST_WAYPOINTS = 20_000  # most of an hour at the usual speed


def spiral_waypoints(grid_deg: np.ndarray) -> Iterator[np.ndarray]:
    """Visit a (rows, columns, 2) grid outwards from its middle, return, and repeat."""
    rows, columns = grid_deg.shape[:2]
    row, column = rows // 2, columns // 2
    lap = [grid_deg[row, column]]
    headings = cycle([(0, 1), (1, 0), (0, -1), (-1, 0)])
    for side, (up, right) in zip(count(), headings):
        for _ in range(side // 2 + 1):
            row, column = row + up, column + right
            if 0 <= row < rows and 0 <= column < columns:
                lap.append(grid_deg[row, column])
        if len(lap) == rows * columns:
            break
    lap.append(grid_deg[rows // 2, -1])
    return cycle([*lap, *np.negative(lap)])  # every other lap is mirrored, to leave as the last came in


def random_walk_waypoints(
    half_span_deg: np.ndarray, radius_m: float, smoothing: float, seed: str
) -> Iterator[np.ndarray]:
    """Blend a random direction into the heading at each step, and turn away from the span's edges."""
    generator = random.Random(seed)  # unlike NumPy's, this stream is the same in every version
    step_deg = min(math.degrees(_WALK_STEP_M / radius_m), float(half_span_deg.min()) / 4)
    point = np.zeros(2)
    heading = math.tau * generator.random()
    while True:
        yield point
        blend = smoothing * _unit(heading) + (1 - smoothing) * _unit(math.tau * generator.random())
        heading = math.atan2(blend[1], blend[0])
        to_middle = math.remainder(math.atan2(-point[1], -point[0]) - heading, math.tau)
        while (np.abs(point + 2 * step_deg * _unit(heading)) > half_span_deg).any():
            heading += math.copysign(0.1, to_middle)
        point = point + step_deg * _unit(heading)


def travel(sphere: Sphere, waypoints: Iterator[np.ndarray], distances_m: np.ndarray) -> np.ndarray:
    """The (N, 2) offsets reached after each of the rising `distances_m` along the waypoints' spline.

    A quadratic B-spline passes through waypoints on straight runs, rounds corners, and never
    leaves the waypoints' span.
    """
    t = np.arange(1, _SAMPLES_PER_WAYPOINT + 1)[:, None] / _SAMPLES_PER_WAYPOINT
    samples = [next(waypoints)[None]]
    reached_m = [np.zeros(1)]
    for corner, following in islice(pairwise(waypoints), _MOST_WAYPOINTS):
        start, end = samples[-1][-1], (corner + following) / 2
        samples.append((1 - t) ** 2 * start + 2 * t * (1 - t) * corner + t**2 * end)
        steps = np.diff(sphere.position(np.vstack([start, samples[-1]])), axis=0)
        reached_m.append(reached_m[-1][-1] + np.cumsum(np.linalg.norm(steps, axis=1)))
        if reached_m[-1][-1] >= distances_m[-1]:
            break
    else:
        raise ChargeError(
            f"A hand-held camera would travel {distances_m[-1]:.3g} m, at {sphere.radius:.3g} m from its "
            f"subject, which takes over {_MOST_WAYPOINTS:,} turns. Give the model's real height with "
            "--height, or lower the speeds in the rig file."
        )
    along_m = np.concatenate(reached_m)
    return np.column_stack([np.interp(distances_m, along_m, angle) for angle in np.vstack(samples).T])


def _unit(angle: float) -> np.ndarray:
    return np.array([math.cos(angle), math.sin(angle)])
