"""Phrases that the terminal and the site share."""

from collections.abc import Iterable, Iterator

from charge.data.results import Result
from charge.data.static_results import StaticResult
from charge.report.columns import column


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def list_labels(labels: Iterable[str]) -> str:
    """A label may itself hold commas."""
    names = list(labels)
    return ("; " if any("," in name for name in names) else ", ").join(names)


def describe_sizes(sizes: Iterable[tuple[int, int]], times: str = "×") -> str:
    return ", ".join(f"{width}{times}{height}" for width, height in sizes)


def side_inputs_of(result: Result | StaticResult) -> list[str]:
    if result.method:
        return result.method.side_inputs
    return result.side_inputs if isinstance(result, Result) else []


def remarks_on(result: Result | StaticResult) -> Iterator[str]:
    """What a reader must be told wherever the result is shown."""
    if method := result.method:
        if method.reimplementation:
            yield f"A re-implementation, not its authors' code, with the preset {method.preset}."
        if priors := method.settings.get("priors"):
            yield f"Its priors were {priors}."
    if isinstance(result, StaticResult):
        if failed := [f"{n:,} {kind.replace('_', ' ')}" for kind, n in result.failures.items() if n]:
            yield f"Failures in {result.scene}, which count against the means: {', '.join(failed)}."
    elif nulls := [f"{n:,} from {column(key).title}" for key, n in result.null_views.items() if n]:
        yield f"Views of {result.scene} left out because their region is empty: {', '.join(nulls)}."
    yield from result.notes
