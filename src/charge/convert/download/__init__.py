"""Fetching the part of the official release that a task needs."""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
from huggingface_hub import constants
from huggingface_hub.utils import disable_progress_bars
from rich.filesize import decimal

from charge.convert.download.folder import SceneFolder, fill_folder, inspect_folder
from charge.convert.download.plan import plan_scene
from charge.convert.download.release import INDEX, Release
from charge.convert.download.selection import ALL, Selection, split_names
from charge.convert.download.transfer import is_cached
from charge.data.download_record import RECORD_NAME
from charge.errors import ChargeError
from charge.runtime.progress import notify

MAX_THREADS = 64
_BLOCK_BYTES = 4096  # about what a file system adds to each file


class Download(msgspec.Struct, kw_only=True):
    scenes: dict[str, Path]  # each is a folder for `open_scene`
    tasks: dict[str, list[str]]  # by scene
    licences: list[str]
    files: int  # in the selection, without the transforms files
    size_bytes: int
    bytes_by_modality: dict[str, int]
    fetched_files: int  # those not in place before; in a dry run, those that would be fetched
    fetched_bytes: int
    dry_run: bool


def download(
    scenes: str | Iterable[str],
    out: str | os.PathLike[str],
    *,
    tasks: str | Iterable[str],
    modalities: str | Iterable[str] = ("rgb", "dynamic_mask"),
    frames: slice | None = None,
    views: str = ALL,
    static: bool = False,
    link: bool = False,
    without: str | Iterable[str] = (),
    threads: int = 4,
    dry_run: bool = False,
    confirm: Callable[[], object] | None = None,
) -> Download:
    """Fetch each scene to `out/<scene>`, which another call resumes or extends.

    `frames` slices positions, as in `Scene.task`. `static` keeps the static benchmark's instants, and adds
    their training views' depth. `confirm` is called once the size is shown, and may raise.
    """
    selection = Selection.checked(tasks, modalities, frames, views, static)
    if not 1 <= threads <= MAX_THREADS:
        raise ChargeError(f"--threads is {threads}. Choose 1 to {MAX_THREADS}.")
    if (Path(out) / RECORD_NAME).exists():
        raise ChargeError(f"{out} is a downloaded scene. To extend it, give --out the folder above it.")
    with disable_progress_bars():
        release = Release(split_names(without), threads)
        folders = []
        for name in _scene_names(release, split_names(scenes)):
            notify(f"Listing {name}")
            plan = plan_scene(release, name, selection)
            folders.append(inspect_folder(release, plan, Path(out) / name))
            release.forget(plan.source)
        summary = _summarise(folders, dry_run)
        _show(summary)
        _check_space(folders, Path(out), link, dry_run)
        if not dry_run:
            if confirm and summary.fetched_files:
                confirm()
            for folder in folders:
                fill_folder(folder, link, threads)
    return summary


def _scene_names(release: Release, names: list[str]) -> list[str]:
    held = release.scenes()
    unknown = [name for name in names if name not in (*held, ALL)]
    if unknown or not names:
        fault = f"The release has no scene {unknown[0]!r}" if unknown else "No scene is named"
        raise ChargeError(f"{fault}. Choose from: {', '.join(held)}, {ALL}.")
    return held if ALL in names else names


def _summarise(folders: list[SceneFolder], dry_run: bool) -> Download:
    sizes: Counter[str] = Counter()
    for folder in folders:
        for path, file in folder.plan.files.items():
            sizes[folder.plan.modality_of[path]] += file.size
    return Download(
        scenes={folder.plan.name: folder.root for folder in folders},
        tasks={folder.plan.name: folder.plan.tasks for folder in folders},
        licences=sorted({name for folder in folders for name in folder.record.licences}),
        files=sum(len(folder.plan.files) for folder in folders),
        size_bytes=sizes.total(),
        bytes_by_modality=dict(sizes),
        fetched_files=sum(len(folder.missing) for folder in folders),
        fetched_bytes=sum(file.size for folder in folders for file in folder.missing.values()),
        dry_run=dry_run,
    )


def _show(summary: Download) -> None:
    parts = ", ".join(f"{name} {decimal(size)}" for name, size in summary.bytes_by_modality.items())
    notify(f"Licence: {', '.join(summary.licences) or 'none is declared'}. See {constants.ENDPOINT}/{INDEX}")
    notify(f"Selected: {summary.files:,} files, {decimal(summary.size_bytes)} ({parts})")
    notify(f"To fetch: {summary.fetched_files:,} files, {decimal(summary.fetched_bytes)}")


def _check_space(folders: list[SceneFolder], out: Path, link: bool, dry_run: bool) -> None:
    new = [file for folder in folders for file in folder.missing.values() if not (link and is_cached(file))]
    needed = sum(file.size + _BLOCK_BYTES for file in new)
    target = Path(constants.HF_HUB_CACHE) if link else out
    existing = next(path for path in (target.absolute(), *target.absolute().parents) if path.exists())
    free = shutil.disk_usage(existing).free
    fact = f"{target} has {decimal(free)} free, and the download needs {decimal(needed)}."
    if needed > free and not dry_run:
        place = "HF_HUB_CACHE" if link else "--out"
        raise ChargeError(f"{fact} Free some space, select less, or choose another {place}.")
    notify(fact)
