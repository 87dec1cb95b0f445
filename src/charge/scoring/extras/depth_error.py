"""The mean relative error of rendered depth, with no alignment."""

import numpy as np

from charge.data.scene import Task
from charge.scoring.extras import Measure
from charge.scoring.pairs import Pair
from charge.scoring.truth import positive_depth

_MAX_DEPTH_M = 20.0


def measure_for(task: Task) -> Measure:
    def measure(pair: Pair) -> dict[str, float | None]:
        depth_z, true_depth_z = pair.render_depth(), positive_depth(pair.view)
        valid = true_depth_z <= _MAX_DEPTH_M
        found = np.nan_to_num(depth_z[valid].astype(float), nan=0, posinf=0, neginf=0)
        return {"depth_error": float(np.abs(found / true_depth_z[valid] - 1).mean()) if valid.any() else None}

    return measure
