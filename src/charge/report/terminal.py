"""Results of either benchmark as a table on the terminal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from charge.data.results import Result
from charge.data.static_results import StaticResult
from charge.report.columns import columns
from charge.report.table import format_table
from charge.report.wording import describe_sizes, remarks_on, side_inputs_of

AnyResult = Result | StaticResult


def print_results(*results: AnyResult) -> None:
    print(format_results(*results))


def format_results(*results: AnyResult) -> str:
    """One row a result, and for a lone result one more for each kind of camera. Nothing is ranked."""
    shown = columns(key for result in results for key in result.summary)

    def row(label: str, task: str, amount: float | None, scores: Mapping[str, float | None]) -> list[str]:
        cells = ["-" if (value := scores.get(each.key)) is None else each.text(value) for each in shown]
        return [label, task, f"{amount:.0f}", *cells]

    first, labels = results[0], _labels(results)
    headings = ["Method", "Task", "Views"] if isinstance(first, Result) else ["Model", "Task", "Instants"]
    rows = [[*headings, *(each.title for each in shown)]]
    for label, result in zip(labels, results, strict=True):
        amount = result.coverage.views if isinstance(result, Result) else len(result.instants)
        rows.append(row(label, result.task, amount, result.summary))
    if len(results) == 1 and isinstance(first, Result) and len(first.by_camera_kind) > 1:
        rows += [row("", f"  {kind}", own["views"], own) for kind, own in first.by_camera_kind.items()]
    return "\n".join([format_table(rows), "", *_footnotes(labels, results)])


def _labels(results: Sequence[AnyResult]) -> list[str]:
    """Renders made elsewhere go by as much of their folders' paths as tells them apart."""
    names = (it.method.name if it.method else it.provenance.renders_path for it in results)
    paths = [Path(name or "function") for name in names]
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    return [
        str(Path(*path.parts[-depth:])) + ("*" if side_inputs_of(result) else "")
        for path, result in zip(paths, results, strict=True)
    ]


def _footnotes(labels: Sequence[str], results: Sequence[AnyResult]) -> Iterator[str]:
    """Each remark once, with the rows that it concerns unless that is all of them."""
    concerned = defaultdict(list)
    for label, result in zip(labels, results, strict=True):
        for remark in _remarks(result):
            concerned[remark].append(f"{label} on {result.task}")
    for remark, names in concerned.items():
        yield remark if len(names) == len(results) else f"{', '.join(names)}: {remark}"


def _remarks(result: AnyResult) -> Iterator[str]:
    protocol, coverage = result.protocol, result.coverage.describe()
    if isinstance(result, Result):
        choices = f"SSIM {result.protocol.ssim}, LPIPS {result.protocol.lpips}"
    else:
        choices, coverage = result.protocol.name, coverage.replace("frames", "instants", 1)
    size = describe_sizes(protocol.image_sizes, "x")
    scale = f" (downscaled by {protocol.downscale})" if protocol.downscale > 1 else ""
    yield f"Scene {result.scene!r} at {size}{scale}; protocol {protocol.id} ({choices})."
    if not result.coverage.complete:
        yield f"Coverage is {coverage}."
    if side_inputs := side_inputs_of(result):
        yield f"* Used the training views' true {', '.join(side_inputs)} as side inputs."
    if any(key.startswith("nvs_targets") for key in result.summary):
        yield "† The test images were used to find their cameras."
    yield from remarks_on(result)
