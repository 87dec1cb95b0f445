"""A site gets published, so it holds only the ends of paths: their beginnings name users and machines."""

import re
from pathlib import PurePath

_ROOT = r"(?:(?<![\w.:/~+-])/|\b[A-Za-z]:[/\\]+)"
_FOLDERS = re.compile(rf"{_ROOT}(?:[^\s/\\]+[/\\]+){{2,}}")


def path_ending(path: PurePath) -> str:
    return "/".join(path.parts[1:][-2:]) or path.name


def without_folders(text: str) -> str:
    """Each absolute path in it is cut down to its last part."""
    return _FOLDERS.sub("…/", text)
