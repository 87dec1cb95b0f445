"""What Spark does about initial points that may be wrong."""

import numpy as np
from scipy.spatial import KDTree

_SAMPLE, _NEIGHBOURS = 3000, 32


def along_lines_of_sight(lines_of_sight: np.ndarray) -> np.ndarray:
    """(N, 4) quaternions whose third axis lies on each line.

    A Gaussian that is long on that axis looks the same from its own camera. From another it is spread over
    the places where it may be, which errs less than a sharp one in the wrong place.
    """
    x, y, z = (lines_of_sight / np.linalg.norm(lines_of_sight, axis=1, keepdims=True)).T
    side = np.copysign(1, z)  # Either way along the line will do, and the nearer has no singularity.
    quaternions = np.column_stack([z + side, -y, x, np.zeros_like(z)])
    return quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)


def still_shares(moving: np.ndarray, still: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each of the `moving` colours: 0 if no still point has it, and 0.5 if it is as common among those.

    In one camera's video, the background beside a moving thing cannot be matched either, and is taken for
    part of it. Its colour gives it away.
    """
    if not (len(moving) and len(still)):
        return np.zeros(len(moving))
    # Jittered, or among equal colours the tree's order would decide.
    sample = np.sqrt([rng.choice(colours, _SAMPLE) for colours in (still, moving)]).reshape(-1, 3)
    tree = KDTree(sample + rng.normal(0, 1e-3, sample.shape))
    return (tree.query(np.sqrt(moving), _NEIGHBOURS)[1] < _SAMPLE).mean(axis=1)
