"""Renders that other code made from an export, paired with their views by the export's index."""

import os
import re
from pathlib import Path, PurePosixPath

from charge.data.export_index import INDEX_NAME, ExportIndex, Output, data_digest, frame_positions, read_index
from charge.data.files import read_text
from charge.data.scene import Task
from charge.errors import ChargeError
from charge.scoring.render_files import find_files, numbered_images

# Code that descends from 3D Gaussian Splatting records its arguments here, in the model's folder.
_ARGUMENTS_NAME = "cfg_args"
_NOT_TEST_RENDERS = {
    "train/*_[0-9]*/renders": "holds renders of the training views",
    "*_[0-9]*/gt": "holds copies of the true images",
    "test/gt-rgb": "holds copies of the true images",
    "tto_test": "holds renders whose cameras were fitted to the test images",
}


def find_export(folder: Path) -> Path | None:
    """The export that the model above `folder` was trained on, or else the one that holds it."""
    return _trained_on(folder) or _export_above(folder)


def find_exported(folder: Path, export: Path, task: Task) -> tuple[dict[str, Path], ExportIndex]:
    index = _index_of(export, task)
    wanted = {view.name for view in task.test}
    paths: dict[str, Path] = {}
    for output in index.outputs:
        if not wanted.isdisjoint(output.names):
            paths |= _find_output(_locate(folder, output, alone=len(index.outputs) == 1), output, task)
    if lacking := wanted - paths.keys():
        raise ChargeError(f"{export / INDEX_NAME} does not list {min(lacking)}. Run its export again.")
    return paths, index


def _index_of(export: Path, task: Task) -> ExportIndex:
    """The export's index, if its training and test views are those of `task` or of more of its frames."""
    index, exported = read_index(export), task
    if index.task != task.name:
        raise ChargeError(
            f"{export} is an export of {index.task}, not {task.name}. Score it with that --task."
        )
    if index.frames != task.frames and index.frames:
        part = frame_positions(task, index.frames)
        exported = task.scene.task(task.name, part) if part.start < part.stop else task
        if exported.frames == index.frames and not set(task.frames) <= set(index.frames):
            raise ChargeError(
                f"{export} holds only a part of the frames. Score with --frames {part.start}:{part.stop}."
            )
    if data_digest(exported) != index.data:
        raise ChargeError(
            f"{export} was made from {index.scene}, whose cameras or images are not those of "
            f"{task.scene.root}. Score against the scene that was exported."
        )
    if index.downscale not in (1, task.downscale):
        raise ChargeError(f"{export} holds reduced images. Score it with --downscale {index.downscale}.")
    return index


def _locate(folder: Path, output: Output, alone: bool) -> Path:
    """`folder` is the other code's output folder or, if that has one set of renders, any on the way there."""
    parts = PurePosixPath(output.folder.lstrip("/")).parts
    for start in range(len(parts) if alone else min(len(parts), 1)):
        matches = sorted(path for path in folder.glob("/".join(parts[start:])) if path.is_dir())
        if len(matches) > 1:
            remedy = "Name the one to score." if alone else "Keep only the one to score."
            raise ChargeError(f"{matches[0]} and {matches[1]} both hold renders. {remedy}")
        if matches:
            return matches[0]
    if not alone:
        raise ChargeError(f"{folder / output.folder} is missing. Name the folder that holds every model.")
    return folder


def _find_output(folder: Path, output: Output, task: Task) -> dict[str, Path]:
    for pattern, content in _NOT_TEST_RENDERS.items():
        if folder.resolve().match(pattern):
            raise ChargeError(f"{folder} {content}. Name the test views' renders, in {output.folder}.")
    if (arguments := _arguments(folder)) and re.search(r"\beval=False\b", read_text(arguments)):
        raise ChargeError(f"{arguments} says that the test images were trained on. Train again with --eval.")
    if source := _trained_on(folder):
        _index_of(source, task)
    # One number too many or too few means that the others may have shifted.
    remedy = "Render the export's test views into an empty folder, with its commands.txt."
    expected = {name for names in output.names.values() for name in names}
    for stem, paths in numbered_images(folder).items():
        if stem not in expected:
            raise ChargeError(
                f"{paths[0]} is not one of the export's {len(output.names)} test views. {remedy}"
            )
    return find_files(folder, output.names, remedy)


def _arguments(folder: Path) -> Path | None:
    return next(
        (path for at in (folder, *folder.parents[:3]) if (path := at / _ARGUMENTS_NAME).is_file()), None
    )


def _trained_on(folder: Path) -> Path | None:
    arguments = _arguments(folder)
    match = arguments and re.search(r"""\bsource_path=(['"])(.+?)\1""", read_text(arguments))
    # A relative path was relative to a working directory that is not recorded.
    return _export_above(Path(match[2])) if match and Path(match[2]).is_absolute() else None


def _export_above(folder: Path) -> Path | None:
    # Not `Path.is_file`, which raises below a folder that another user keeps closed.
    return next((at for at in (folder, *folder.parents) if os.access(at / INDEX_NAME, os.R_OK)), None)
