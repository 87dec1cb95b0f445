"""Static results as a table on the terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from charge.data.static_results import STATIC_KEYS, StaticResult
from charge.report.columns import columns
from charge.report.table import format_table


def format_static_results(results: Sequence[StaticResult]) -> str:
    """One row a result, with the columns that any of them has."""
    shown = columns(key for key in STATIC_KEYS if any(key in result.summary for result in results))
    rows = [["Model", "Task", "Instants", *(column.title for column in shown)]]
    for result in results:
        name = result.method.name if result.method else Path(result.provenance.renders_path or "").name
        cells = ["-" if (v := result.summary.get(column.key)) is None else column.text(v) for column in shown]
        rows.append([name, result.task, str(len(result.instants)), *cells])
    remarks = dict.fromkeys(remark for result in results for remark in _remarks(result))
    return "\n".join([format_table(rows), "", *remarks])


def _remarks(result: StaticResult) -> Iterator[str]:
    protocol = result.protocol
    sizes = ", ".join(f"{width}x{height}" for width, height in protocol.image_sizes)
    yield f"Scene {result.scene!r} at {sizes}; protocol {protocol.id} ({protocol.name})."
    if any(key.startswith("nvs_targets") for key in result.summary):
        yield "† The test images were used to find their cameras."
    if not result.coverage.complete:
        yield f"Coverage is {result.coverage.describe().replace('frames', 'instants', 1)}."
    if failures := [
        f"{kind.replace('_', ' ')} {count:,}" for kind, count in result.failures.items() if count
    ]:
        yield f"Failures on {result.task}, which count against it: {', '.join(failures)}."
    yield from result.notes
