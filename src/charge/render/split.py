"""One render as parts that run side by side: `prepare`, then each `render_part`, and last `finish`.

The caller holds the scene's lock throughout. Parts write only their own views, and never the manifest.
"""

import shutil
from pathlib import Path

import msgspec
import numpy as np

from charge.data.files import read_json, remove_partial_files, write_json
from charge.errors import ChargeError
from charge.render import plan
from charge.render.labels import Labels
from charge.render.ledger import Ledger
from charge.render.order import Order
from charge.render.pipeline import open_order, shoot

_FOLDER, _WORK = ".charge-parts", "work.json"


class _Work(msgspec.Struct):
    views: list[tuple[int, str]]
    surveyed: tuple[list[list[int]], list[str], list[bool]] | None  # so that no part plays the shot again

    def labels(self) -> Labels | None:
        if self.surveyed is None:
            return None
        keys, names, dynamic = self.surveyed
        return Labels(np.array(keys, np.int64).reshape(-1, 2), names, np.array(dynamic, bool))


class _PartRecord(msgspec.Struct):
    blender_version: str
    device: str
    seconds_per_view: float


def prepare(order: Order, root: Path) -> list[Path]:
    """Place the rig and list the missing views. Returns the files that the shot is read from."""
    with order.job.open_for_truth() as studio:
        _, labels, pending = open_order(order, root, studio)
    surveyed = None
    if labels:
        keys, names, dynamic = labels.surveyed
        surveyed = keys.tolist(), list(names), dynamic.tolist()
    write_json(root / _FOLDER / _WORK, _Work([(view.frame, view.camera.name) for view in pending], surveyed))
    return order.job.shot.files(studio.facts.files)


def pending_count(root: Path) -> int:
    return len(read_json(root / _FOLDER / _WORK, _Work).views)


def render_part(order: Order, root: Path, index: int, count: int) -> None:
    work, ledger = read_json(root / _FOLDER / _WORK, _Work), _ledger(order, root)
    share = work.views[len(work.views) * index // count : len(work.views) * (index + 1) // count]
    if not (pending := list(plan.pending_views(root, ledger.rig, share))):
        return
    with order.job.open_for_truth() as studio:
        ledger.refuse_another_shot(order.job, studio)  # This machine may have another Blender.
        labels = work.labels() or ledger.labels_for(pending, studio)
        seconds_per_view = shoot(order.job, studio, ledger, labels, pending)
    record = _PartRecord(studio.facts.blender_version, studio.facts.device, seconds_per_view)
    write_json(root / _FOLDER / f"part-{index}.json", record)


def finish(order: Order, root: Path, only_these: bool = False) -> None:
    """Make the views part of their tasks. `only_these` drops any others of the same setups from the tasks."""
    ledger = require_rendered(order, root)
    record = ledger.record
    for path in sorted((root / _FOLDER).glob("part-*.json")):
        part = read_json(path, _PartRecord)
        record.credit(part.blender_version, part.device)
        record.seconds_per_view = record.seconds_per_view or part.seconds_per_view
    if only_these:
        record.coverage = {
            setup: runs for setup, runs in record.coverage.items() if setup not in order.setups
        }
    ledger.publish(order)
    shutil.rmtree(root / _FOLDER, ignore_errors=True)
    remove_partial_files(root)  # of parts that were killed


def require_rendered(order: Order, root: Path) -> Ledger:
    ledger = _ledger(order, root)
    if pending := ledger.pending(order):
        raise ChargeError(
            f"{pending[0].rgb_path} has a missing or cut file. Run the same command again to make it."
        )
    return ledger


def _ledger(order: Order, root: Path) -> Ledger:
    if not (ledger := Ledger.read(root, order.job)):
        raise ChargeError(f"{root} has lost its manifest, or this worker cannot see it. Check the folder.")
    return ledger
