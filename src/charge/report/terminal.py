"""Results as a table on the terminal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from charge.data.results import Result
from charge.report.columns import column, columns
from charge.report.table import format_table


def print_results(*results: Result) -> None:
    print(format_results(*results))


def format_results(*results: Result) -> str:
    """One row a result, and for a lone result one more for each kind of camera. Nothing is ranked."""
    shown = columns(key for result in results for key in result.summary)

    def row(first: str, second: str, views: float | None, scores: Mapping[str, float | None]) -> list[str]:
        cells = ["-" if (value := scores.get(each.key)) is None else each.text(value) for each in shown]
        return [first, second, f"{views:.0f}", *cells]

    rows = [["Method", "Task", "Views", *(each.heading for each in shown)]]
    rows += [row(_label(result), result.task, result.coverage.views, result.summary) for result in results]
    if len(results) == 1 and len(kinds := results[0].by_camera_kind) > 1:
        rows += [row("", f"  {kind}", scores["views"], scores) for kind, scores in kinds.items()]
    return "\n".join([format_table(rows), "", *_footnotes(results)])


def _label(result: Result) -> str:
    if result.method is None:
        return Path(result.provenance.renders_path or "function").name + "*" * bool(result.side_inputs)
    return result.method.name + "*" * bool(result.method.side_inputs)


def _footnotes(results: tuple[Result, ...]) -> Iterator[str]:
    """Each remark once, with the rows that it concerns unless that is all of them."""
    concerned = defaultdict(list)
    for result in results:
        for remark in _remarks(result):
            concerned[remark].append(f"{_label(result)} on {result.task}")
    for remark, names in concerned.items():
        yield remark if len(names) == len(results) else f"{', '.join(names)}: {remark}"


def _remarks(result: Result) -> Iterator[str]:
    protocol = result.protocol
    sizes = ", ".join(f"{width}x{height}" for width, height in protocol.image_sizes)
    scale = f" (downscaled by {protocol.downscale})" if protocol.downscale > 1 else ""
    yield (
        f"Scene {result.scene!r} at {sizes}{scale}; protocol {protocol.id} "
        f"(SSIM {protocol.ssim}, LPIPS {protocol.lpips})."
    )
    if not result.coverage.complete:
        yield f"Coverage is {result.coverage.describe()}."
    if result.method and result.method.reimplementation:
        yield f"A re-implementation, not its authors' code, with the preset {result.method.preset}."
    if result.method and (priors := result.method.settings.get("priors")):
        yield f"Its priors were {priors}."
    if side_inputs := result.method.side_inputs if result.method else result.side_inputs:
        yield f"* Used the training views' true {', '.join(side_inputs)} as side inputs."
    if nulls := [f"{count} from {column(key).heading}" for key, count in result.null_views.items() if count]:
        yield f"Views left out because their region is empty: {', '.join(nulls)}."
    yield from result.notes
