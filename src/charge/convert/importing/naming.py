"""Giving each view a camera whose name can be a folder's."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from pathlib import PurePosixPath

from charge.convert.importing.source import SourceView

_GENERIC_FOLDER = re.compile(r"(images|rgb)(_[0-9]+)?|\.\.|/")
_MOST_NAME_BYTES = 200


def relative(text: str) -> PurePosixPath:
    """A path as a data set's file gives it, written on any system."""
    return PurePosixPath(text.replace("\\", "/").replace("\0", "\ufffd"))


def camera_of(name: PurePosixPath) -> str:
    """The folders of an image's name, without those that say nothing."""
    return "_".join(part for part in name.parent.parts[-2:] if not _GENERIC_FOLDER.fullmatch(part))


def camera_names(views: Sequence[SourceView]) -> list[str]:
    """A camera is in one place at a time. Where a name is not, each pose becomes a camera of its own."""
    at_once = Counter((view.camera_name, view.frame) for view in views)
    crowded = {name for (name, _), count in at_once.items() if count > 1}
    stems = Counter(view.image.stem for view in views)
    seen: Counter[Hashable] = Counter()
    names: dict[Hashable, str] = {}
    taken: set[str] = set()

    def name_of(view: SourceView) -> str:
        camera: Hashable = view.camera_name
        wanted = view.camera_name
        if view.camera_name in crowded:
            place = view.camera_name, view.camera.world_from_camera.tobytes()
            seen[place, view.frame] += 1  # A second image from one place at one time is another camera's.
            camera = place, seen[place, view.frame]
            stem = view.image.stem
            wanted = f"{view.camera_name}_{stem}" if view.camera_name and stems[stem] > 1 else stem
        if camera not in names:
            names[camera] = _unused_folder_name(wanted, taken)
        return names[camera]

    return [name_of(view) for view in views]


def _unused_folder_name(wanted: str, taken: set[str]) -> str:
    """Unused whatever the case, which some file systems ignore."""
    plain = re.sub(r"[^\w-]+", "_", wanted).encode()[:_MOST_NAME_BYTES].decode(errors="ignore") or "camera"
    name = plain if plain.casefold() not in taken else f"{plain}_{len(taken)}"
    while name.casefold() in taken:
        name += "_"
    taken.add(name.casefold())
    return name
