"""Finding a task's transforms files in the release, and giving them the names that the reader expects."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from charge.convert.download.release import HubFile, Release
from charge.convert.download.transfer import fetch
from charge.data.files import read_json
from charge.data.layout import RELEASE_TASKS
from charge.data.transforms import Transforms, read_transforms
from charge.errors import ChargeError
from charge.runtime.progress import list_some

SIDES = "train", "test"
MOST_NAMES_SHOWN = 40


class TaskNotFound(ChargeError):
    pass


@dataclass(frozen=True)
class CameraFile:
    source: HubFile
    path: str  # in the scene, where the reader looks for it
    content: bytes
    views: Transforms


def find_cameras(release: Release, scene: str, task: str) -> dict[str, CameraFile]:
    """By side. `scene` is the scene's path in the release."""
    layout = RELEASE_TASKS[task]
    paths = {"train": f"{layout.setup}/{layout.train}", "test": f"{layout.setup}/{layout.test}"}
    sources = {side: file for side, path in paths.items() if (file := release.file(f"{scene}/{path}"))}
    if len(sources) < len(SIDES):
        if layout.setup != "Mono":
            absent = next(paths[side] for side in SIDES if side not in sources)
            found = list(_walk(release, scene, task))
            raise TaskNotFound(
                f"The release has no {scene}/{absent}, which {task} needs. "
                f"Found: {list_some(found, MOST_NAMES_SHOWN)}. Choose another task."
            )
        sources = _search_mono(release, scene, task)
    return {side: _read(release, scene, sources[side], paths[side]) for side in SIDES}


def _letters(text: str) -> str:
    return re.sub("[^a-z]", "", text.lower())


def _names_task(path: str, task: str) -> bool:
    return _letters(task.removeprefix("mono")) in _letters(path)


def _walk(release: Release, scene: str, task: str, path: str = "") -> Iterator[str]:
    """The scene's folders, and the JSON files in them. Deeper, it enters only those named after the task."""
    folder = release.folder(f"{scene}/{path}".rstrip("/"))
    yield from (path + name for name in sorted(folder.files) if name.lower().endswith(".json"))
    for name in sorted(folder.folders):
        if not path or _names_task(name, task):
            yield from [*_walk(release, scene, task, f"{path}{name}/")] or [f"{path}{name}/"]


def _search_mono(release: Release, scene: str, task: str) -> dict[str, HubFile]:
    found = list(_walk(release, scene, task))
    named = [path for path in found if _names_task(path, task) and "transforms" in path.lower()]
    train, test = ([path for path in named if side in path.lower()] for side in SIDES)
    if len(named) != 2 or len(train) != 1 or len(test) != 1 or train == test:
        raise TaskNotFound(
            f"{scene}: {task} needs one training and one test transforms file that are named after its "
            f"trajectory, and others are never guessed at. "
            f"Found: {list_some(named or found, MOST_NAMES_SHOWN)}. "
            "Choose another task, or arrange the files yourself, as docs/reference/other-data.md describes."
        )
    return {
        side: file
        for side, (path,) in zip(SIDES, (train, test), strict=True)
        if (file := release.file(f"{scene}/{path}"))
    }


def _read(release: Release, scene: str, source: HubFile, path: str) -> CameraFile:
    cached = fetch(source)
    setup = posixpath.dirname(path)
    folder = posixpath.dirname(source.path.removeprefix(f"{scene}/")) or "."
    views = read_transforms(cached, folder)
    # In the known setups, image paths start at the setup's folder, which is also the file's. Here the two
    # may differ, and the listing tells which is meant.
    top = folder.partition("/")[0]
    if top != folder and not release.file(f"{scene}/{views.image_paths[0]}"):
        folder, views = top, read_transforms(cached, top)
    if folder == setup:
        return CameraFile(source, path, cached.read_bytes(), views)
    cameras = read_json(cached, dict[str, list[dict[str, Any]]])
    for records in cameras.values():
        for record in records:
            in_scene = posixpath.join("/", folder, record["image_path"].replace("\\", "/"))
            record["image_path"] = posixpath.relpath(in_scene, f"/{setup}")
    return CameraFile(source, path, msgspec.json.encode(cameras) + b"\n", views)
