"""The tables as LaTeX, Markdown and CSV."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from charge.report.columns import Column
from charge.report.site.escaping import latex_text, markdown_text, spreadsheet_text
from charge.report.site.facts import FACT_HEADINGS, fact_headings, views_of
from charge.report.site.paper import SOURCE
from charge.report.site.tables import LEGEND, SHORT_MARK, Cell, Group, Line, Section, Table
from charge.report.wording import list_labels

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=12mm]{geometry}
\usepackage{booktabs,graphicx}
\begin{document}"""
_MOST_LATEX_ROWS = 70  # of one float, which cannot break across pages


@dataclass(frozen=True)
class _Markup:
    escape: Callable[[str], str]
    bold: str
    aside: str


_LATEX = _Markup(latex_text, r"\textbf{%s}", r"{\tiny\,%s}")
_MARKDOWN = _Markup(markdown_text, "**%s**", " %s")


def table_files(tables: Sequence[Table]) -> Iterator[tuple[str, str]]:
    """Each file's name and text."""
    document = [_PREAMBLE]
    for table in tables:
        scenes = [replace(section, groups=section.by_scene) for section in table.sections]
        for each in (table, Table(f"{table.name}-by-scene", f"{table.title}, by scene", scenes)):
            latex = _latex(each)
            document += [latex, r"\clearpage"]
            yield f"{each.name}.tex", latex
            yield f"{each.name}.md", _markdown(each)
            yield f"{each.name}.csv", _csv(each)
    yield "all.tex", "\n".join([*document, r"\end{document}", ""])


def _headings(columns: Sequence[Column], static: bool) -> list[str]:
    return ["Method", *(f"{c.title} {c.arrow}".strip() for c in columns), *fact_headings(static).values()]


def _cells(line: Line, columns: Sequence[Column], markup: _Markup) -> list[str]:
    def text(main: str, aside: str = "", bold: bool = False) -> str:
        main = markup.bold % markup.escape(main) if bold else markup.escape(main)
        return main + markup.aside % markup.escape(aside) if aside else main

    cells = [text(line.label, "" if line.row else "(quoted)")]
    for cell in (line.cells.get(column.key) for column in columns):
        cells.append(text(cell.text, _aside(cell), cell.best) if cell else text("–"))
    for fact in map(line.facts.get, FACT_HEADINGS):
        cells.append(text(fact.text, fact.detail and f"({fact.detail})") if fact else text("–"))
    return cells


def _aside(cell: Cell) -> str:
    spread = f"±{cell.spread}" if cell.spread else ""
    return spread + SHORT_MARK if cell.short else spread


def _remarks(section: Section) -> list[str]:
    """The verdict on each group's first score, and the notes."""
    return [group.verdicts[0].text for group in section.groups if group.verdicts] + section.notes


def _latex(table: Table) -> str:
    floats: list[list[tuple[Section, Group]]] = [[]]
    for section in table.sections:
        for group in section.groups:
            rows = sum(len(each.lines) + 1 for _, each in floats[-1])
            if rows and rows + len(group.lines) > _MOST_LATEX_ROWS:
                floats.append([])
            floats[-1].append((section, group))
    notes = [f"% {latex_text(f'{s.title}: {remark}')}" for s in table.sections for remark in _remarks(s)]
    parts = [line for groups in floats for line in _latex_float(table, groups)]
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx}.", *parts, *notes, ""])


def _latex_float(table: Table, groups: list[tuple[Section, Group]]) -> Iterator[str]:
    headings = _headings(table.columns, table.sections[0].static)
    caption = " ".join(_caption(table, groups))
    yield from (r"\begin{table*}[tp]", r"\centering", rf"\caption{{{latex_text(caption)}}}")
    yield r"\setlength{\tabcolsep}{4pt}\resizebox{\linewidth}{!}{%"
    yield rf"\begin{{tabular}}{{l{'r' * len(table.columns)}lllrrr}}"
    yield from (r"\toprule", " & ".join(map(latex_text, headings)) + r" \\")
    for section, group in groups:
        title = rf"\textbf{{{latex_text(section.title)}}} \quad \emph{{{latex_text(group.heading)}}}"
        yield from (r"\midrule", rf"\multicolumn{{{len(headings)}}}{{l}}{{{title}}} \\")
        for line in group.lines:
            # The empty group keeps a leading bracket or parenthesis from the rule or break before it.
            yield "{}" + " & ".join(_cells(line, table.columns, _LATEX)) + r" \\"
    yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table*}")


def _caption(table: Table, groups: list[tuple[Section, Group]]) -> Iterator[str]:
    yield from (f"{table.title}.", LEGEND)
    yield from dict.fromkeys(sentence for section, _ in groups for sentence in section.coverage)
    lines = [line for _, group in groups for line in group.lines]
    if any(cell.short for line in lines for cell in line.cells.values()):
        yield f"{SHORT_MARK} marks a mean over only some of the row's results."
    methods = {line.label: line.row.runs[0].result.method for line in lines if line.row and line.row.runs}
    if ours := [label for label, method in methods.items() if method and method.reimplementation]:
        yield f"Re-implementations, not their authors' code: {list_labels(ours)}."


def _markdown(table: Table) -> str:
    text = [f"# {table.title}", "", markdown_text(LEGEND), ""]
    for section in table.sections:
        text += [f"## {markdown_text(section.title)}", ""]
        text += [f"{markdown_text(sentence)}\n" for sentence in section.coverage]
        for group in section.groups:
            rows = [
                [markdown_text(heading) for heading in _headings(section.columns, section.static)],
                ["---", *["---:"] * len(section.columns), *["---"] * 3, *["---:"] * 3],
                *(_cells(line, section.columns, _MARKDOWN) for line in group.lines),
            ]
            text += [f"### {markdown_text(group.heading)}", ""]
            text += [*(f"| {' | '.join(row)} |" for row in rows), ""]
            if group.verdicts:
                text += [f"Margin: {markdown_text(group.verdicts[0].text)}", ""]
        text += [f"Note on {markdown_text(note)}\n" for note in section.notes]
    return "\n".join(text)


def _csv(table: Table) -> str:
    scores = [name for column in table.columns for name in (column.key, f"{column.key}_ci95")]
    coverage = ["best_in", "short_in", "scenes", "scenes_in_group", "views", "runs", "holes", "complete"]
    fields = ["task", "data_set", "scene", "method", "status", "group", *scores, *coverage]
    fields += ["scene_names", "protocol", *list(FACT_HEADINGS)[1:], "device"]
    file = io.StringIO()
    writer = csv.DictWriter(file, fields, lineterminator="\n")
    writer.writerow({name: spreadsheet_text(name) for name in writer.fieldnames})
    for section in table.sections:
        for group in section.groups:
            for line in group.lines:
                record = {"task": section.task, **_record(group, line)}
                writer.writerow(
                    {k: spreadsheet_text(v) if isinstance(v, str) else v for k, v in record.items()}
                )
    return file.getvalue()


def _record(group: Group, line: Line) -> dict[str, object]:
    """Numbers keep all their digits."""
    record: dict[str, object] = {"method": line.label, "status": group.kind, "group": group.heading}
    for key, cell in line.cells.items():
        record |= {key: cell.value, f"{key}_ci95": cell.half_width}
    if not (line.row and group.block):
        return record | {"protocol": SOURCE}
    row, scenes = line.row, group.block.scenes
    facts = {key: fact.text if fact.value is None else fact.value for key, fact in line.facts.items()}
    return record | {
        "data_set": group.block.data_set,
        "scene": scenes[0] if len(scenes) == 1 else "",
        "best_in": " ".join(key for key, cell in line.cells.items() if cell.best),
        "short_in": " ".join(key for key, cell in line.cells.items() if cell.short),
        "scenes": facts.pop("coverage"),
        "scenes_in_group": len(scenes),
        "scene_names": "; ".join(sorted(row.scenes)),
        "views": views_of(row),
        "runs": len(row.runs),
        "holes": len(row.holes),
        "complete": row in group.block.ranked and all(run.result.coverage.complete for run in row.runs),
        "protocol": row.runs[0].result.protocol.id if row.runs else "",
        "device": line.facts["training_s"].detail if "training_s" in line.facts else "",
        **facts,
    }
