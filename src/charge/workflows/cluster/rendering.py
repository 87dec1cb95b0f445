"""`charge render --scheduler`."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from charge.render import split
from charge.render.forecast import expected_view_core_s
from charge.render.order import Order
from charge.render.pipeline import producing
from charge.render.shot import Shot
from charge.runtime.confined import Call
from charge.runtime.progress import notify
from charge.workflows.cluster.capacity import Capacity, Grant, Needs
from charge.workflows.cluster.connection import Existing, capacity_of
from charge.workflows.cluster.dispatch import dispatch_all
from charge.workflows.cluster.splitting import part_count
from charge.workflows.cluster.steps import Step, last_lines, wait_for_jobs

OPENING_S = 10.0  # to start Blender, and open and survey a shot
_LOGS = ".charge-logs"


def render_on_cluster(shot: Shot | str | Path, out: str | Path, scheduler: str, **options: Any) -> Path:
    """As `charge.render_scene`, with the frames and views shared among the workers at `scheduler`."""
    order, root = Order.of(shot, **options), Path(out)
    logs = root / _LOGS
    with producing(root), Existing(scheduler).connect(root) as client:
        wait_for_jobs(logs.glob("*.log"))
        capacity = capacity_of(client)
        grant = capacity.grant(Needs(gpu={"cpu": False, "gpu": True}.get(order.job.device)))

        def run(steps: Sequence[Step]) -> None:
            dispatch_all(client, steps, capacity.slots)

        try:
            (logs / "open.log").unlink(missing_ok=True)
            opening = Call.of(split.prepare, order, root)
            run(
                [
                    Step(
                        "Opening the shot",
                        "open",
                        opening,
                        grant,
                        OPENING_S,
                        log=logs.absolute() / "open.log",
                    )
                ]
            )
            for line in last_lines(logs / "open.log", 20)[1:-1]:
                notify(line)
            views = split.pending_count(root)
            parts = part_steps("Rendering", order, root, views, capacity, grant, logs) if views else []
            run(parts)
            split.finish(order, root)
        finally:
            wait_for_jobs(logs.glob("*.log"))
            shutil.rmtree(logs, ignore_errors=True)
    return root


def part_steps(
    title: str,
    order: Order,
    root: Path,
    views: int,
    capacity: Capacity,
    grant: Grant,
    logs: Path,
    after: Sequence[str] = (),
    shortest_part_s: float = 0.0,
) -> list[Step]:
    """`views` only decides their number. Together they render whatever `split.prepare` found missing."""
    seconds = views * expected_view_core_s(order.job.size, order.job.samples) / grant.cores
    count = part_count(views, seconds, round(capacity.slots / grant.slots), shortest_part_s)
    return [
        Step(
            f"{title}, part {index + 1} of {count}",
            "render",
            Call.of(split.render_part, order, root, index, count),
            grant,
            OPENING_S / 2 + seconds / count,
            after,
            logs.absolute() / f"part-{index + 1}.log",
        )
        for index in range(count)
    ]
