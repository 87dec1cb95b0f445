"""A run's folder while a command works in it: which run may go on there, and what that has cost."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from charge.data.files import locked, write_json
from charge.data.scene import Scene, open_scene
from charge.errors import OtherSettingsError
from charge.runtime.memory import MemoryMeter
from charge.runtime.progress import notify
from charge.workflows.run_record import MODEL_NAME, RECORD_NAME, RunRecord, read_record


def anchored(scene: Scene | str | os.PathLike[str]) -> Scene:
    """Opened under its absolute path, since a method may change the working directory, even on import."""
    opened = scene if isinstance(scene, Scene) else open_scene(scene)
    return replace(opened, root=opened.root.absolute())


@contextmanager
def opened_run(root: Path, wanted: RunRecord, keep_model: bool = False) -> Iterator["RunFolder"]:
    with locked(root):
        folder = RunFolder(root, wanted)
        folder.resume(keep_model)
        yield folder


class RunFolder:
    def __init__(self, root: Path, record: RunRecord) -> None:
        self.root, self.record = root, record
        self.model, self.checkpoint = root / MODEL_NAME, root / "checkpoint"
        self.renders, self.predictions = root / "renders", root / "predictions"
        self.result, self.lpips_cache = root / "result.json", root / ".lpips-cache"

    def resume(self, keep_model: bool) -> None:
        """Take up the earlier record if it is of the same run, and refuse a folder that is another's."""
        outputs = _existing(self.renders, self.model, self.checkpoint, self.predictions, self.result)
        if not outputs:  # A run that failed before it made anything does not bind the folder.
            return
        if not (self.root / RECORD_NAME).exists():
            raise OtherSettingsError(f"{outputs[0]} exists, but no run made it. Choose another --out.")
        earlier = read_record(self.root)
        before, now = earlier.identity(), self.record.identity()
        for key in before | now:
            if before.get(key) != now.get(key):
                raise OtherSettingsError(
                    f"{self.root / RECORD_NAME} records a run with other settings or data: its {key} was "
                    f"{before.get(key)}, and is now {now.get(key)}. {self._remedy}."
                )
        if earlier.method.code in ("", self.record.method.code):
            self.record = earlier
        else:
            self._resume_with_new_code(earlier, keep_model)

    def _resume_with_new_code(self, earlier: RunRecord, keep_model: bool) -> None:
        changed = f"The code of {earlier.method.name} has changed"
        if fitted := _existing(self.model, self.checkpoint):
            if not keep_model:
                raise OtherSettingsError(
                    f"{changed} since it made {fitted[0]}. "
                    f"{self._remedy}; if its fitting is the same, add --keep-model."
                )
            self.record.method.fit_s = earlier.method.fit_s
            self.record.method.peak_memory_mb = earlier.method.peak_memory_mb
        elif self.result.exists():
            raise OtherSettingsError(f"{changed} since it made {self.result}. {self._remedy}.")
        self.result.unlink(missing_ok=True)
        for path in _existing(self.renders, self.predictions):
            notify(f"{changed}, so {path} is made again")
            shutil.rmtree(path)
        self.save_record()

    def save_record(self) -> None:
        write_json(self.root / RECORD_NAME, self.record)

    @property
    def _remedy(self) -> str:
        return f"Choose another --out, or delete {self.root} to start again"


class Usage:
    """Records the device and the memory that a method uses from here on. It already holds `held_mb`."""

    def __init__(self, folder: RunFolder, held_mb: float) -> None:
        self._folder, self._held_mb = folder, held_mb
        self._memory, self._cuda_allocations = MemoryMeter(), _cuda_allocations()

    def save(self, elsewhere_mb: float | None = None) -> None:
        """`elsewhere_mb` is the peak of a process that works for the method."""
        method = self._folder.record.method
        method.fit_s, method.render_s = round(method.fit_s, 3), round(method.render_s, 3)
        if (peak_mb := self._memory.peak_mb()) is not None:
            total_mb = round(self._held_mb + peak_mb + (elsewhere_mb or 0), 1)
            method.peak_memory_mb = max(method.peak_memory_mb or 0, total_mb)
        # That CUDA has been started says nothing: LPIPS or an earlier run may have done it.
        for card, count in _cuda_allocations().items():
            if count > self._cuda_allocations.get(card, 0):
                method.device = sys.modules["torch"].cuda.get_device_name(card)
        self._folder.save_record()


def _existing(*paths: Path) -> list[Path]:
    return [path for path in paths if path.exists()]


def _cuda_allocations() -> dict[int, int]:
    """For each card, how many tensors have ever been put on it."""
    torch = sys.modules.get("torch")
    if not (torch and torch.cuda.is_initialized()):
        return {}
    cards = range(torch.cuda.device_count())
    return {card: torch.cuda.memory_stats(card).get("allocation.all.allocated", 0) for card in cards}
