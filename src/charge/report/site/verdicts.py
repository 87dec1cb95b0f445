"""Whether a leader's margin is more than noise."""

from dataclasses import dataclass

from charge.metrics.confidence import CONFIDENCE, half_width, welch_half_width
from charge.report.columns import Column
from charge.report.site.standings import Block, Mean
from charge.report.wording import list_labels


@dataclass(frozen=True)
class Verdict:
    column: Column
    kind: str  # "clear", "noise" or "untested"
    text: str


def verdicts(block: Block) -> list[Verdict]:
    return [_verdict(block, column) for column in block.columns if len(block.contenders(column)) > 1]


def _verdict(block: Block, column: Column) -> Verdict:
    """The leader was picked by these same scores, so it must clear every rival and not just the next."""
    leader, *rivals = block.contenders(column)
    top, means = leader.means[column.key], [rival.means[column.key] for rival in rivals]
    margins = [abs(top.value - mean.value) for mean in means]
    widths = [_width_of_difference(top, mean) for mean in means]
    unit = f" {column.unit}".rstrip()
    if leader in block.best(column) and rivals[0] in block.best(column):
        return Verdict(column, "noise", f"{leader.label} and {rivals[0].label} tie in {column.title}.")
    lead = f"{leader.label} leads {rivals[0].label} in {column.title} by {column.text(margins[0])}"
    if any(column.key in row.means and row not in (leader, *rivals) for row in block.rows):
        lead = f"Leaving aside the incomplete rows, {lead}"
    if widths[0] is None:
        reason = "Telling that from noise needs several scenes, or several seeds of both."
        return Verdict(column, "untested", f"{lead}{unit}. {reason}")
    scenes = len(top.seeds)
    basis = f"paired over {scenes} scenes" if scenes > 1 else "over seeds, in this one scene"
    lead += f" ± {column.text(widths[0])}{unit} ({CONFIDENCE:.0%}, {basis})"
    tests = list(zip(rivals, margins, widths, strict=True))
    if close := [rival.label for rival, margin, width in tests if width is not None and margin <= width]:
        return Verdict(column, "noise", f"{lead}. Its margin over {list_labels(close)} is within noise.")
    if lone := [rival.label for rival, _, width in tests if width is None]:
        return Verdict(column, "untested", f"{lead}. One seed of {list_labels(lone)} is too few to test.")
    return Verdict(column, "clear", f"{lead}. The margin is more than noise.")


def _width_of_difference(first: Mean, second: Mean) -> float | None:
    if len(first.seeds) == 1:
        return welch_half_width(*first.seeds.values(), *second.seeds.values())
    # Paired, since scenes differ from each other far more than methods do.
    other = second.by_scene
    differences = [value - other[scene] for scene, value in first.by_scene.items()]
    return half_width(differences, list(first.weights.values()))
