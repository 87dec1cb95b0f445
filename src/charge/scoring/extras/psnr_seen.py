"""PSNR over the pixels that a training view saw, so that unseen borders do not hide the rest."""

from collections import defaultdict
from functools import lru_cache

import numpy as np

from charge.data.scene import Task
from charge.metrics.image import masked_psnr
from charge.metrics.statistics import sees
from charge.scoring.extras import Measure
from charge.scoring.pairs import Pair
from charge.scoring.truth import positive_depth

_OTHER_TIMES = 32  # training views, spread over the task, that may have seen a static pixel


def measure_for(task: Task) -> Measure:
    train, rows_by_frame = task.train, defaultdict(list)
    for row, view in enumerate(train):
        rows_by_frame[view.frame].append(row)
    spread = np.unique(np.linspace(0, len(train) - 1, _OTHER_TIMES).round().astype(int)).tolist()
    train_depth = lru_cache(2 * _OTHER_TIMES)(lambda row: positive_depth(train[row]))

    def measure(pair: Pair) -> dict[str, float | None]:
        view = pair.view
        points = view.camera.lift(view.camera.pixel_centres(), positive_depth(view))
        seen, static = np.zeros(points.shape[:2], bool), ~view.dynamic_mask()
        for rows, region in ((rows_by_frame[view.frame], True), (spread, static)):
            for row in rows:
                if (asked := ~seen & region).any():
                    seen[asked] = sees(train[row].camera, train_depth(row), points[asked])
        return {"psnr_seen": masked_psnr(pair.truth(), pair.render(), seen), "seen_share": float(seen.mean())}

    return measure
