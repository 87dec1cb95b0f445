"""The formats that can be imported. Each is a module with `LAYOUT`, `detect(folder)` and `read(folder)`.

`read` takes, as keywords, those of `import_scene`'s options that mean something for it.
"""

from importlib import import_module
from pathlib import Path

from charge.data.scene import Scene
from charge.errors import ChargeError

# A folder often holds what it was made from, such as a COLMAP model, so the most particular come first.
_NAMES = (
    "dycheck",
    "nerfies",
    "neural-3d-video",
    "d-nerf",
    "nerfstudio",
    "colmap",
)
FORMATS = {name: import_module(f"{__name__}.{name.replace('-', '_')}") for name in _NAMES}
_ALIASES = {"hypernerf": "nerfies", "dnerf": "d-nerf", "n3dv": "neural-3d-video"}


def find_format(folder: Path, asked: str | None) -> str:
    if not folder.is_dir():
        raise ChargeError(
            f"{folder} is not a folder. Name the folder of one scene of the data set, unpacked."
        )
    if asked is None:
        names = list(FORMATS)
    elif (name := _ALIASES.get(asked.lower(), asked.lower())) in FORMATS:
        names = [name]
    else:
        raise ChargeError(f"There is no format {asked!r}. Choose from: {', '.join(sorted(FORMATS))}.")
    for name in names:
        if FORMATS[name].detect(folder):
            return name
    if Scene(folder, manifest=None).task_names:
        raise ChargeError(f"{folder} is a scene already. Give it to the other commands as it is.")
    for child in sorted(folder.glob("[!.]*/")):
        if any(FORMATS[name].detect(child) for name in names):
            raise ChargeError(f"{folder} is a folder above the data. Name one scene, such as {child}.")
    layouts = "; ".join(f"{name} has {FORMATS[name].LAYOUT}" for name in names)
    raise ChargeError(f"{folder} is not a data set that can be imported: {layouts}. Name such a folder.")
