"""Kernels for depth at every pixel: a plane sweep's costs, and semi-global matching (Hirschmüller, 2008).

A label is a step of inverse depth, from 0 for the sky. Images are float32 (H, W, 3), from 0 to 1.
"""

import numpy as np

from charge.metrics.compiled import kernel

# A match costs 0, and colours this far apart, summed over the channels, cost 1.
_COLOUR_SPREAD = 0.5
_OUTSIDE_COST, _HIDDEN_COST, _SEEN_THROUGH_COST = 0.55, 0.5, 0.8
_SURFACE_LABELS = 3.0
_STEP_COST, _JUMP_COST, _EDGE_COLOUR = 0.15, 3.5, 0.3


@kernel
def add_costs(
    costs: np.ndarray, image: np.ndarray, source: np.ndarray, surface: np.ndarray, warp: np.ndarray
) -> None:
    """Add one source's to (H, W, labels). `surface` has the source's own label where it is known, or NaN.

    The (3, 4) `warp` takes (column, row, 1, label) to the source's column and row.
    """
    height, width, labels = costs.shape
    for y in range(height):
        for x in range(width):
            far_u = warp[0, 0] * x + warp[0, 1] * y + warp[0, 2]
            far_v = warp[1, 0] * x + warp[1, 1] * y + warp[1, 2]
            far_w = warp[2, 0] * x + warp[2, 1] * y + warp[2, 2]
            for label in range(labels):
                zoom = 1 / (far_w + warp[2, 3] * label)
                u, v = (far_u + warp[0, 3] * label) * zoom, (far_v + warp[1, 3] * label) * zoom
                if not (zoom > 0 and 0 <= u < source.shape[1] - 1 and 0 <= v < source.shape[0] - 1):
                    costs[y, x, label] += _OUTSIDE_COST
                    continue
                lead = label * zoom - surface[int(v + 0.5), int(u + 0.5)]
                if lead < -_SURFACE_LABELS:
                    costs[y, x, label] += _HIDDEN_COST
                    continue
                i, j, unlike = int(v), int(u), 0.0
                for c in range(3):
                    upper = source[i, j, c] + (u - j) * (source[i, j + 1, c] - source[i, j, c])
                    lower = source[i + 1, j, c] + (u - j) * (source[i + 1, j + 1, c] - source[i + 1, j, c])
                    unlike += abs(upper + (v - i) * (lower - upper) - image[y, x, c])
                costs[y, x, label] += min(unlike / _COLOUR_SPREAD, 1) + _SEEN_THROUGH_COST * (
                    lead > _SURFACE_LABELS
                )


@kernel
def path_sums(costs: np.ndarray, image: np.ndarray) -> np.ndarray:
    """The least cost of reaching each label along four straight paths. Depth jumps most easily at an edge."""
    height, width, labels = costs.shape
    sums, step = np.zeros_like(costs), np.float32(_STEP_COST)
    before, now = np.full(labels + 2, np.inf, np.float32), np.full(labels + 2, np.inf, np.float32)
    for dy, dx in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        length = width if dx else height
        for line in range(height if dx else width):
            before[1:-1], least = 0, np.float32(0)
            for place in range(length):
                along = place if dx + dy > 0 else length - 1 - place
                y, x = (line, along) if dx else (along, line)
                unlike = 0.0
                for c in range(3 * (place > 0)):
                    unlike += abs(image[y, x, c] - image[y - dy, x - dx, c])
                jump = np.float32(least + step + _JUMP_COST / (1 + unlike / _EDGE_COLOUR))
                own, total = costs[y, x], sums[y, x]
                for label in range(labels):
                    reached = min(before[label + 1], jump, min(before[label], before[label + 2]) + step)
                    now[label + 1] = own[label] + reached - least
                    total[label] += now[label + 1]
                before, now, least = now, before, now.min()
    return sums
