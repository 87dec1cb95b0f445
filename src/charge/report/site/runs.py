"""A result of either benchmark, with its per-view scores as columns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from charge.data.results import Result, read_result
from charge.data.static_results import StaticResult, read_static_result
from charge.errors import ChargeError
from charge.report.wording import side_inputs_of

Scores = dict[str, np.ndarray]  # (N,) by key, NaN where null


class Timeline(NamedTuple):
    """What a result's means are over: its views, or a static result's instants."""

    frames: np.ndarray
    scores: Scores


class Convention(NamedTuple):
    """What must agree for scenes to be averaged."""

    protocol_id: str
    data_set: str
    sizes: tuple[tuple[int, int], ...]


@dataclass(eq=False)
class Run:
    path: Path
    result: Result | StaticResult  # without its views, which as dictionaries would fill gigabytes
    cameras: np.ndarray  # (N,) str objects, one for each view
    frames: np.ndarray  # (N,)
    scores: Scores
    files: dict[tuple[str, int], str]  # by camera and frame: the renders that have another name than usual
    timeline: Timeline
    label: str = ""  # its row's name, which it shares with other seeds and scenes
    unnamed_settings: list[str] = field(default_factory=list)  # that set it apart, if too many for its label

    @property
    def static(self) -> bool:
        return isinstance(self.result, StaticResult)

    @property
    def scene(self) -> str:
        return self.result.scene

    @property
    def task(self) -> str:
        return self.result.task

    @property
    def seed(self) -> int | None:
        return self.result.method.seed if self.result.method else None

    @property
    def side_inputs(self) -> list[str]:
        return side_inputs_of(self.result)

    @property
    def method_name(self) -> str:
        """With any `label` of its suite, as in stg+short/seed-0. Empty for renders made elsewhere."""
        if not (method := self.result.method):
            return ""
        name, _, label = self.path.parent.parent.name.partition("+")
        return f"{method.name}+{label}" if label and name == method.name.replace(":", ".") else method.name

    @property
    def convention(self) -> Convention:
        protocol, data_set = self.result.protocol, self.result.data_set
        sizes = protocol.image_sizes
        if data_set:  # Some scenes of a filmed data set are upright, and others are not.
            sizes = sorted({(max(size), min(size)) for size in sizes})
        return Convention(protocol.id, data_set, tuple(sizes))

    @property
    def view_set(self) -> tuple[str, str]:
        """What must also agree for results of one scene to be compared."""
        result = self.result
        return result.protocol.view_set, result.protocol.train_view_set if isinstance(result, Result) else ""

    @property
    def contest(self) -> tuple[Any, ...]:
        """Equal for the runs that answer the very same question."""
        return self.static, self.task, self.scene, self.convention, self.view_set

    def weight(self, key: str) -> int:
        """Across scenes, the dynamic benchmark averages scenes and the static one instants."""
        return max(int(np.isfinite(self.timeline.scores[key]).sum()), 1) if self.static else 1


def read_run(path: Path, static: bool) -> Run:
    result = read_static_result(path) if static else read_result(path)
    if min((side for size in result.protocol.image_sizes for side in size), default=0) < 1:
        raise ChargeError(f"{path}: `image_sizes` holds no possible size. Score it again.")
    try:
        cameras, frames, scores = _columns(result.views, result.summary)
        files = {(row["camera"], row["frame"]): str(row["file"]) for row in result.views if "file" in row}
        timeline = Timeline(frames, scores)
        if isinstance(result, StaticResult):
            _, *instants = _columns([row | {"camera": ""} for row in result.instants], result.summary)
            timeline = Timeline._make(instants)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise ChargeError(
            f"{path}: a view or instant lacks a field or holds a wrong value ({error}). Score it again."
        ) from None
    result.views = []
    return Run(path, result, cameras, frames, scores, files, timeline)


def _columns(rows: list[dict[str, Any]], keys: Iterable[str]) -> tuple[np.ndarray, np.ndarray, Scores]:
    """Cameras, frames and scores, sorted so that runs of the same views line up."""
    cameras = [str(row["camera"]) for row in rows]
    frames = np.fromiter([row["frame"] for row in rows], np.int64)
    places = {name: place for place, name in enumerate(sorted(set(cameras)))}
    codes = np.array([places[name] for name in cameras], np.int64)
    order = np.lexsort((frames, codes))
    scores = {key: np.fromiter([row.get(key) for row in rows], float)[order] for key in keys}
    return np.array(list(places), object)[codes[order]], frames[order], scores
