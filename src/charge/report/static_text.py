"""Static results as a table on the terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from charge.data.static_results import STATIC_KEYS, StaticResult
from charge.report.table import format_table

_HEADINGS = [
    "AUC@5",
    "AUC@15",
    "AUC@30",
    "AbsRel",
    "δ<1.25",
    "PSNR",
    "SSIM",
    "LPIPS",
    "PSNR†",
    "SSIM†",
    "LPIPS†",
]


def format_static_results(results: Sequence[StaticResult]) -> str:
    """One row a result, with the columns that any of them has."""
    columns = {
        k: h for k, h in zip(STATIC_KEYS, _HEADINGS, strict=True) if any(k in r.summary for r in results)
    }
    rows = [["Model", "Task", "Instants", *columns.values()]]
    for result in results:
        name = result.method.name if result.method else Path(result.provenance.renders_path or "").name
        values = {key: result.summary.get(key) for key in columns}
        cells = [
            "-" if v is None else f"{v:.{2 if key.endswith('psnr') else 4}f}" for key, v in values.items()
        ]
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
