"""An import's record of its source and options, and holding a later import into that folder to it."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from charge import __version__
from charge.convert.importing.plan import Plan
from charge.data.files import visible_entries
from charge.data.layout import IMPORTED_TASK, TASKS
from charge.data.manifest import CONVENTIONS, Manifest, Origin, read_manifest, write_manifest
from charge.errors import ChargeError, OtherSettingsError
from charge.runtime.progress import notify

_SAMPLE_BYTES = 4096
_CONVENTIONS = {key: CONVENTIONS[key] for key in ("transformation_matrix", "pixel_centre")} | {
    "world": "the data set's own axes and unit",
    "depth": "along the optical axis, in the world's unit; NaN where unknown",
}


def flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def manifest_of(plan: Plan, format: str, options: dict[str, Any]) -> Manifest:
    up = -sum(view.camera.world_from_camera[:3, 1] for view in plan.views)
    up = np.asarray(up) / np.linalg.norm(up) if np.any(up) else np.eye(3)[2]
    origin = Origin(
        format=format,
        source_digest=_digest(plan),
        options=options,
        background=plan.background,
        up=tuple(up.round(6).tolist()),
        depth_has_holes=plan.depth_has_holes(),
        notes=[*plan.source.notes, *_notes(plan)],
    )
    return Manifest(
        charge_version=__version__,
        fps=plan.fps,
        shot_frames=plan.whole_frames,
        conventions=_CONVENTIONS,
        task_cameras={IMPORTED_TASK: plan.whole_cameras},
        imported=origin,
    )


def claim(root: Path, manifest: Manifest) -> None:
    """Make sure that whatever `root` holds came from this same import."""
    found = read_manifest(root)
    if not visible_entries(root):
        write_manifest(root, manifest)
    elif not (found and found.imported):
        raise OtherSettingsError(
            f"{root} holds other files than an import. Name a new or empty folder with --out."
        )
    elif _must_start_again(root, found.imported, manifest):
        notify(f"The source has changed since the unfinished import in {root}, which starts again")
        if (written := root / TASKS[IMPORTED_TASK].setup).exists():
            shutil.rmtree(written)
        write_manifest(root, manifest)


def _must_start_again(root: Path, old: Origin, manifest: Manifest) -> bool:
    """Only if a file has changed under an unfinished import, as when a damaged one has been replaced."""
    new, files = manifest.imported, TASKS[IMPORTED_TASK]
    assert new
    changed = [key for key in old.options | new.options if old.options.get(key) != new.options.get(key)]
    changed += [key for key in ("format", "background") if getattr(old, key) != getattr(new, key)]
    if old.source_digest == new.source_digest and not changed:
        return False
    has_other_views = old.source_digest.partition("-")[0] != new.source_digest.partition("-")[0]
    if changed or has_other_views or (root / files.setup / files.train).exists():
        what = ", ".join(map(flag, changed)) or "source"
        raise OtherSettingsError(
            f"{root} was imported with another {what}. Repeat that, or choose another --out."
        )
    return True


def _digest(plan: Plan) -> str:
    """`<of the views>-<of a sample of each file>`. Dates and locations play no part: a source may move."""
    digest = hashlib.sha256(repr((plan.fps, plan.times_s, plan.source.depth_unit)).encode())
    paths: dict[Path, None] = {}
    for view in plan.views:
        numbers = np.append(view.camera.K, view.camera.world_from_camera).round(9) + 0.0
        digest.update(repr((view.name, view.source.is_test, view.source.lens)).encode() + numbers.tobytes())
        paths |= dict.fromkeys([view.source.image, *view.source.annotations.values()])
    of_views = digest.hexdigest()[:16]
    for path in paths:
        if not path.is_file():
            raise ChargeError(f"{path} is missing. Restore it, or download the data set again.")
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            for offset in (size // 2, max(size - _SAMPLE_BYTES, 0)):
                file.seek(offset)
                digest.update(size.to_bytes(8) + file.read(_SAMPLE_BYTES))
    return f"{of_views}-{digest.hexdigest()[:16]}"


def _notes(plan: Plan) -> Iterator[str]:
    if any(view.undistortion for view in plan.views):
        yield "Images were undistorted, so scores differ from those on the distorted originals."
    elif any(view.source.lens or view.source.camera.K[0, 1] for view in plan.views):
        yield "Lens distortion was left in the images, and the cameras ignore it."
    if plan.background:
        yield f"Translucent images were put over the colour {','.join(map(str, plan.background))}."
    if not any(view.source.is_test for view in plan.views):
        yield "There are no test views, so nothing can be scored."
