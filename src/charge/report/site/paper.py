"""The figures of the paper's Tables 3 to 5, as it prints them."""

import csv
from functools import cache
from pathlib import Path

SOURCE = "arXiv 2512.13639"


def quoted(static: bool, task: str) -> dict[str, dict[str, str]]:
    """Method, then key, to the printed figure."""
    return {
        row["method"]: {key: text for key, text in row.items() if text and key not in ("task", "method")}
        for row in _rows("static" if static else "dynamic")
        if row["task"] == task
    }


@cache
def _rows(benchmark: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(f"paper_{benchmark}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
