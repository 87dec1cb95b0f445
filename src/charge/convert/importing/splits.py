"""Choosing test views, for formats that leave them open."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from charge.convert.importing.source import SourceView
from charge.errors import ChargeError


def tested(views: Sequence[SourceView], is_test: Callable[[int, SourceView], bool]) -> list[SourceView]:
    return [replace(view, is_test=is_test(row, view)) for row, view in enumerate(views)]


def every_nth_tested(views: Sequence[SourceView], step: int) -> tuple[list[SourceView], str]:
    note = f"one image in {step} is tested, in the order of their names and starting with the first."
    return tested(views, lambda row, _: row % step == 0 and len(views) > 1), note


def choose_test_split(where: Path, stored: Sequence[str], asked: str | None) -> str | None:
    if asked is not None and asked not in stored:
        raise ChargeError(
            f"{where} has no split {asked!r} to test on. It has: {', '.join(stored) or 'none'}. "
            "Correct --test-split, or leave it out."
        )
    return asked or next(iter(stored), None)


def listed_images(listing: Path, images: Iterable[Path], views: Sequence[SourceView]) -> set[Path]:
    listed = set(images)
    if unknown := listed - {view.image for view in views}:
        raise ChargeError(
            f"{listing} puts {min(unknown)} in a split, but it has no camera. Correct the list."
        )
    return listed
