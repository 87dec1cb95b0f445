"""`charge render --scheduler`."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from charge.render import split
from charge.render.forecast import expected_view_core_s
from charge.render.order import Order
from charge.render.pipeline import producing
from charge.render.shot import Shot
from charge.runtime.confined import Call
from charge.runtime.progress import notify
from charge.workflows.cluster.capacity import Grant, Needs
from charge.workflows.cluster.dispatch import dispatch_all
from charge.workflows.cluster.existing import Existing, capacity_of
from charge.workflows.cluster.splitting import part_count
from charge.workflows.cluster.steps import Step, last_lines, wait_for_jobs

_OPENING_S = 10.0  # to start Blender, and open and survey a shot
_LOGS = ".charge-logs"


def render_on_cluster(shot: Shot | str | Path, out: str | Path, scheduler: str, **options: Any) -> Path:
    """As `charge.render_scene`, with the frames and views shared among the workers at `scheduler`."""
    order, root = Order.of(shot, **options), Path(out)
    logs = root.absolute() / _LOGS
    with producing(root), Existing(scheduler).connect(root) as client:
        wait_for_jobs(logs)
        capacity = capacity_of(client)
        grant = capacity.grant(Needs(gpu={"cpu": False, "gpu": True}.get(order.job.device)))
        steps = RenderSteps("Rendering", order, root, grant, logs)
        try:
            steps.opening_log.unlink(missing_ok=True)
            dispatch_all(client, [steps.opening(Call.of(split.prepare, order, root))], capacity.slots)
            for line in last_lines(steps.opening_log, 20)[1:-1]:  # what it said between starting and ending
                notify(line)
            if views := split.pending_count(root):
                dispatch_all(client, steps.parts(views, capacity.at_once(grant)), capacity.slots)
            split.finish(order, root)
        finally:
            wait_for_jobs(logs)
            shutil.rmtree(logs, ignore_errors=True)
    return root


@dataclass(frozen=True)
class RenderSteps:
    title: str
    order: Order
    root: Path
    grant: Grant
    logs: Path

    @property
    def opening_log(self) -> Path:
        return self.logs / "open.log"

    def opening(self, call: Call) -> Step:
        """`call` is, or ends in, `split.prepare`."""
        return Step(f"{self.title}, opening", "open", call, self.grant, _OPENING_S, log=self.opening_log)

    def parts(self, views: int, at_once: int, after: Sequence[str] = (), shortest_s: float = 0) -> list[Step]:
        """`views` only decides their number. Together they render whatever the opening found missing."""
        job = self.order.job
        seconds = views * expected_view_core_s(job.size, job.samples) / self.grant.cores
        count = part_count(views, seconds, at_once, shortest_s)
        return [
            Step(
                name=f"{self.title}, part {index + 1} of {count}",
                kind="render",
                call=Call.of(split.render_part, self.order, self.root, index, count),
                grant=self.grant,
                expected_s=_OPENING_S / 2 + seconds / count,
                after=after,
                log=self.logs / f"part-{index + 1}.log",
            )
            for index in range(count)
        ]
