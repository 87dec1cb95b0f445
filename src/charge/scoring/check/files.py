"""Which files a scene should have, and whether each one is sound by itself."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from charge.data.layout import SETUPS, TASKS
from charge.data.modalities import ALL_MODALITIES
from charge.data.scene import Scene, Task
from charge.data.view import View
from charge.errors import ChargeError
from charge.scoring.check.rules import FILES, Problem
from charge.scoring.inventory import Inventory


def file_problem(message: object, *paths: Path) -> Problem:
    return Problem(FILES.name, [str(path) for path in paths], str(message))


def open_tasks(scene: Scene) -> tuple[list[Task], list[Problem]]:
    """The tasks that open, and a problem for each transforms file that is broken or lacks its partner."""
    tasks, errors = [], []
    listed = scene.task_names
    in_use = {(TASKS[name].setup, TASKS[name].test) for name in listed}
    for name, files in TASKS.items():
        has_train, has_test = (
            (scene.root / files.setup / file).exists() for file in (files.train, files.test)
        )
        if name in listed or has_train or (has_test and (files.setup, files.test) not in in_use):
            try:
                tasks.append(scene.task(name))
            except (ChargeError, OSError) as error:
                errors.append(str(error))
    return tasks, [file_problem(error) for error in dict.fromkeys(errors)]


def expected_modalities(scene: Scene, inventory: Inventory) -> list[set[str]]:
    """For each track, what its views must have: whatever any of their peers has.

    All that we render is complete. A download may well hold annotations for only one setup, or only for the
    test views, and so may an import, so there the peers are fewer.
    """
    groups = [None if scene.is_rendered else (track.setup, track.side) for track in inventory.tracks]
    found: dict[object, set[str]] = defaultdict(set)
    for group, track in zip(groups, inventory.tracks, strict=True):
        for name in ALL_MODALITIES.keys() - found[group]:
            if any(view.has(name) for view in track.views.values()):
                found[group].add(name)
    anywhere = set().union(*found.values())
    everywhere = {"rgb"} if "rgb" in anywhere or not anywhere else set()
    return [found[group] | everywhere for group in groups]


def unlisted_images(scene: Scene, inventory: Inventory) -> list[Path]:
    listed = {view.path() for view in inventory.views}
    stored = (path for setup in SETUPS for path in (scene.root.absolute() / setup).glob("*/frame_*[0-9].png"))
    return sorted(path for path in stored if path not in listed)


def read_checked(view: View, modality: str) -> np.ndarray:
    """As `View.read`, but it also refuses values that the modality cannot have."""
    try:
        array = view.read(modality)
    except OSError as error:
        raise ChargeError(f"{view.path(modality)} cannot be read: {error.strerror or error}.") from error
    for cause in _invalid_values(modality, array, view.depth_has_holes):
        raise ChargeError(f"{view.path(modality)} holds {cause}.")
    return array


def _invalid_values(modality: str, array: np.ndarray, may_have_holes: bool) -> Iterator[str]:
    if modality == "depth" and ((array <= 0).any() if may_have_holes else not array.min() > 0):
        yield "depth that is NaN, zero or negative; the sky's depth is inf"
    if modality.startswith("flow") and np.isinf(array).any():
        yield "infinite flow; unknown flow is NaN"
    if modality in ("normals", "uv") and not np.isfinite(array).all():
        yield "values that are NaN or infinite"
