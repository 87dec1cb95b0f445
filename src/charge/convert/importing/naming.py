"""Giving each view a frame, and a camera whose name can be a folder's."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from charge.convert.importing.source import SourceView
from charge.errors import ChargeError

_GENERIC_FOLDER = re.compile(r"(images|rgb)(_[0-9]+)?|\.\.|/")
_NUMBERED = re.compile(r"(.*?)[-_. ]*([0-9]+)")
_MOST_NAME_BYTES = 200


def relative(text: str) -> PurePosixPath:
    """A path as a data set's file gives it, written on any system."""
    return PurePosixPath(text.replace("\\", "/").replace("\0", "\ufffd"))


def camera_of(name: PurePosixPath) -> str:
    """The folders of an image's name, without those that say nothing."""
    return "_".join(part for part in name.parent.parts[-2:] if not _GENERIC_FOLDER.fullmatch(part))


def as_video_frame(view: SourceView) -> SourceView:
    """`left/0012.png` and `left_0012.png` are both frame 12 of the camera `left`."""
    if not (match := _NUMBERED.fullmatch(view.image.stem)):
        raise ChargeError(
            f"{view.image} has no frame number at the end of its name. "
            "Number the images, or leave out --fps to import a still scene."
        )
    return replace(view, camera_name=view.camera_name or match[1], frame=int(match[2]))


def with_frames_by_time(views: Sequence[SourceView]) -> tuple[list[SourceView], dict[int, float]]:
    """Where views state times, the distinct times are the frames, in order."""
    timed = [(view, view.time_s) for view in views if view.time_s is not None]
    if not timed:
        return list(views), {}
    if len(timed) < len(views):
        image = next(view.image for view in views if view.time_s is None)
        raise ChargeError(f"{image} has no `time`, though other frames have. Give it for all or for none.")
    times_s = dict(enumerate(sorted({time_s for _, time_s in timed})))
    frames = {time_s: frame for frame, time_s in times_s.items()}
    return [replace(view, frame=frames[time_s]) for view, time_s in timed], times_s


def camera_names(views: Sequence[SourceView]) -> list[str]:
    """A camera is in one place at a time. Where a name is not, each pose becomes a camera of its own."""
    at_once = Counter((view.camera_name, view.frame) for view in views)
    crowded = {name for (name, _), count in at_once.items() if count > 1}
    stems = Counter(view.image.stem for view in views)
    repeats: dict[object, int] = defaultdict(int)
    names: dict[object, str] = {}
    taken: set[str] = set()

    def name_of(view: SourceView) -> str:
        key: object = view.camera_name
        wanted = view.camera_name
        if view.camera_name in crowded:
            place = view.camera_name, view.camera.world_from_camera.tobytes()
            repeats[place, view.frame] += 1
            key = place, repeats[place, view.frame]
            wanted = _after_image(view.image, view.camera_name if stems[view.image.stem] > 1 else "")
        if key not in names:
            names[key] = _unused_folder_name(wanted, taken)
        return names[key]

    return [name_of(view) for view in views]


def _after_image(image: Path, folder: str) -> str:
    return f"{folder}_{image.stem}" if folder else image.stem


def _unused_folder_name(wanted: str, taken: set[str]) -> str:
    """Unused whatever the case, which some file systems ignore."""
    plain = re.sub(r"[^\w-]+", "_", wanted).encode()[:_MOST_NAME_BYTES].decode(errors="ignore") or "camera"
    name = plain if plain.casefold() not in taken else f"{plain}_{len(taken)}"
    while name.casefold() in taken:
        name += "_"
    taken.add(name.casefold())
    return name
