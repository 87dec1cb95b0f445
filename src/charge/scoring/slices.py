"""Slices of a task's test views and their scores. Both are small, and can travel between processes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from charge.errors import ChargeError
from charge.scoring.render_sources import RenderSource


@dataclass(frozen=True)
class Slice:
    rows: range  # positions in the task's test views
    renders: RenderSource  # of those views, and of the one before them, which flicker needs


@dataclass
class SliceScores:
    rows: range
    side_inputs: list[str]
    views: list[dict[str, Any]] = field(default_factory=list)
    remarks: Counter[str] = field(default_factory=Counter)  # on the renders, and how many each is true of
    lpips_network: dict[str, Any] | None = None
    device: str = "cpu"
    versions: dict[str, str] = field(default_factory=dict)
    peak_memory_mb: float | None = None


def in_order(parts: Sequence[SliceScores], view_count: int) -> list[SliceScores]:
    """The parts by position, once it is certain that they make one whole."""
    ordered = sorted(parts, key=lambda part: part.rows.start)
    if [row for part in ordered for row in part.rows] != list(range(view_count)):
        raise ChargeError(f"The slices do not hold each of the {view_count} test views once. Score again.")
    if any(part.lpips_network != ordered[0].lpips_network for part in ordered):
        raise ChargeError("The slices were scored with different LPIPS weights. Give every worker the same.")
    return ordered
