"""A method's own part of a run: fitting or loading its model, and making the renders that are missing."""

import shutil
import traceback
from collections.abc import Iterator
from pathlib import Path
from time import monotonic

import numpy as np

from charge.data.images import read_rgb
from charge.data.modalities import is_whole, modality_path, write_modality
from charge.data.scene import Task
from charge.errors import ChargeError
from charge.methods.guard import Guard
from charge.methods.interface import Checkpointing, Resumable, load_model
from charge.methods.making import Made
from charge.methods.seeds import seed_generators
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import notify, progress
from charge.scoring.renders import call_renderer, conform_depth
from charge.workflows.run_folder import RunFolder, Usage

_SAVE_EVERY_S = 5.0
_LOADED_TOLERANCE_LEVELS = 0.5  # on average, since another device rounds some pixels the other way


class Fitting:
    def __init__(self, made: Made, task: Task, folder: RunFolder, guard: Guard, with_depth: bool) -> None:
        self._model, self._task, self._folder, self._guard = made.model, task, folder, guard
        self._method = folder.record.method
        self._train = task.train.for_method(self._method.side_inputs)
        self._modalities = ("rgb", "depth") if with_depth else ("rgb",)
        self._paths = [folder.renders / view.name for view in task.test]
        self.missing = self._find_missing()
        self._is_saved = isinstance(made.model, Resumable) and folder.model.is_dir()
        self._usage = Usage(folder, made.held_mb)

    def expected_s(self) -> float | None:
        """How long fitting should take, if the method can tell."""
        if not hasattr(self._model, "expected_fit_s"):
            return None
        return 0.0 if self._is_saved else self._model.expected_fit_s(self._train)

    def finish(self) -> None:
        if not self.missing:
            return
        self._folder.result.unlink(missing_ok=True)
        seed_generators(self._method.seed)  # again, so that nothing which scoring has drawn plays a part
        if self._is_saved:
            self._load()
        else:
            self._fit()
            self._discard_renders_of_another_fit()
            self._save()
        try:
            self._render_missing()
        finally:
            self._usage.save()

    def _find_missing(self) -> list[tuple[int, str]]:
        """Each is a test view's row, and a modality."""
        return [
            (row, modality)
            for row, path in enumerate(self._paths)
            for modality in self._modalities
            if not is_whole(modality_path(path, modality))
        ]

    def _fit(self) -> None:
        folder = self._folder
        started = monotonic() - (self._method.fit_s if folder.checkpoint.exists() else 0)

        def record_progress() -> None:
            self._method.fit_s = monotonic() - started
            self._usage.save()

        with self._guard.test_files_hidden():
            if isinstance(self._model, Checkpointing):
                self._usage.save()
                self._model.checkpoint_to(folder.checkpoint, record_progress)
            self._model.fit(self._train)
        record_progress()

    def _save(self) -> None:
        if not isinstance(self._model, Resumable):
            return
        unfinished = self._folder.root / ".model-partial"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        try:
            self._model.save(unfinished)
        except Exception:
            shutil.rmtree(unfinished, ignore_errors=True)
            if self._folder.checkpoint.exists():
                raise
            # The fit exists nowhere but in memory, so stopping would lose it.
            notify(f"{traceback.format_exc()}save(folder) failed. The run goes on, and keeps no model.")
            return
        unfinished.rename(self._folder.model)
        shutil.rmtree(self._folder.checkpoint, ignore_errors=True)

    def _load(self) -> None:
        folder = self._folder
        with self._guard.test_files_hidden():
            self._model = load_model(self._model, folder.model)
        if self._difference_from_earlier() > _LOADED_TOLERANCE_LEVELS:
            raise ChargeError(
                f"The model loaded from {folder.model} does not draw what is in {folder.renders}. Make save "
                "and load cover all that fit learns, and delete the model to fit again; or, if the model is "
                "right, delete the renders."
            )

    def _discard_renders_of_another_fit(self) -> None:
        """A result must come from one model, and fitting twice need not give the same one."""
        if self._difference_from_earlier():
            notify("This fit differs from the one that made the earlier renders, so all are made again")
            shutil.rmtree(self._folder.renders)
            self._method.render_s, self.missing = 0.0, self._find_missing()

    def _difference_from_earlier(self) -> float:
        """The mean difference, in 8-bit levels, of the last render that exists from a new one. 0 if none."""
        row = next((row for row in reversed(range(len(self._paths))) if is_whole(self._paths[row])), None)
        if row is None:
            return 0.0
        return float(np.abs(self._render(row, "rgb") - read_rgb(self._paths[row]).astype(np.int16)).mean())

    def _render(self, row: int, modality: str) -> np.ndarray:
        view, factor = self._task.test[row], self._task.downscale
        seed_generators(self._method.seed + 1 + row)  # so that a resumed run equals an unbroken one
        with self._guard.test_files_hidden():
            if modality == "rgb":
                return call_renderer(self._model.render, view, factor)
            depth_z = self._model.render_depth(view.camera, view.time)
        return conform_depth(depth_z, view, factor, f"The depth of {view.name}")

    def _render_missing(self) -> None:
        def renders() -> Iterator[tuple[Path, str, np.ndarray]]:
            saved = monotonic()
            for row, modality in self.missing:
                started = monotonic()
                array = self._render(row, modality)
                if modality == "rgb":
                    self._method.render_s += monotonic() - started
                if monotonic() - saved > _SAVE_EVERY_S:  # so that a killed run's time still counts
                    self._usage.save()
                    saved = monotonic()
                yield self._paths[row], modality, array

        # The method renders on this thread while others compress.
        with progress("Rendering", len(self.missing)) as advance:
            for _ in map_threaded(lambda job: write_modality(*job), renders()):
                advance()
