"""Means over views, what they cover, and the record of what computed them."""

import hashlib
import json
import math
import platform
import sys
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from charge import __version__
from charge.data.download_record import whole_test_cameras
from charge.data.layout import camera_kind
from charge.data.results import Coverage, Provenance
from charge.data.scene import Scene, Task
from charge.runtime.memory import peak_memory_mb
from charge.runtime.parallel import usable_cores

_LIBRARIES = "numpy", "numba", "imagecodecs", "torch"


def means(rows: Sequence[dict[str, Any]], keys: Sequence[str]) -> dict[str, float | None]:
    """Each key's mean over the views where it is not null."""
    columns = {key: [row[key] for row in rows if row[key] is not None] for key in keys}
    return {key: math.fsum(values) / len(values) if values else None for key, values in columns.items()}


def means_by_camera_kind(
    rows: Sequence[dict[str, Any]], keys: Sequence[str], task: str
) -> dict[str, dict[str, float | None]]:
    kinds = defaultdict(list)
    for row in rows:
        kinds[camera_kind(row["camera"], task)].append(row)
    return {kind: {"views": len(members), **means(members, keys)} for kind, members in kinds.items()}


def coverage_of(task: Task) -> Coverage:
    """How much of the whole task the views are. Without a manifest, the whole is what the files list."""
    manifest = task.scene.manifest
    cameras = len(task.train.camera_names), len(task.test.camera_names)
    whole_cameras = manifest.task_cameras.get(task.name, cameras) if manifest else cameras
    whole_frames = max(manifest.shot_frames if manifest else 0, task.stored_frames)
    frames = task.test.frames
    if manifest and not manifest.imported:
        # Extending a render can leave some cameras with fewer frames than others.
        complete = (len(task.train), len(task.test)) == tuple(n * whole_frames for n in whole_cameras)
    else:
        # An imported task need not be cameras times frames, and is whole if the import was.
        all_frames = len(task.frames) == whole_frames
        whole_frames = len(frames) if all_frames else whole_frames
        whole_cameras = whole_cameras if manifest else (cameras[0], whole_test_cameras(task))
        complete = all_frames and whole_cameras == cameras
    return Coverage(
        complete=complete,
        views=len(task.test),
        frames=(len(frames), whole_frames),
        train_cameras=(cameras[0], whole_cameras[0]),
        test_cameras=(cameras[1], whole_cameras[1]),
        first_frame=frames[0],
        last_frame=frames[-1],
    )


def view_set(scene: Scene, cameras_digest: str) -> str:
    """The same cameras show another truth once the shot, its samples or its sky have changed."""
    if not (settings := scene.manifest and scene.manifest.render.get("settings")):
        return cameras_digest
    return hashlib.sha256(json.dumps([cameras_digest, settings], sort_keys=True).encode()).hexdigest()[:16]


def versions() -> dict[str, str]:
    loaded = {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
    return {"charge": __version__, "python": platform.python_version(), **loaded}


def provenance(task: Task, renders: Path | None, device: str, seconds: float, **known: Any) -> Provenance:
    """`known` replaces what this process would say of itself."""
    here: dict[str, Any] = {"versions": versions(), "peak_memory_mb": peak_memory_mb()}
    return Provenance(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        scene_path=str(task.scene.root.absolute()),
        renders_path=str(renders.absolute()) if renders else None,
        device=device,
        threads=usable_cores(),
        score_s=round(seconds, 3),
        **here | known,
    )
