"""What `charge download` leaves in a scene, and what scoring must know of it."""

from pathlib import Path

import msgspec

from charge.data.files import read_versioned_json, write_json
from charge.data.scene import Task
from charge.errors import ChargeError

RECORD_NAME = "download.json"
RECORD_FORMAT_VERSION = 1


class DownloadRecord(msgspec.Struct, kw_only=True):
    format_version: int = RECORD_FORMAT_VERSION
    licences: list[str] = []
    commits: dict[str, str]  # by repository
    # By task, the number of test cameras in the paper, where the release's test file lists only a part.
    test_cameras: dict[str, int] = {}


def read_download_record(scene_root: Path) -> DownloadRecord | None:
    path = scene_root / RECORD_NAME
    return read_versioned_json(path, DownloadRecord, RECORD_FORMAT_VERSION) if path.exists() else None


def write_download_record(scene_root: Path, record: DownloadRecord) -> None:
    write_json(scene_root / RECORD_NAME, record)


def whole_test_cameras(task: Task) -> int:
    """How many test cameras the whole of a task of the release has."""
    record = read_download_record(task.scene.root)
    return max(len(task.test.camera_names), record.test_cameras.get(task.name, 0) if record else 0)


def require_downloaded(task: Task) -> None:
    """A downloaded scene lists every frame, even if only some were fetched. Say which can be scored."""
    if not (task.scene.root / RECORD_NAME).exists():
        return
    absent = next((view for view in task.test if not view.path().exists()), None)
    if absent is None:
        return
    whole = task.scene.task(task.name)
    lacking = {view.frame for view in whole.test if not view.path().exists()}
    held = "".join("-" if frame in lacking else "x" for frame in whole.frames)
    longest = max(held.split("-"), key=len)
    start = held.index(longest)
    raise ChargeError(
        f"{absent.path()} is missing: {held.count('x')} of the {len(held)} frames of {task.name} are here. "
        "Fetch the rest with charge download"
        + (f", or use a part with --frames {start}:{start + len(longest)}." if longest else ".")
    )
