"""The tables as text, cell by cell. The page, LaTeX, Markdown and CSV are four views of these."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from charge.data.layout import IMPORTED_TASK, RELEASE_TASKS
from charge.report.columns import Column, columns
from charge.report.site.facts import Fact, facts_of
from charge.report.site.grouping import grouped
from charge.report.site.paper import SOURCE, quoted
from charge.report.site.standings import Block, Row
from charge.report.site.verdicts import Verdict, verdicts
from charge.report.wording import count, describe_sizes, list_labels, remarks_on

SHORT_MARK = "‡"
LEGEND = (
    "Bold is best among the rows under one heading; other rows are never ranked with them. "
    "± is a 95% interval over scenes, or within one scene over seeds."
)
_TITLES = {
    "table3": "Dense and Mono",
    "table4": "Sparse",
    "table5": "Static: pose, depth and novel views",
    "other": "Other data sets",
}


@dataclass(frozen=True)
class Cell:
    text: str
    value: float
    spread: str = ""
    half_width: float | None = None
    best: bool = False
    short: bool = False  # a mean over only some of its row's runs


@dataclass(frozen=True)
class Line:
    label: str
    cells: dict[str, Cell]
    facts: dict[str, Fact] = field(default_factory=dict)
    row: Row | None = None  # None if quoted


@dataclass(frozen=True)
class Group:
    """Lines that are sorted and ranked among themselves only."""

    kind: str  # "ranked", "apart" (ranked, but not with the task's main group), "incomplete" or "quoted"
    heading: str
    lines: list[Line]
    block: Block | None = None
    verdicts: list[Verdict] = field(default_factory=list)


@dataclass(frozen=True)
class Section:
    static: bool
    task: str
    title: str
    columns: list[Column]
    groups: list[Group]
    by_scene: list[Group]
    notes: list[str]

    @property
    def coverage(self) -> list[str]:
        """Which scenes the means are over: a count alone would pass for a whole data set."""
        blocks = dict.fromkeys(group.block for group in self.groups)
        lists = dict.fromkeys(tuple(block.scenes) for block in blocks if block and len(block.scenes) > 1)
        return [f"The {len(scenes)} scenes are {', '.join(scenes)}." for scenes in lists]


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    sections: list[Section]

    @property
    def number(self) -> str:
        """Its counterpart in the paper, if it has one."""
        return self.name.removeprefix("table") if self.name.startswith("table") else ""

    @property
    def columns(self) -> list[Column]:
        return columns(column.key for section in self.sections for column in section.columns)


def make_tables(blocks: Sequence[Block]) -> list[Table]:
    tables = grouped(blocks, _table_name)
    return [
        Table(name, title, [_section(same) for same in grouped(tables[name], task_title).values()])
        for name, title in _TITLES.items()
        if name in tables
    ]


def task_title(block: Block) -> str:
    if block.task == IMPORTED_TASK:
        return f"Imported: {block.data_set}" if block.data_set else "Imported"
    if block.task not in RELEASE_TASKS:
        return block.task
    setup, _, rest = block.task.partition("-")
    detail = f"{rest} views" if rest.isdigit() else rest.replace("-", " ")
    return f"{setup.title()}, {detail}" if rest else setup.title()


def describe_scenes(block: Block) -> str:
    return block.scenes[0] if len(block.scenes) == 1 else count(len(block.scenes), "scene")


def describe_block(block: Block) -> str:
    scenes = describe_scenes(block)
    if not block.runs:
        return scenes
    sizes = describe_sizes(sorted({size for run in block.runs for size in run.result.protocol.image_sizes}))
    coverages = {run.result.coverage.describe() for run in block.runs}
    coverage = coverages.pop() if len(coverages) == 1 else "partial: only some frames or cameras"
    return " · ".join([scenes, sizes, coverage, block.runs[0].convention.protocol_id])


def groups_of(block: Block, differs: str = "") -> Iterator[Group]:
    """`differs` says why the block stands apart from its task's main one."""
    heading = describe_block(block)
    if block.ranked:
        lines = [_line(block, row) for row in block.ranked]
        title = f"Apart, with {differs}: {heading}" if differs else heading
        yield Group("apart" if differs else "ranked", title, lines, block, verdicts(block))
    if others := [_line(block, row) for row in block.rows if row not in block.ranked]:
        yield Group(
            "incomplete", f"Incomplete and not ranked, with results missing from {heading}", others, block
        )


def notes_of(blocks: Iterable[Block]) -> list[str]:
    """Each remark once, after the rows that it concerns."""
    concerned: dict[str, dict[str, None]] = {}
    for block in blocks:
        for row in block.rows:
            for remark in _remarks(block, row):
                concerned.setdefault(remark, {})[row.label] = None
    return [f"{list_labels(labels)}: {remark}" for remark, labels in concerned.items()]


def _remarks(block: Block, row: Row) -> Iterator[str]:
    failed = {hole.scene for hole in row.holes}
    if lacking := [scene for scene in block.scenes if scene not in row.scenes and scene not in failed]:
        yield f"No comparable result for {', '.join(lacking)}."
    for hole in row.holes:
        yield f"No result for {hole.scene} with seed {hole.seed}: {hole.reason}"
    means = [(column, row.means[column.key]) for column in block.columns if column.key in row.means]
    if short := [f"{c.title} {m.runs}" for c, m in means if m.runs < len(row.runs)]:
        yield f"{SHORT_MARK} Of its {len(row.runs)} results, only some have each score: {', '.join(short)}."
    if len(versions := {run.result.method.code for run in row.runs if run.result.method}) > 1:
        yield f"Its code changed between its runs, which are of {len(versions)} versions."
    for run in row.runs:
        if run.unnamed_settings:
            yield f"It has {', '.join(run.unnamed_settings)}."
        yield from remarks_on(run.result)


def _table_name(block: Block) -> str:
    if block.static:
        return "table5"
    if block.task not in RELEASE_TASKS:
        return "other"
    return "table4" if block.task.startswith("sparse") else "table3"


def _section(blocks: list[Block]) -> Section:
    main = blocks[0]
    groups = [group for block in blocks for group in groups_of(block, _difference(block, main))]
    scenes = [scene for block in blocks for scene in block.by_scene.values()]
    keys = {column.key for block in blocks for column in block.columns}
    if paper := quoted(main.static, main.task):
        lines = [
            Line(method, {key: Cell(text, float(text)) for key, text in figures.items()})
            for method, figures in paper.items()
        ]
        groups.append(Group("quoted", f"Quoted from the paper ({SOURCE}), and not comparable", lines))
        keys |= {key for line in lines for key in line.cells}
    by_scene = [group for scene in scenes for group in groups_of(scene)]
    title = task_title(main)
    return Section(main.static, main.task, title, columns(keys), groups, by_scene, notes_of(blocks))


def _difference(block: Block, main: Block) -> str:
    if block is main:
        return ""
    own, other = block.runs[0], main.runs[0]
    if own.convention.protocol_id != other.convention.protocol_id:
        return "another protocol"
    if own.convention.sizes != other.convention.sizes:
        return "another image size"
    if own.result.coverage.complete != other.result.coverage.complete:
        return "partial coverage"
    return "other views, or another scene of the same name"


def _line(block: Block, row: Row) -> Line:
    cells = {}
    for column in block.columns:
        if mean := row.means.get(column.key):
            width = mean.half_width if column.better else None
            spread = "" if width is None else column.text(width)
            best, short = row in block.best(column), mean.runs < len(row.runs)
            cells[column.key] = Cell(column.text(mean.value), mean.value, spread, width, best, short)
    return Line(row.label, cells, facts_of(block, row), row)
