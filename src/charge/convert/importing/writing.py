"""Writing a planned import: the manifest first, then the views, and the transforms files last."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from charge.convert.importing.media import is_video, video_frames
from charge.convert.importing.origin import claim
from charge.convert.importing.pixels import converted
from charge.convert.importing.plan import Plan, PlannedView
from charge.data.files import locked, require_writable
from charge.data.layout import IMPORTED_TASK, TASKS
from charge.data.manifest import MANIFEST_NAME, Manifest
from charge.data.modalities import is_whole, modality_path, write_modality
from charge.data.transforms import write_transforms
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import progress


def write_scene(root: Path, plan: Plan, manifest: Manifest) -> None:
    files = TASKS[IMPORTED_TASK]
    folder = root / files.setup
    require_writable(root / MANIFEST_NAME)
    with locked(root):
        claim(root, manifest)
        _write_missing_views(folder, plan)
        # The training file marks the import as finished.
        for name, is_test in ((files.test, True), (files.train, False)):
            cameras = defaultdict(list)
            for view in plan.views:
                if view.source.is_test == is_test:
                    cameras[view.camera_name].append((view.source.frame, view.camera, view.name))
            if cameras:
                write_transforms(folder / name, cameras, plan.times_s)


def _write_missing_views(folder: Path, plan: Plan) -> None:
    def is_written(view: PlannedView) -> bool:
        modalities = "rgb", *view.source.annotations
        return all(is_whole(modality_path(folder / view.name, name)) for name in modalities)

    def write(job: tuple[PlannedView, np.ndarray | None]) -> None:
        view, pixels = job
        for name, array in converted(plan, view, pixels):
            write_modality(folder / view.name, name, array)

    missing = [view for view in plan.views if not is_written(view)]
    with progress("Importing", len(plan.views), len(plan.views) - len(missing)) as advance:
        for _ in map_threaded(write, _with_video_frames(missing)):
            advance()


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
