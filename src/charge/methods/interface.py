"""What a view synthesis method implements. A plug-in need not import or inherit anything from here."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from charge.data.view import View
from charge.geometry.camera import Camera


@runtime_checkable
class Method(Protocol):
    """The constructor's keyword arguments are the method's settings; one named `seed` receives the seed.

    An optional class attribute `presets` maps `quick` and `paper` to values for those settings. An
    optional `expected_fit_s(train)` lets a run say how long it will take.
    """

    def fit(self, train: Sequence[View]) -> None:
        """Learn from the training views: their RGB, cameras and times."""

    def render(self, camera: Camera, time: float) -> np.ndarray:
        """An (H, W, 3) image of the camera's size at `time` seconds: uint8, or floats from 0 to 1."""


@runtime_checkable
class Resumable(Protocol):
    """Optional. With these, a run that was interrupted while rendering is not fitted again."""

    def save(self, folder: Path) -> None: ...

    def load(self, folder: Path) -> None: ...


@runtime_checkable
class Checkpointing(Protocol):
    """Optional. With this, a run that was interrupted while fitting goes on from where it was."""

    def checkpoint_to(self, folder: Path, written: Callable[[], None]) -> None:
        """Called before `fit`, which then continues from what is in `folder`, and calls `written` after each
        checkpoint that it leaves there."""


def load_model(model: Any, folder: Path) -> Any:
    """The loaded model. A `load` that is a class method returns a new one, and leaves `model` untrained."""
    returned = model.load(folder)
    return returned if isinstance(returned, type(model)) else model
