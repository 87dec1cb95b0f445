"""What the user asked for, checked before the hub is called."""

from collections.abc import Iterable
from dataclasses import dataclass

from charge.convert.download.cameras import SIDES
from charge.data.layout import RELEASE_TASKS
from charge.data.modalities import MODALITIES
from charge.errors import ChargeError
from charge.scoring.protocol import parse_names, require_choice

ALL = "all"
KNOWN_MODALITIES = "rgb", "dynamic_mask", "depth", "segmentation"
# The release's names for these are not documented, so they are known by a word in the file's name.
# That cannot tell flow's directions apart.
MODALITY_WORDS = {"normals": "normal", "flow": "flow", "uv": "uv"}
_FLOW_DIRECTIONS = "flow_forward", "flow_backward"


@dataclass(frozen=True)
class Selection:
    tasks: tuple[str, ...]
    every_task: bool  # then those that a scene lacks are no error
    modalities: tuple[str, ...]  # starts with rgb, and ends with `all` if every other file is wanted too
    frames: slice
    sides: tuple[str, ...]
    static: bool  # then only the static benchmark's instants, with their training views' depth

    @classmethod
    def checked(
        cls,
        tasks: str | Iterable[str],
        modalities: str | Iterable[str],
        frames: slice | None,
        views: str,
        static: bool,
    ) -> "Selection":
        known = tuple(name for name in RELEASE_TASKS if not (static and name.startswith("mono")))
        task_names = parse_names(tasks, (*known, ALL), "static task" if static else "task")
        if not task_names:
            raise ChargeError(f"No task is named. Choose from: {', '.join(known)}, {ALL}.")
        choices = *KNOWN_MODALITIES, *MODALITY_WORDS, *_FLOW_DIRECTIONS, ALL
        names = ["flow" if n in _FLOW_DIRECTIONS else n for n in parse_names(modalities, choices, "modality")]
        if not isinstance(frames, slice | None):
            raise ChargeError(f"`frames` is {frames!r}. Give a slice of positions, such as slice(0, 8).")
        require_choice(views, (ALL, *SIDES), "set of views")
        return cls(
            tasks=known if ALL in task_names else task_names,
            every_task=ALL in task_names,
            modalities=tuple(dict.fromkeys(["rgb", *names])),
            frames=frames or slice(None),
            sides=SIDES if views == ALL else (views,),
            static=static,
        )


def modality_of(suffix: str) -> str:
    """Of the file named `frame_0416` and then `suffix`, which is not the RGB image."""
    for name in KNOWN_MODALITIES[1:]:
        if suffix == MODALITIES[name].suffix:
            return name
    return next((name for name, word in MODALITY_WORDS.items() if word in suffix.lower()), "other")


def split_names(names: str | Iterable[str]) -> list[str]:
    parts = (
        part.strip() for text in ([names] if isinstance(names, str) else names) for part in text.split(",")
    )
    return list(dict.fromkeys(filter(None, parts)))
