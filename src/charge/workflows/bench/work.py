"""What each kind of job does, in a process of its own."""

from collections.abc import Iterator
from pathlib import Path

import charge
from charge.data.files import locked
from charge.data.manifest import MANIFEST_NAME
from charge.errors import OtherSettingsError
from charge.render import split
from charge.runtime.progress import notify
from charge.workflows.bench.damage import first_cut, require_uncut, visible_files
from charge.workflows.bench.jobs import DownloadJob, RenderJob, RunJob
from charge.workflows.bench.methods import code_files
from charge.workflows.bench.receipts import begin, is_done, read_receipt, seal
from charge.workflows.bench.stamps import Stamps
from charge.workflows.bench.superseding import set_aside


def open_shot(job: RenderJob) -> None:
    manifest = job.folder / MANIFEST_NAME
    if manifest.exists() and first_cut([manifest]):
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
    sizes = earlier.sizes if earlier else {}
    if damaged := _damaged_work(job, sizes):
        _start_again(job, f"{damaged} is damaged.")
        sizes = {}
    inputs = [*job.inputs(), *code_files(job)]
    receipt = begin(job, inputs, sizes)
    try:
        _run(job)
    except OtherSettingsError as error:
        _start_again(job, _cause(error))
        receipt = begin(job, inputs)
        _run(job)
    model = visible_files(job.folder / "model")
    receipt.sizes = {str(path.relative_to(job.folder)): path.stat().st_size for path in model}
    seal(job, receipt, lambda: require_uncut(_outputs(job.folder)))


def _run(job: RunJob) -> None:
    run = charge.run_static if job.static else charge.run
    run(job.method, job.scene, job.task, job.folder, seed=job.seed, **job.options)


def _damaged_work(job: RunJob, sizes: dict[str, int]) -> Path | None:
    """A file without which the run cannot go on. Any other that is damaged, it makes again by itself."""
    for name, size in sizes.items():
        if (path := job.folder / name).exists() and path.stat().st_size != size:
            return path
    return first_cut([*job.folder.glob("run.json"), *_saved_by_us(job.folder)])


def _outputs(run: Path) -> Iterator[Path]:
    yield from run.glob("*.json")
    yield from visible_files(run / "renders")
    yield from visible_files(run / "predictions")
    yield from _saved_by_us(run)


def _saved_by_us(run: Path) -> list[Path]:
    """A plug-in may save anything under any name, so of what a method saves only our own forms are judged."""
    saved = [*visible_files(run / "model"), *visible_files(run / "checkpoint")]
    return [path for path in saved if path.suffix == ".safetensors" or path.name == "parts.json"]


def _start_again(job: RunJob, why: str) -> None:
    with locked(job.folder):
        set_aside(job, why)


def _cause(error: OtherSettingsError) -> str:
    """Without the remedy, which is for those who chose the folder themselves."""
    return str(error).rpartition(". ")[0] + "."
