"""`charge score --scheduler`. Workers read the images from the shared disk, and send back only numbers."""

import math
import os
from collections.abc import Iterable
from time import monotonic
from typing import TYPE_CHECKING

from charge.errors import ChargeError
from charge.runtime.confined import Call
from charge.runtime.progress import describe_duration, notify
from charge.scoring.cost import scoring_s
from charge.scoring.protocol import METRICS, Settings
from charge.workflows.cluster.capacity import Needs
from charge.workflows.cluster.dispatch import dispatch_all
from charge.workflows.cluster.existing import Existing, capacity_of
from charge.workflows.cluster.splitting import part_count
from charge.workflows.cluster.steps import Step

if TYPE_CHECKING:
    from charge.data.results import Result
    from charge.data.scene import Task
    from charge.scoring.render_sources import Renders, StatedRenders
    from charge.scoring.scorer import Scorer
    from charge.scoring.slices import Slice, SliceScores


def score_on_cluster(
    task: "Task",
    renders: "Renders | StatedRenders",
    scheduler: str,
    *,
    metrics: str | Iterable[str] = METRICS,
    ssim: str = "standard",
    lpips: str = "vgg",
    lpips_weights: str | os.PathLike[str] | None = None,
    device: str | None = None,
) -> "Result":
    """As `charge.score` on a folder, with the test views shared among the workers at `scheduler`."""
    from charge.scoring.scorer import Scorer  # Here, so that the other jobs of this package load no Numba.

    if device not in (None, "cpu", "cuda"):
        raise ChargeError(f"On a cluster each job is given its card. Use --device cpu or cuda, not {device}.")
    started = monotonic()
    settings = Settings.checked(metrics, ssim, lpips)
    scorer = Scorer(task, settings, lpips_weights, device)
    wants_gpu = None if device is None else device == "cuda"
    with Existing(scheduler).connect(task.scene.root) as client:
        capacity = capacity_of(client)
        grant = capacity.grant(Needs(gpu=wants_gpu if "lpips" in settings.metrics else False))
        count, (width, height) = len(task.test), task.test.image_sizes[0]
        view_s = scoring_s(
            width * height / 1e6, task.downscale, settings.metrics, grant.cores, bool(grant.gpu)
        )
        at_once = capacity.at_once(grant)
        parts = scorer.split(renders, math.ceil(count / part_count(count, count * view_s, at_once)))
        notify(
            f"Scoring {count} views in {len(parts)} part{'s' * (len(parts) > 1)}, "
            f"expected to take about {describe_duration(count * view_s / min(at_once, len(parts)))}"
        )
        steps = [
            Step(
                f"Scoring views {part.rows.start}:{part.rows.stop}",
                "score",
                Call.of(_score_slice, part),
                grant,
                len(part.rows) * view_s,
            )
            for part in parts
        ]
        scores = dispatch_all(client, steps, capacity.slots, shared=scorer)
    return scorer.combine(scores, renders, monotonic() - started)


def _score_slice(part: "Slice", scorer: "Scorer") -> "SliceScores":
    return scorer.score_slice(part)
