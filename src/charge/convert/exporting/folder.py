"""Writing a plan's files. Those that are already there are kept, so a stopped export resumes."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from charge.convert.exporting.job import Content
from charge.data.export_index import INDEX_NAME, ExportIndex, read_index
from charge.data.files import visible_entries, write_atomically, write_json
from charge.data.modalities import is_whole
from charge.data.png import encode_png
from charge.data.view import View
from charge.errors import ChargeError, OtherSettingsError
from charge.runtime.parallel import map_threaded
from charge.runtime.progress import progress

_NOT_SETTINGS = frozenset({"scene", "outputs"})  # A scene may be moved.


def claim(out: Path, index: ExportIndex) -> None:
    """An export that failed before it wrote anything does not bind the folder."""
    held = [path for path in visible_entries(out) if path.name != INDEX_NAME]
    if held and not (out / INDEX_NAME).exists():
        raise OtherSettingsError(
            f"{held[0]} exists, but no export made it. Choose an empty or a new folder as --out."
        )
    if held:
        before, now = (msgspec.structs.asdict(own) for own in (read_index(out), index))
        if changed := [key for key in now if key not in _NOT_SETTINGS and before[key] != now[key]]:
            raise OtherSettingsError(
                f"{out} holds an export with other settings: its {', '.join(changed)} changed. "
                "Choose another --out, or delete it to start again."
            )
    write_json(out / INDEX_NAME, index)


def write_files(out: Path, files: Mapping[str, Content], copy: bool) -> None:
    images = {out / name: content for name, content in files.items() if isinstance(content, View)}
    for name, content in files.items():
        if not isinstance(content, View) and not (out / name).exists():
            write_atomically(out / name, content if isinstance(content, bytes) else content())
    with progress("Exporting images", len(images)) as advance:
        for _ in map_threaded(lambda path: _write_image(path, images[path], copy), images):
            advance()


def _write_image(path: Path, view: View, copy: bool) -> None:
    if not path.is_symlink() and is_whole(path):
        return
    if (view.camera.width, view.camera.height) != view.stored_size:
        write_atomically(path, encode_png(view.rgb()))
    elif copy:
        write_atomically(path, view.path().read_bytes())
    else:
        _link(path, view.path())


def _link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # The scene may have moved.
    try:
        path.symlink_to(target)
    except OSError as error:
        raise ChargeError(f"{path} cannot be made a link ({error.strerror}). Export with --copy.") from None
