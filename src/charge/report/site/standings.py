"""Sorting runs into blocks that may be compared, and each method's means within one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from charge.data.layout import TASKS
from charge.data.results import Hole
from charge.metrics.confidence import half_width
from charge.report.columns import Column, columns
from charge.report.site.grouping import grouped
from charge.report.site.runs import Run


@dataclass(frozen=True)
class Mean:
    value: float
    half_width: float | None  # over scenes, or within a lone scene over seeds
    seeds: dict[str, list[float]]  # by scene
    weights: dict[str, int]
    runs: int

    @property
    def by_scene(self) -> dict[str, float]:
        return {scene: fmean(values) for scene, values in self.seeds.items()}


@dataclass(eq=False)
class Row:
    label: str
    runs: list[Run]
    holes: list[Hole] = field(default_factory=list)

    @cached_property
    def scenes(self) -> dict[str, list[Run]]:
        return grouped(self.runs, lambda run: run.scene)

    @cached_property
    def means(self) -> dict[str, Mean]:
        keys = {key for run in self.runs for key, value in run.result.summary.items() if value is not None}
        return {key: self._mean(key) for key in keys}

    def _mean(self, key: str) -> Mean:
        """Seeds are averaged first, so that a scene with more of them weighs no more."""
        seeds: dict[str, list[float]] = {}
        weights = {}
        for run in self.runs:
            if (value := run.result.summary.get(key)) is not None:
                seeds.setdefault(run.scene, []).append(value)
                weights[run.scene] = run.weight(key)
        values, counts = [fmean(each) for each in seeds.values()], list(weights.values())
        spread = half_width(values, counts) if len(seeds) > 1 else half_width(*seeds.values())
        return Mean(fmean(values, counts), spread, seeds, weights, sum(map(len, seeds.values())))


@dataclass(eq=False)
class Block:
    """One task under one protocol at one image size, with one set of views for each scene."""

    static: bool
    task: str
    runs: list[Run]
    holes: list[Hole] = field(default_factory=list)

    @property
    def data_set(self) -> str:
        return self.runs[0].result.data_set if self.runs else ""

    @cached_property
    def scenes(self) -> list[str]:
        return sorted({run.scene for run in self.runs} | {hole.scene for hole in self.holes})

    @cached_property
    def columns(self) -> list[Column]:
        return columns(key for run in self.runs for key in run.result.summary)

    @cached_property
    def rows(self) -> list[Row]:
        rows = [Row(label, runs) for label, runs in sorted(grouped(self.runs, lambda r: r.label).items())]
        for name, holes in grouped(self.holes, lambda hole: hole.method).items():
            namesakes = [row for row in rows if any(_is_named(run, name) for run in row.runs)]
            for row in namesakes:
                row.holes += holes
            if not namesakes:
                rows.append(Row(name, [], holes))
        return rows

    @cached_property
    def ranked(self) -> list[Row]:
        return [row for row in self.rows if len(row.scenes) == len(self.scenes) and not row.holes]

    @cached_property
    def by_scene(self) -> dict[str, "Block"]:
        runs = grouped(self.runs, lambda run: run.scene)
        holes = grouped(self.holes, lambda hole: hole.scene)
        return {s: Block(self.static, self.task, runs.get(s, []), holes.get(s, [])) for s in self.scenes}

    def contenders(self, column: Column) -> list[Row]:
        """The ranked rows that have this score in every scene where any of them has it, best first."""
        rows = [row for row in self.ranked if column.key in row.means and column.better]
        scenes = {scene for row in rows for scene in row.means[column.key].seeds}
        whole = [row for row in rows if len(row.means[column.key].seeds) == len(scenes)]
        return sorted(whole, key=lambda row: -column.better * row.means[column.key].value)

    def best(self, column: Column) -> list[Row]:
        """Rows that print alike are marked alike. A row with no rival is not marked."""
        rows = self.contenders(column)
        texts = [column.text(row.means[column.key].value) for row in rows]
        return [row for row, text in zip(rows, texts, strict=True) if text == texts[0] and len(rows) > 1]


def open_holes(holes: Sequence[Hole], runs: Sequence[Run]) -> list[Hole]:
    """Without repeats, and without those that a result has since filled."""
    done = {(run.static, run.task, run.scene, run.method_name or run.label, run.seed) for run in runs}
    jobs = {(hole.static, hole.task, hole.scene, hole.method, hole.seed): hole for hole in holes}
    return [hole for job, hole in jobs.items() if job not in done]


def make_blocks(runs: Sequence[Run], holes: Sequence[Hole]) -> list[Block]:
    """In the paper's order of tasks. A task's first block is its main one: complete, and then the largest."""
    families = grouped(runs, lambda r: (r.static, r.task, r.convention, r.result.coverage.complete))
    blocks = [
        Block(static, task, layer)
        for (static, task, *_), family in families.items()
        for layer in _one_view_set_a_scene(family)
    ]
    blocks.sort(key=lambda block: (not block.runs[0].result.coverage.complete, -len(block.runs)))
    for hole in holes:
        if not (home := _home_of(hole, blocks)):
            home = Block(hole.static, hole.task, [])
            blocks.append(home)
        home.holes.append(hole)
    return sorted(blocks, key=_task_order)


def _home_of(hole: Hole, blocks: Sequence[Block]) -> Block | None:
    """A hole has no protocol or size. It joins its task's first block that has its scene and method."""

    def likeness(block: Block) -> tuple[bool, bool]:
        has_scene = any(run.scene == hole.scene for run in block.runs)
        return has_scene, any(_is_named(run, hole.method) for run in block.runs)

    own = [block for block in blocks if (block.static, block.task) == (hole.static, hole.task)]
    return max(own, key=likeness, default=None)


def _one_view_set_a_scene(runs: list[Run]) -> list[list[Run]]:
    layers: dict[int, list[Run]] = {}
    for scene in grouped(runs, lambda run: run.scene).values():
        view_sets = grouped(scene, lambda run: run.view_set).values()
        commonest_first = sorted(view_sets, key=lambda same: (-len(same), -same[0].result.coverage.views))
        for place, same in enumerate(commonest_first):
            layers.setdefault(place, []).extend(same)
    return list(layers.values())


def _task_order(block: Block) -> tuple[bool, int, str]:
    tasks = sorted(TASKS, key=lambda task: not task.startswith("sparse")) if block.static else list(TASKS)
    return block.static, tasks.index(block.task) if block.task in tasks else len(tasks), block.task


def _is_named(run: Run, name: str) -> bool:
    return name in (run.label, run.method_name)
