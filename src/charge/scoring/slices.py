"""Slices of a task's test views and their scores. Both are small, and can travel between processes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from charge.errors import ChargeError
from charge.scoring.render_sources import RenderSource


@dataclass(frozen=True)
class Slice:
    rows: range  # positions in the task's test views
    renders: RenderSource  # of those views, and of the one before them, which flicker needs


@dataclass(frozen=True)
class SliceScores:
    rows: range
    views: list[dict[str, Any]]
    remarks: dict[str, int]  # a remark on the renders, and how many it is true of
    side_inputs: list[str]
    lpips_network: dict[str, Any] | None
    device: str
    versions: dict[str, str]
    peak_memory_mb: float | None


def in_order(parts: Sequence[SliceScores], view_count: int) -> list[SliceScores]:
    """The parts by position, once it is certain that they make one whole."""
    ordered = sorted(parts, key=lambda part: part.rows.start)
    if [row for part in ordered for row in part.rows] != list(range(view_count)):
        raise ChargeError(f"The slices do not hold each of the {view_count} test views once. Score again.")
    if any(part.lpips_network != ordered[0].lpips_network for part in ordered):
        raise ChargeError("The slices were scored with different LPIPS weights. Give every worker the same.")
    return ordered
