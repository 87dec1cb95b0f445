"""From result files to the finished site."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from charge.data.results import Hole
from charge.errors import ChargeError
from charge.report.site.budget import FULL, plan_details
from charge.report.site.dataset import SceneFigures, flow_plot, write_scene_figures
from charge.report.site.finding import Found, find_results
from charge.report.site.folder import INDEX_NAME, Folder, report_folder, require_report_folder, slug
from charge.report.site.gallery import Gallery, write_gallery
from charge.report.site.grouping import grouped
from charge.report.site.naming import label_runs
from charge.report.site.pages import Comparison, PageWriter
from charge.report.site.plot_pdf import PdfWriter
from charge.report.site.plots import against_difficulty, against_training_time, over_time
from charge.report.site.privacy import without_folders
from charge.report.site.repeats import without_repeats
from charge.report.site.runs import Run
from charge.report.site.sources import Sources
from charge.report.site.standings import Block, make_blocks, open_holes
from charge.report.site.table_files import table_files
from charge.report.site.tables import make_tables
from charge.runtime.parallel import map_threaded, usable_cores
from charge.runtime.progress import notify, progress
from charge.scoring.protocol import require_choice

PathLike = str | os.PathLike[str]
PICTURE_CHOICES = "auto", "all", "none"


def write_report(
    results: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    holes: Iterable[Hole] = (),
    title: str = "Charge results",
    pictures: str = "auto",
    names: Mapping[str, str] | Mapping[Path, str] | None = None,
) -> Path:
    """Write a static site of result files, or of all those below folders, and return its first page.

    `holes` are jobs that have no result. `names` gives the method's name for the results at or below a path.
    """
    require_choice(pictures, PICTURE_CHOICES, "choice of pictures")
    require_report_folder(Path(out))
    paths = [Path(results)] if isinstance(results, str | os.PathLike) else [Path(path) for path in results]
    found = _gather(paths, list(holes), {Path(path): name for path, name in (names or {}).items()})
    with report_folder(Path(out)) as folder:
        _write_site(folder, found, title, pictures)
    return Path(out) / INDEX_NAME


def _gather(paths: Sequence[Path], holes: list[Hole], names: Mapping[Path, str]) -> Found:
    found = find_results(paths)
    label_runs(found.runs, names)
    runs, repeats = without_repeats(found.runs)
    holes = [replace(it, reason=without_folders(it.reason)) for it in open_holes(found.holes + holes, runs)]
    found = Found(runs, holes, found.left_out + repeats)
    for path, reason in found.left_out:
        notify(f"Left out {path}: {reason}.")
    if not (found.runs or found.holes):
        raise ChargeError(
            f"No result was found in {', '.join(map(str, paths)) or 'an empty list'}. "
            "Name the folders of `charge run`, or the files of `charge score --out`."
        )
    return found


def _write_site(folder: Folder, found: Found, title: str, pictures: str) -> None:
    blocks = make_blocks(found.runs, found.holes)
    styles = {label: place for place, label in enumerate(sorted({run.label for run in found.runs}))}
    sources, pdfs = Sources(), PdfWriter()
    tables = make_tables(blocks)
    for name, text in table_files(tables):
        folder.write(f"tables/{name}", text)

    scenes = [scene for block in blocks for scene in block.by_scene.values() if scene.runs]
    comparisons = []
    with progress("Drawing", len(scenes)) as advance:
        # Matplotlib works on this thread while the others decode.
        for block, gallery in zip(scenes, _write_galleries(folder, sources, scenes, pictures), strict=True):
            if plot := over_time(block, _name(block), styles):
                folder.write(plot.pdf, pdfs.draw(plot))
            comparisons.append(Comparison(f"compare/{_name(block)}.html", block, gallery, plot))
            advance()

    figures = [] if pictures == "none" else _write_data_set(folder, sources, found.runs)
    flow = flow_plot(figures)
    difficulty, training = against_difficulty(blocks, styles), against_training_time(blocks, styles)
    for plot in filter(None, [flow, *difficulty, *training]):
        folder.write(plot.pdf, pdfs.draw(plot))

    pages = PageWriter(folder, title, styles, comparisons)
    pages.write_comparisons()
    pages.write_data_set(figures, flow)
    pages.write_index(found, tables, difficulty, training)


def _name(block: Block) -> str:
    run = block.runs[0]
    return slug(run.scene, block.task, unique=(run.contest, run.result.coverage.complete))


def _write_galleries(
    folder: Folder, sources: Sources, blocks: list[Block], pictures: str
) -> Iterable[Gallery | None]:
    if pictures == "none":
        return [None] * len(blocks)
    lossless = pictures == "all"
    details = dict.fromkeys(blocks, FULL) if lossless else plan_details(blocks)

    def write(block: Block) -> Gallery | None:
        return write_gallery(folder, f"pictures/{_name(block)}", sources, block, details[block], lossless)

    return map_threaded(write, blocks, usable_cores() + 1)


def _write_data_set(folder: Folder, sources: Sources, runs: list[Run]) -> list[SceneFigures]:
    def write(name: str) -> SceneFigures | None:
        task = sources.task_of(sorted(scenes[name], key=lambda run: run.task))
        return write_scene_figures(folder, sources, name, task) if task else None

    scenes = grouped(runs, lambda run: run.scene)
    return list(filter(None, map_threaded(write, sorted(scenes))))
