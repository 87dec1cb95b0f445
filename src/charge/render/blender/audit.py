"""Finding what would make Blender render a shot wrongly without a word: lost files and blocked scripts."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy

from .channel import Refusal

_FILE_KINDS = ("IMAGE", "VOLUME", "CACHEFILE", "MOVIECLIP", "FONT")


def used_data() -> set[Any]:
    """Every data-block that the scene reaches, so that leftovers in the file do not count."""
    uses: dict[Any, list[Any]] = {}
    for block, users in bpy.data.user_map().items():
        for user in users:
            uses.setdefault(user, []).append(block)
    reached, pending = set(), [bpy.context.scene]
    while pending:
        block = pending.pop()
        if block not in reached:
            reached.add(block)
            pending += uses.get(block, [])
    return reached


def external_files(blocks: set[Any], decode_images: bool) -> tuple[list[str], list[str]]:
    """The files that the blocks are read from, and a description of each that is missing."""
    found, missing = set(), set()
    for block in blocks:
        if block.is_missing:
            library = _path(block.library)
            missing.add(f"{block.name!r} in {library}" if library.is_file() else f"library {library}")
        elif block.library and not block.library.packed_file:
            found.add(str(_path(block.library)))
        for path in _own_files(block):
            if not path.is_file():
                missing.add(str(path))
            elif decode_images and block.id_type == "IMAGE" and not _decodes(block):
                missing.add(f"{path} (unreadable)")
            else:
                found.add(str(path))
    return sorted(found), sorted(missing)


def refuse_blocked_scripts(blocks: set[Any]) -> None:
    """Call after a frame change, which is when Blender finds out that a driver needs Python."""
    blocked = [f"the script {text.name!r}" for text in bpy.data.texts if text.use_module and _is_hook(text)]
    if bpy.app.autoexec_fail:
        for block in blocks:
            for owner in (block, getattr(block, "node_tree", None)):
                for curve in getattr(getattr(owner, "animation_data", None), "drivers", ()):
                    driver = curve.driver
                    if driver.type == "SCRIPTED" and not (driver.is_valid or driver.is_simple_expression):
                        blocked.append(f"the driver {driver.expression!r} of {block.name}.{curve.data_path}")
    if bpy.context.scene.cycles.shading_system:
        blocked.append("its Open Shading Language shaders")
    if blocked:
        raise Refusal(
            f"it needs scripts, which are switched off: {'; '.join(sorted(blocked))}. "
            "If you trust the file, pass --trusted."
        )


def _is_hook(text: Any) -> bool:
    """Most registered scripts only draw a rig's buttons. One that installs a handler can move things."""
    return "handlers" in text.as_string()


def _decodes(image: Any) -> bool:
    width = image.size[0]  # asking loads it
    image.buffers_free()
    return bool(width) or image.source == "SEQUENCE"


def _path(block: Any) -> Path:
    # A library's own path is relative to the main file, even when another library links it.
    library = None if isinstance(block, bpy.types.Library) else block.library
    return Path(os.path.normpath(bpy.path.abspath(block.filepath, library=library).replace("\\", "/")))


def _own_files(block: Any) -> Iterator[Path]:
    if block.id_type not in _FILE_KINDS:
        return
    source = getattr(block, "source", "FILE")
    if getattr(block, "packed_file", None) or source in ("GENERATED", "VIEWER"):
        return
    if source == "TILED":
        yield from (Path(str(_path(block)).replace("<UDIM>", str(tile.number))) for tile in block.tiles)
    elif block.filepath not in ("", "<builtin>"):
        yield _path(block)
