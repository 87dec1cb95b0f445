"""Into how many parts to cut a render or a scoring."""

import math

_LONGEST_PART_S = 3600.0  # A part resumes view by view, so this only limits how unevenly they end.


def part_count(views: int, seconds: float, at_once: int, shortest_part_s: float = 0.0) -> int:
    """Whole rounds of the `at_once` jobs that fit, and as few as may be: each part pays to start up."""
    count = at_once * max(1, math.ceil(seconds / _LONGEST_PART_S / at_once))
    if shortest_part_s:
        count = min(count, int(seconds / shortest_part_s))
    return max(1, min(count, views))
