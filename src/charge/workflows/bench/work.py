"""What each kind of job does, in a process of its own."""

from collections.abc import Iterator
from pathlib import Path

import charge
from charge.data.files import locked
from charge.data.manifest import MANIFEST_NAME
from charge.errors import OtherSettingsError
from charge.render import split
from charge.runtime.progress import notify
from charge.workflows.bench.damage import is_cut, require_uncut, set_aside, visible_files
from charge.workflows.bench.jobs import DownloadJob, RenderJob, RunJob
from charge.workflows.bench.receipts import Receipt, Stamps, begin, is_done, read_receipt, seal

_SAVED = "model", "checkpoint"  # by the method


def open_shot(job: RenderJob) -> None:
    manifest = job.folder / MANIFEST_NAME
    if manifest.exists() and is_cut(manifest):
        set_aside(job, f"{manifest} is damaged.")
    try:
        inputs = split.prepare(job.order, job.folder)
    except OtherSettingsError as error:
        set_aside(job, _cause(error))
        inputs = split.prepare(job.order, job.folder)
    begin(job, inputs)


def publish_scene(job: RenderJob) -> None:
    def verify() -> None:
        split.require_rendered(job.order, job.folder)
        require_uncut(job.folder.glob("*/transforms_*.json"))

    split.finish(job.order, job.folder, only_these=True)
    if receipt := read_receipt(job):
        seal(job, receipt, verify)


def download_scene(job: DownloadJob) -> None:
    receipt = begin(job, [])
    for side, modalities in job.modalities.items():
        charge.download(
            job.folder.name,
            job.folder.parent,
            tasks=job.tasks,
            modalities=modalities,
            frames=job.frames,
            views=side,
        )
    seal(job, receipt, lambda: require_uncut(visible_files(job.folder)))


def do_run(job: RunJob) -> None:
    if is_done(job, Stamps()):  # Its scene had work to do, which turned out not to touch this task.
        notify("Nothing that it reads has changed.")
        return
    earlier = read_receipt(job)
    if why := _spoilt(job, earlier):
        _start_again(job, why)
    receipt = begin(job, job.inputs(), job.code, earlier.sizes if earlier and not why else {})
    try:
        _run(job)
    except OtherSettingsError as error:
        _start_again(job, _cause(error))
        receipt = begin(job, job.inputs(), job.code)
        _run(job)
    kept = visible_files(job.folder / "model")
    receipt.sizes = {str(path.relative_to(job.folder)): path.stat().st_size for path in kept}
    seal(job, receipt, lambda: require_uncut(_checkable(job, "*.json", "renders", "predictions", "model")))


def _run(job: RunJob) -> None:
    run = charge.run_static if job.static else charge.run
    run(job.method, job.scene, job.task, job.folder, seed=job.seed, **job.options)


def _spoilt(job: RunJob, earlier: Receipt | None) -> str | None:
    """Why the folder's work cannot be gone on with, in the ways that a run does not see for itself."""
    if not any(job.folder.glob("[!.]*")):
        return None
    if job.code != (earlier.code if earlier else ""):
        return f"The code of {job.method} has changed."
    for name, size in earlier.sizes.items() if earlier else ():
        if (path := job.folder / name).exists() and path.stat().st_size != size:
            return f"{path} is damaged."
    for path in filter(is_cut, _checkable(job, "run.json", *_SAVED)):
        return f"{path} is damaged."
    return None


def _checkable(job: RunJob, *names: str) -> Iterator[Path]:
    """A plug-in may save anything under any name, so of what a method saves only our own forms are judged."""
    for name in names:
        for path in visible_files(job.folder / name) if "." not in name else job.folder.glob(name):
            if name not in _SAVED or path.suffix == ".safetensors" or path.name == "parts.json":
                yield path


def _start_again(job: RunJob, why: str) -> None:
    with locked(job.folder):
        set_aside(job, why)


def _cause(error: OtherSettingsError) -> str:
    """Without the remedy, which is for those who chose the folder themselves."""
    return str(error).rpartition(". ")[0] + "."
