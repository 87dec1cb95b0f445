"""The HTML pages. They load only files of the site, by relative paths, and fetch nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from charge import __version__
from charge.report.pictures import TEST_COLOUR, TRAIN_COLOUR
from charge.report.site.dataset import SceneFigures
from charge.report.site.facts import fact_headings
from charge.report.site.finding import Found
from charge.report.site.folder import INDEX_NAME, Folder
from charge.report.site.gallery import Gallery, ShownView, write_preview
from charge.report.site.grouping import grouped
from charge.report.site.images import ERROR_COLOURS, FULL_SCALE_LEVELS
from charge.report.site.paper import SOURCE
from charge.report.site.plots import PALETTE, Plot, Styles
from charge.report.site.privacy import path_ending
from charge.report.site.selection import judged_by, shown_runs, worst_rows
from charge.report.site.standings import Block
from charge.report.site.tables import SHORT_MARK, Table, describe_block, groups_of, notes_of, task_title
from charge.report.wording import count

_STRIP_VIEWS = 5


@dataclass(frozen=True)
class Comparison:
    """The page of one scene and task."""

    page: str
    block: Block
    gallery: Gallery | None
    plot: Plot | None

    @property
    def task(self) -> str:
        return f"Static: {task_title(self.block)}" if self.block.static else task_title(self.block)

    @cached_property
    def description(self) -> str:
        return describe_block(self.block)

    def is_neighbour(self, other: "Comparison") -> bool:
        """Were every page to list every other, the site would grow as their square."""
        return self.block.scenes == other.block.scenes or self.block.task == other.block.task


class PageWriter:
    def __init__(self, folder: Folder, title: str, styles: Styles, comparisons: Sequence[Comparison]) -> None:
        self._folder, self._comparisons = folder, comparisons
        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.policies["json.dumps_function"] = lambda obj, **_: msgspec.json.encode(obj).decode()
        self._templates.globals.update(
            title=title,
            version=__version__,
            source=SOURCE,
            palette=PALETTE,
            colours={label: PALETTE[style % len(PALETTE)] for label, style in styles.items()},
            links={comparison.block: comparison.page for comparison in comparisons},
            headings_of_facts=fact_headings,
            short_mark=SHORT_MARK,
            error_colours=[_css(colour) for colour in ERROR_COLOURS[::17]],
            full_scale=FULL_SCALE_LEVELS,
            count=count,
        )
        for asset in sorted(Path(__file__).with_name("assets").iterdir()):
            folder.write(f"assets/{asset.name}", asset.read_bytes())

    def write_index(
        self, found: Found, tables: list[Table], difficulty: list[Plot], training: list[Plot]
    ) -> None:
        results = [run.result for run in found.runs]
        totals = [
            count(len({run.label for run in found.runs}), "method"),
            count(len({result.scene for result in results}), "scene"),
            count(len({result.task for result in results}), "task"),
            count(len(results), "result"),
        ]
        with_pictures = [comparison for comparison in self._comparisons if comparison.gallery]
        featured = max(with_pictures, key=_interest, default=None)
        self._write(
            INDEX_NAME,
            "index.html",
            totals=totals,
            tables=tables,
            featured=featured,
            preview=write_preview(self._folder, featured.gallery) if featured and featured.gallery else None,
            strip=_strip(with_pictures),
            scenes=dict(sorted(grouped(self._comparisons, lambda each: each.block.scenes[0]).items())),
            difficulty=difficulty,
            training=training,
            holes=found.holes,
            left_out=[(path_ending(path), why) for path, why in found.left_out],
        )

    def write_comparisons(self) -> None:
        for comparison in self._comparisons:
            block, column = comparison.block, judged_by(comparison.block)
            runs = shown_runs(block)
            self._write(
                comparison.page,
                "compare.html",
                comparison=comparison,
                others=list(filter(comparison.is_neighbour, self._comparisons)),
                groups=list(groups_of(block)),
                notes=notes_of([block]),
                column=column,
                worst=[(run, worst_rows(run, column)) for run in runs] if column else [],
            )

    def write_data_set(self, scenes: list[SceneFigures], flow: Plot | None) -> None:
        colours = {"Training": _css(TRAIN_COLOUR), "Test": _css(TEST_COLOUR)}
        self._write("dataset.html", "dataset.html", scenes=scenes, flow=flow, camera_colours=colours)

    def _write(self, name: str, template: str, **context: Any) -> None:
        root = "../" * name.count("/")
        self._folder.write(name, self._templates.get_template(template).render(root=root, **context))


def _interest(comparison: Comparison) -> tuple[bool, int, int]:
    """Several methods, large pictures, and then many methods."""
    sizes, methods = comparison.block.runs[0].result.protocol.image_sizes, len(comparison.block.rows)
    return methods > 1, max(map(math.prod, sizes)), methods


def _strip(comparisons: Sequence[Comparison]) -> list[tuple[str, ShownView]]:
    """A few views and their pages, from as many scenes as there are."""
    scenes = [
        [(each.page, view) for each in own if each.gallery for view in each.gallery.views]
        for own in grouped(comparisons, lambda each: each.block.scenes[0]).values()
    ]
    return list(filter(None, chain.from_iterable(zip_longest(*scenes))))[:_STRIP_VIEWS]


def _css(rgb: Sequence[int]) -> str:
    return f"#{bytes(map(int, rgb)).hex()}"
