"""Opening a scene, ours or the release's, and its tasks."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from charge.data.layout import IMPORTED_TASK, RELEASE_FPS, TASKS
from charge.data.manifest import Manifest, Origin, read_manifest
from charge.data.transforms import Transforms, no_transforms, read_transforms
from charge.data.view import Views, ViewSource
from charge.errors import ChargeError

_FEWEST_SPARSE, _MOST_SPARSE = 1.5, 9  # training views an instant, on average


@dataclass(frozen=True, eq=False)
class Task:
    scene: "Scene"
    name: str
    train: Views  # either is empty if the scene was rendered without those cameras
    test: Views
    downscale: int
    frames: list[int]  # the frame ids that were selected
    stored_frames: int  # how many the scene holds for this task

    @property
    def kind(self) -> str:
        """`dense`, `sparse` or `mono`. An imported task is judged by its training views at one instant."""
        if self.name != IMPORTED_TASK:
            return self.name.partition("-")[0]
        at_once = len(self.train) / max(len(self.train.frames), 1)
        return "mono" if at_once < _FEWEST_SPARSE else "sparse" if at_once <= _MOST_SPARSE else "dense"


@dataclass(frozen=True, eq=False)
class Scene:
    root: Path
    manifest: Manifest | None  # None for the official release

    @property
    def name(self) -> str:
        return Path(os.path.abspath(self.root)).name  # noqa: PTH100 (a link keeps its own name)

    @property
    def fps(self) -> float:
        return self.manifest.fps if self.manifest else RELEASE_FPS

    @property
    def imported(self) -> Origin | None:
        return self.manifest.imported if self.manifest else None

    @property
    def is_rendered(self) -> bool:
        return self.manifest is not None and not self.imported

    @property
    def task_names(self) -> list[str]:
        # A render of only some cameras may lack one side of a task. In the release, that is a lost file.
        enough = any if self.manifest else all
        return [name for name in TASKS if enough(path.exists() for path in self._transforms_paths(name))]

    def task(self, name: str, frames: slice | None = None, downscale: int = 1) -> Task:
        """`frames` slices the task's sorted frames by position, in both its training and its test views."""
        if name not in self.task_names:
            raise self._no_such_task(name)
        train_path, test_path = self._transforms_paths(name)
        train, test = (
            read_transforms(path, TASKS[name].setup) if path.exists() else no_transforms()
            for path in (train_path, test_path)
        )
        if shared := set(train.image_paths) & set(test.image_paths):
            raise ChargeError(
                f"{train_path} and {test_path.name} both list {min(shared)}. "
                "A test view must not be trained on: remove it from one of them."
            )
        stored = sorted({*train.frames.tolist(), *test.frames.tolist()})
        chosen = choose_frames(stored, frames, f"{name} in {self.root}")
        shortest_side = min(int(side.sizes.min()) for side in (train, test) if len(side))
        if not 1 <= downscale <= shortest_side:
            raise ChargeError(f"--downscale is {downscale}. For {self.root}, choose 1 to {shortest_side}.")
        # Absolute, because a method may change the working directory.
        source = ViewSource(self.root.absolute(), self.fps, self.manifest is None, downscale, self.imported)

        def views(side: Transforms) -> Views:
            return Views(source, side.select(np.isin(side.frames, chosen)))

        return Task(self, name, views(train), views(test), downscale, chosen, len(stored))

    def _transforms_paths(self, name: str) -> tuple[Path, Path]:
        files = TASKS[name]
        return self.root / files.setup / files.train, self.root / files.setup / files.test

    def _no_such_task(self, name: str) -> ChargeError:
        choice = f"This scene's tasks: {', '.join(self.task_names) or 'none'}."
        if name not in TASKS or (name == IMPORTED_TASK) != bool(self.imported):
            return ChargeError(f"{self.root}: unknown task {name!r}. {choice}")
        missing = next(path for path in self._transforms_paths(name) if not path.exists())
        if self.manifest and missing.parent.is_dir():
            remedy = "If its render is unfinished, run the same render command again."
        else:
            remedy = "Render or download that setup."
        return ChargeError(f"{missing} is missing, so there is no task {name}. {remedy} {choice}")


def choose_frames(stored: list[int], positions: slice | None, where: str) -> list[int]:
    if not (chosen := sorted(stored[positions or slice(None)])):
        raise ChargeError(
            f"--frames selects none of the {len(stored)} frames of {where}. "
            f"It counts positions from 0, not frame ids: choose within 0:{len(stored)}."
        )
    return chosen


def open_scene(path: str | os.PathLike[str]) -> Scene:
    """Open the folder that holds `Dense`, `Sparse` or `Mono`. Only its manifest is read now."""
    root = Path(path)
    if not root.is_dir():
        raise ChargeError(
            f"{root} is not a folder. Name a scene: the folder that holds Dense, Sparse or Mono."
        )
    scene = Scene(root, read_manifest(root))
    files = TASKS[IMPORTED_TASK]
    if scene.imported and not (root / files.setup / files.train).exists():  # which an import writes last
        raise ChargeError(
            f"{root} has no {files.train}: its import is unfinished. Run the same command again."
        )
    if any(next((root / files.setup).glob("transforms_*.json"), None) for files in TASKS.values()):
        return scene
    if scene.manifest:
        raise ChargeError(
            f"{root} has no transforms files: its render is unfinished. Run the same command again."
        )
    raise ChargeError(
        f"{root} is not a scene: it has no transforms_*.json under Dense, Sparse or Mono. "
        "Name the folder that holds those. For another data set's layout, run `charge import` first."
    )
