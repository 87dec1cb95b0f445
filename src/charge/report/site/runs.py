"""A result of either benchmark, with its per-view scores as columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from charge.data.results import Result, read_result
from charge.data.static_results import StaticResult, read_static_result
from charge.errors import ChargeError
from charge.report.columns import column

Scores = dict[str, np.ndarray]  # (N,) by key, NaN where null


@dataclass(eq=False)
class Run:
    path: Path
    result: Result | StaticResult  # without its views, which as dictionaries would fill gigabytes
    cameras: np.ndarray  # (N,) str objects, one for each view
    frames: np.ndarray  # (N,)
    scores: Scores
    files: dict[tuple[str, int], str]  # by camera and frame: the renders that have another name than usual
    timeline: tuple[np.ndarray, Scores]  # frames and scores: the views', or a static result's instants'
    label: str = ""  # its row's name, which it shares with other seeds and scenes
    unnamed_settings: list[str] = field(default_factory=list)  # that set it apart, if too many for its label

    @property
    def static(self) -> bool:
        return isinstance(self.result, StaticResult)

    @property
    def seed(self) -> int | None:
        return self.result.method.seed if self.result.method else None

    @property
    def side_inputs(self) -> list[str]:
        result = self.result
        return result.method.side_inputs if result.method else getattr(result, "side_inputs", [])

    @property
    def convention(self) -> tuple[Any, ...]:
        """What must agree for scenes to be averaged."""
        protocol = self.result.protocol
        return protocol.id, tuple(protocol.image_sizes)

    @property
    def view_set(self) -> tuple[str, str]:
        """What must also agree for results of one scene to be compared."""
        protocol = self.result.protocol
        return protocol.view_set, getattr(protocol, "train_view_set", "")

    @property
    def contest(self) -> tuple[Any, ...]:
        """Equal for the runs that answer the very same question."""
        return self.static, self.result.task, self.result.scene, self.convention, self.view_set

    def weight(self, key: str) -> int:
        """Across scenes, the dynamic benchmark averages scenes and the static one instants."""
        return max(int(np.isfinite(self.timeline[1][key]).sum()), 1) if self.static else 1

    def remarks(self) -> Iterator[str]:
        result = self.result
        if result.method and result.method.reimplementation:
            yield "A re-implementation, not its authors' code."
        if result.method and (priors := result.method.settings.get("priors")):
            yield f"Its priors were {priors}."
        if self.unnamed_settings:
            yield f"It has {', '.join(self.unnamed_settings)}."
        if isinstance(result, StaticResult):
            if failed := [f"{n} {kind.replace('_', ' ')}" for kind, n in result.failures.items() if n]:
                yield f"Failures in {result.scene}, which count against the means: {', '.join(failed)}."
        elif nulls := [f"{n} from {column(key).title}" for key, n in result.null_views.items() if n]:
            yield f"Views of {result.scene} left out because their region is empty: {', '.join(nulls)}."
        yield from result.notes


def read_run(path: Path, static: bool) -> Run:
    result = read_static_result(path) if static else read_result(path)
    if min((side for size in result.protocol.image_sizes for side in size), default=0) < 1:
        raise ChargeError(f"{path}: `image_sizes` holds no possible size. Score it again.")
    try:
        cameras, frames, scores = _columns(result.views, result.summary)
        files = {(row["camera"], row["frame"]): str(row["file"]) for row in result.views if "file" in row}
        timeline = frames, scores
        if isinstance(result, StaticResult):
            timeline = _columns([row | {"camera": ""} for row in result.instants], result.summary)[1:]
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ChargeError(
            f"{path}: a view or instant lacks a field or holds a wrong value ({error}). Score it again."
        ) from None
    result.views = []
    return Run(path, result, cameras, frames, scores, files, timeline)


def _columns(rows: list[dict[str, Any]], keys: Iterable[str]) -> tuple[np.ndarray, np.ndarray, Scores]:
    """Cameras, frames and scores, sorted so that runs of the same views line up."""
    cameras = [str(row["camera"]) for row in rows]
    frames = np.fromiter((row["frame"] for row in rows), np.int64)
    places = {name: place for place, name in enumerate(sorted(set(cameras)))}
    codes = np.fromiter(map(places.__getitem__, cameras), np.int64)
    order = np.lexsort((frames, codes))
    scores = {key: np.fromiter((row.get(key) for row in rows), float)[order] for key in keys}
    return np.array(list(places), object)[codes[order]], frames[order], scores
