"""What stands beside every mean: its coverage, what the method was given, and what it cost."""

from dataclasses import dataclass
from statistics import fmean

from charge.report.site.standings import Block, Row
from charge.report.wording import count

FACT_HEADINGS = {
    "coverage": "Coverage",
    "preset": "Preset",
    "side_inputs": "Side inputs",
    "training_s": "Training",
    "peak_memory_mb": "Memory",
    "model_size_mb": "Model",
}


@dataclass(frozen=True)
class Fact:
    text: str
    value: float | None = None
    detail: str = ""


def fact_headings(static: bool) -> dict[str, str]:
    """A feed-forward model is run, and not trained."""
    return FACT_HEADINGS | {"training_s": "Time"} if static else FACT_HEADINGS


def facts_of(block: Block, row: Row) -> dict[str, Fact]:
    """Time and size are means over the runs, and memory is their peak. What is not known has no key."""
    facts = {"coverage": _coverage(block, row)}
    methods = [run.result.method for run in row.runs if run.result.method]
    if row.runs and (methods or row.runs[0].side_inputs):
        facts["side_inputs"] = Fact(", ".join(row.runs[0].side_inputs) or "none")
    if not methods:
        return facts
    seconds = fmean(method.fit_s for method in methods)
    facts["preset"] = Fact(methods[0].preset)
    facts["training_s"] = Fact(_duration(seconds), seconds, ", ".join(sorted({m.device for m in methods})))
    if peaks := [method.peak_memory_mb for method in methods if method.peak_memory_mb is not None]:
        facts["peak_memory_mb"] = _size_fact(max(peaks), len(peaks), len(row.runs))
    if sizes := [method.model_size_mb for method in methods if method.model_size_mb is not None]:
        facts["model_size_mb"] = _size_fact(fmean(sizes), len(sizes), len(row.runs))
    return facts


def views_of(row: Row) -> int:
    """Test views, or the static benchmark's instants, each counted once however many seeds there are."""
    firsts = [runs[0] for runs in row.scenes.values()]
    return sum(run.result.coverage.frames[0] if run.static else run.result.coverage.views for run in firsts)


def _coverage(block: Block, row: Row) -> Fact:
    details = [count(views_of(row), "instant" if block.static else "view")]
    seeds = sorted({len(runs) for runs in row.scenes.values()})
    if seeds and seeds[-1] > 1:
        details.append(f"{seeds[0]} to {seeds[-1]} seeds" if len(seeds) > 1 else f"{seeds[0]} seeds")
    if any(not run.result.coverage.complete for run in row.runs):
        details.append("partial")
    if row.holes:
        details.append(f"{count(len(row.holes), 'job')} missing")
    return Fact(f"{len(row.scenes)}/{count(len(block.scenes), 'scene')}", len(row.scenes), ", ".join(details))


def _size_fact(megabytes: float, known: int, runs: int) -> Fact:
    return Fact(_size(megabytes), megabytes, f"{known} of {runs} runs" if known < runs else "")


def _duration(seconds: float) -> str:
    """A measurement, so with a digit more than a forecast has."""
    for unit_s, unit in ((3600, "h"), (60, "min")):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.1f} {unit}"
    return f"{seconds:.{0 if seconds >= 10 else 1}f} s"


def _size(megabytes: float) -> str:
    if megabytes >= 1000:
        return f"{megabytes / 1000:.1f} GB"
    return f"{megabytes:.{0 if megabytes >= 10 else 2}f} MB"
