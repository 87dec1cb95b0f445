"""A scene's folder on disk: what it holds already, and adding the rest."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from charge.convert.download.client import map_calls
from charge.convert.download.plan import ScenePlan
from charge.convert.download.release import HubFile, Release
from charge.convert.download.transfer import BadFile, matches, place
from charge.data.download_record import (
    RECORD_NAME,
    DownloadRecord,
    read_download_record,
    write_download_record,
)
from charge.data.files import locked, require_writable, write_atomically
from charge.data.manifest import MANIFEST_NAME
from charge.errors import ChargeError
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import notify, progress

_STAGING_NAME = ".charge-download"
_MOST_BAD_FILES = 20


@dataclass(frozen=True)
class SceneFolder:
    root: Path
    plan: ScenePlan
    record: DownloadRecord  # as it will be
    missing: dict[str, HubFile]  # or damaged


def inspect_folder(release: Release, plan: ScenePlan, root: Path) -> SceneFolder:
    """Reads, and writes nothing."""
    require_writable(root / RECORD_NAME)
    if (root / MANIFEST_NAME).exists() and MANIFEST_NAME not in plan.documents:
        raise ChargeError(f"{root} is a scene that was rendered or imported. Choose another --out.")
    earlier = read_download_record(root) or DownloadRecord(commits={})
    record = _extended(earlier, release, plan)
    # From the same commits, a file that differs was damaged here, and is replaced. Otherwise it may be the
    # user's own, or the release has changed, and then files outside this selection matter too.
    same_source = earlier.commits == record.commits
    held = {path: file for path, file in plan.files.items() if (root / path).exists()}
    if not same_source:
        held |= _others_held(release, plan, root)
    differing = _differing(root, held) + [
        path for path in _stale_documents(root, plan) if (root / path).exists()
    ]
    if differing and not same_source:
        cause = (
            "the release has changed, or is now taken from other repositories"
            if earlier.commits
            else "it was not fetched here"
        )
        raise ChargeError(
            f"{root / differing[0]} differs from the release's file, and {cause}. "
            f"Files that differ: {len(differing):,}. Move them away, or choose another --out."
        )
    if differing:
        notify(f"Damaged files to fetch again: {len(differing):,}, such as {root / differing[0]}")
    sound = held.keys() - set(differing)
    return SceneFolder(root, plan, record, {path: f for path, f in plan.files.items() if path not in sound})


def fill_folder(folder: SceneFolder, link: bool, threads: int) -> None:
    root, staging = folder.root, folder.root / _STAGING_NAME
    with locked(root):
        if read_download_record(root) != folder.record:
            write_download_record(root, folder.record)
        staging.mkdir(exist_ok=True)
        try:
            _fetch_missing(folder, staging, link, threads)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        # Last, so that a task appears only when its images have.
        for path in _stale_documents(root, folder.plan):
            write_atomically(root / path, folder.plan.documents[path])


def _extended(earlier: DownloadRecord, release: Release, plan: ScenePlan) -> DownloadRecord:
    of_shards = (name for shard in plan.shards for name in shard.licences)
    return DownloadRecord(
        licences=sorted({*earlier.licences, *release.licences, *of_shards}),
        commits=earlier.commits | {shard.repository: shard.commit for shard in sorted(plan.shards)},
        test_cameras=earlier.test_cameras | plan.test_cameras,
    )


def _stale_documents(root: Path, plan: ScenePlan) -> list[str]:
    """Those that are absent, or differ from the release's."""
    return [
        path
        for path, content in plan.documents.items()
        if not (root / path).exists() or (root / path).read_bytes() != content
    ]


def _fetch_missing(folder: SceneFolder, staging: Path, link: bool, threads: int) -> None:
    """One bad file does not hold up the rest of a night's download. Many mean that the fault is general."""
    bad: list[BadFile] = []

    def fetch_one(path: str) -> None:
        try:
            if len(bad) < _MOST_BAD_FILES:
                place(folder.missing[path], folder.root / path, staging, link)
        except BadFile as error:
            bad.append(error)

    with progress(f"Downloading {folder.plan.name}", len(folder.missing)) as advance:
        for _ in map_calls(fetch_one, folder.missing, threads):
            advance()
    if bad:
        raise ChargeError(f"{bad[0]} Files that failed: {len(bad)}." if len(bad) > 1 else str(bad[0]))


def _others_held(release: Release, plan: ScenePlan, root: Path) -> dict[str, HubFile]:
    """The files on disk that the release has too, outside the selection."""
    paths = (path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
    others = (path for path in paths if path not in plan.files and path not in plan.documents)
    return {path: file for path in others if (file := release.file(f"{plan.source}/{path}"))}


def _differing(root: Path, held: dict[str, HubFile]) -> list[str]:
    differing = []
    with progress(f"Verifying {root}", len(held)) as advance:
        for path, same in zip(held, map_threaded(lambda p: matches(root / p, held[p]), held), strict=True):
            if not same:
                differing.append(path)
            advance()
    return differing
