"""Results that answer the same question with the same seed: copies, second scorings, and rivals."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

from charge.data.results import Result
from charge.report.site.grouping import grouped
from charge.report.site.runs import Run

_SAME_SCORE = 2e-4  # two scorings of the same renders may each be off by the protocol's tolerance


def without_repeats(runs: Sequence[Run]) -> tuple[list[Run], list[tuple[Path, str]]]:
    """A repeat is not another sample. The fullest and newest stays, and gains the scores that it lacks."""
    kept, left_out = [], []
    for repeats in grouped(runs, lambda run: (run.contest, run.label, run.seed)).values():
        fullest, *others = sorted(
            repeats, key=lambda run: (len(run.result.summary), run.result.provenance.created), reverse=True
        )
        kept.append(fullest)
        for other in others:
            if _disagree(other, fullest):
                same = f"the same method ({fullest.label}), seed and views"
                left_out.append((other.path, f"another result has {same}, and other scores"))
            else:
                _add_scores(fullest, other)
    return kept, left_out


def have_rivals(runs: Sequence[Run]) -> bool:
    """Whether two of them should have the same scores, were they of one method, and do not."""
    repeats = grouped(runs, lambda run: (run.contest, run.seed)).values()
    return any(_disagree(a, b) for same in repeats for a, b in combinations(same, 2))


def _disagree(a: Run, b: Run) -> bool:
    if (len(a.frames), len(a.timeline.frames)) != (len(b.frames), len(b.timeline.frames)):
        return True
    first, second = a.result.summary, b.result.summary
    pairs = ((first[key], second[key]) for key in first.keys() & second.keys())
    return any(abs(x - y) > _SAME_SCORE for x, y in pairs if x is not None and y is not None)


def _add_scores(run: Run, other: Run) -> None:
    """LPIPS is slow, and is often scored later and alone."""
    run.result.summary = other.result.summary | run.result.summary
    run.scores = other.scores | run.scores
    run.timeline = run.timeline._replace(scores=other.timeline.scores | run.timeline.scores)
    run.result.notes = list(dict.fromkeys(run.result.notes + other.result.notes))
    if isinstance(run.result, Result) and isinstance(other.result, Result):
        run.result.null_views = other.result.null_views | run.result.null_views
