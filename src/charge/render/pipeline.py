"""Rendering a shot into a scene folder, or going on with one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any

from charge.data.files import locked, require_writable
from charge.data.manifest import MANIFEST_NAME
from charge.errors import ChargeError
from charge.render import plan
from charge.render.forecast import Forecast
from charge.render.job import Job
from charge.render.labels import Labels
from charge.render.ledger import Ledger
from charge.render.order import Order
from charge.render.plan import PendingView
from charge.render.shooting import shoot_rgb, shoot_truth
from charge.render.shot import Shot
from charge.render.studio import Studio
from charge.runtime.progress import list_some, notify, progress

_CHUNK_VIEWS = 1000  # then Blender starts afresh, so that nothing it leaks can pile up
_FIRST_CHUNK_PIXELS = 20_000_000  # few enough to reach the RGB, and so a forecast, within seconds


def render_scene(shot: Shot | str | Path, out: str | Path, **options: Any) -> Path:
    """Render whatever the scene at `out` still lacks of the chosen setups, cameras and frames. Returns `out`.

    The options are those of `charge render`, with the types and defaults that `Order.of` lists:

        render_scene("robot", "scene", setups="sparse", size=(256, 108), frames=slice(0, 8), samples=8)
    """
    order, root = Order.of(shot, **options), Path(out)
    require_writable(root / MANIFEST_NAME)
    with order.job.open_for_truth() as studio, producing(root):
        ledger, labels, pending = open_order(order, root, studio)
        if pending:
            seconds_per_view = shoot(order.job, studio, ledger, labels, pending)
            ledger.record.seconds_per_view = ledger.record.seconds_per_view or seconds_per_view
        ledger.publish(order)
    return root


@contextmanager
def producing(root: Path) -> Iterator[None]:
    """Lock the scene's folder. If it is new and nothing gets written, it is removed again."""
    is_new = not root.exists()
    try:
        with locked(root):
            yield
    finally:
        if is_new:
            with suppress(OSError):
                root.rmdir()


def open_order(order: Order, root: Path, studio: Studio) -> tuple[Ledger, Labels | None, list[PendingView]]:
    """Begin the scene, or check that it is of this job. There are labels if ground truth is missing."""
    job, labels = order.job, None
    plan.select_frames(order.frames, studio.facts.frames, job.fps)  # refused before the long survey
    if ledger := Ledger.read(root, job):
        ledger.refuse_another_shot(job, studio)
    else:
        ledger, labels = Ledger.begin(root, job, studio)
    _refuse_blocked(order, ledger, studio.shot_name)
    if not (pending := ledger.pending(order)):
        notify("All of these views are already rendered.")
        return ledger, labels, pending
    ledger.record.credit(studio.facts.blender_version, studio.facts.device)
    ledger.save()
    notify(f"Rendering {len(pending)} view{'s' * (len(pending) > 1)} on the {studio.facts.device}.")
    return ledger, labels or ledger.labels_for(pending, studio), pending


def shoot(job: Job, first: Studio, ledger: Ledger, labels: Labels | None, views: list[PendingView]) -> float:
    """Returns the seconds that a view took.

    Only one Blender runs at a time, since a film's scene can fill a machine's memory: `first` is closed.
    """
    started, forecast = monotonic(), Forecast(views)
    with progress("Rendering", len(views)) as advance:
        for number, chunk in enumerate(_chunks(job, views)):
            if needy := [view for view in chunk if view.lacks_truth]:
                assert labels is not None
                with first if number == 0 else job.open_for_truth() as studio:
                    ledger.record.refuse_other_physics(studio)
                    for view in shoot_truth(studio, ledger.rig, labels, needy):
                        forecast.truth_written()
                        if not view.lacks_rgb:
                            advance()
            first.close()
            if needy := [view for view in chunk if view.lacks_rgb]:
                with job.open_for_rgb() as studio:
                    ledger.record.refuse_other_physics(studio)
                    for view in shoot_rgb(studio, ledger.rig, needy):
                        forecast.rgb_written(view)
                        advance()
    return round((monotonic() - started) / len(views), 3)


def _refuse_blocked(order: Order, ledger: Ledger, shot_name: str) -> None:
    wanted = {name for names in ledger.select(order)[0].values() for name in names}
    if blocked := [name for name in ledger.record.blocked_cameras if name in wanted]:
        problem = f"{list_some(blocked)} would start inside or behind geometry"
        if order.job.rig != ledger.rig.settings:
            raise ChargeError(
                f"Cannot render {shot_name}: wherever the rig was tried, {problem}. Run "
                "`charge rig`, adjust the file that it writes, and pass it with --rig."
            )
        notify(f"With this rig, {problem}.")


def _chunks(job: Job, views: list[PendingView]) -> Iterator[list[PendingView]]:
    width, height = job.size
    first = min(max(_FIRST_CHUNK_PIXELS // (width * height), 4), _CHUNK_VIEWS)
    yield views[:first]
    for start in range(first, len(views), _CHUNK_VIEWS):
        yield views[start : start + _CHUNK_VIEWS]
