"""Writing a planned import: the manifest first, then the views, and the transforms files last."""

import hashlib
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from charge import __version__
from charge.convert.importing.media import is_video, video_frames
from charge.convert.importing.pixels import converted
from charge.convert.importing.plan import Plan, PlannedView
from charge.data.files import locked
from charge.data.layout import IMPORTED_TASK, TASKS
from charge.data.manifest import CONVENTIONS, Manifest, Origin, read_manifest, write_manifest
from charge.data.modalities import is_whole, modality_path, write_modality
from charge.data.transforms import write_transforms
from charge.errors import ChargeError
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import notify, progress

_FILES = TASKS[IMPORTED_TASK]
_SAMPLE_BYTES = 4096
_CONVENTIONS = {key: CONVENTIONS[key] for key in ("transformation_matrix", "pixel_centre")} | {
    "world": "the data set's own axes and unit",
    "depth": "along the optical axis, in the world's unit; NaN where unknown",
}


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


def write_scene(root: Path, plan: Plan, manifest: Manifest) -> None:
    folder = root / _FILES.setup
    if root.is_file():
        raise ChargeError(f"{root} is a file. Name a new folder with --out.")
    with locked(root):
        _claim(root, manifest)
        missing = [
            view
            for view in plan.views
            if not all(is_whole(modality_path(folder / view.name, name)) for name in _modalities(view))
        ]

        def write(job: tuple[PlannedView, np.ndarray | None]) -> None:
            for name, array in converted(plan, *job):
                write_modality(folder / job[0].name, name, array)

        with progress("Importing", len(plan.views), len(plan.views) - len(missing)) as advance:
            for _ in map_threaded(write, _with_video_frames(missing)):
                advance()
        for file, is_test in ((_FILES.test, True), (_FILES.train, False)):
            cameras = defaultdict(list)
            for view in plan.views:
                if view.source.is_test == is_test:
                    cameras[view.camera_name].append((view.source.frame, view.camera, view.name))
            if cameras:
                write_transforms(folder / file, cameras, plan.times_s)


def _modalities(view: PlannedView) -> list[str]:
    return ["rgb", *view.source.annotations]


def _with_video_frames(views: Sequence[PlannedView]) -> Iterator[tuple[PlannedView, np.ndarray | None]]:
    """A video is decoded in order, on the caller's thread. An image is left to the worker."""
    videos: dict[Path, dict[int, PlannedView]] = defaultdict(dict)
    for view in views:
        if is_video(view.source.image):
            videos[view.source.image][view.source.frame] = view
        else:
            yield view, None
    for path, by_frame in videos.items():
        for frame, pixels in video_frames(path, by_frame):
            yield by_frame[frame], pixels


def _claim(root: Path, wanted: Manifest) -> None:
    """Make sure that whatever `root` already holds came from this same import."""
    found, new = read_manifest(root), wanted.imported
    if found is None and not any(root.glob("[!.]*")):
        return write_manifest(root, wanted)
    if not (found and (old := found.imported) and new):
        raise ChargeError(f"{root} holds other files than an import. Name a new or empty folder with --out.")
    changed = [key for key in old.options | new.options if old.options.get(key) != new.options.get(key)]
    changed += [key for key in ("format", "background") if getattr(old, key) != getattr(new, key)]
    if old.source_digest == new.source_digest and not changed:
        return None
    has_other_views = old.source_digest.partition("-")[0] != new.source_digest.partition("-")[0]
    if changed or has_other_views or (root / _FILES.setup / _FILES.train).exists():
        what = ", ".join(f"--{key.replace('_', '-')}" for key in changed) or "source"
        raise ChargeError(f"{root} was imported with another {what}. Repeat that, or choose another --out.")
    # As when a damaged file stopped the import and has been replaced.
    notify(f"The source has changed since the unfinished import in {root}, which starts again")
    if (root / _FILES.setup).exists():
        shutil.rmtree(root / _FILES.setup)
    return write_manifest(root, wanted)


def _digest(plan: Plan) -> str:
    """Of the views, and of a sample of each file. Dates and locations play no part: a source may move."""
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
