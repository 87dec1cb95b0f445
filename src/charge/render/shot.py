"""What to render: a file or a built-in shot, and how to read it."""

import ast
import hashlib
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from charge.data.files import read_json
from charge.errors import ChargeError
from charge.render.blender import shots

_SUFFIXES = (".blend", ".glb", ".gltf")


class _GltfBuffer(msgspec.Struct):
    uri: str = "data:"


class _Gltf(msgspec.Struct):
    buffers: list[_GltfBuffer] = []


@dataclass(frozen=True)
class Shot:
    source: str | Path  # a .blend, .glb or .gltf file, or a built-in shot's name
    scene: str | None = None  # by default, the one that was open when the file was saved
    clip: str | None = None  # by default, whatever plays when the file opens
    height: float | None = None  # rescale until everything in the first frame is this many metres tall
    set: str | Path | None = None  # stand the model in this built-in set or file
    at: tuple[float, float] | None = None  # where in the set, in metres
    sky: str | Path | None = None  # an equirectangular image that replaces the world
    trusted: bool = False  # let the file's scripts run
    allow_missing: bool = False  # render although textures or libraries are missing

    def __post_init__(self) -> None:
        _require_scene_file(self.source, shots.SHOTS, "shot")
        if self.set is not None:
            _require_scene_file(self.set, shots.SETS, "set")
        elif self.at is not None:
            raise ChargeError("--at names a place in a set. Give --set too.")
        if self.sky is not None and not Path(self.sky).is_file():
            raise ChargeError(f"The sky {self.sky} is missing. Give the path of an .hdr or .exr panorama.")
        if self.height is not None and not 0 < self.height < math.inf:
            raise ChargeError(f"--height must be a positive number of metres, not {self.height}.")

    @property
    def is_gltf(self) -> bool:
        return Path(self.source).suffix.lower() in (".glb", ".gltf")

    def for_worker(self) -> dict[str, Any]:
        builtin = {"builtin": self.source in shots.SHOTS, "builtin_set": self.set in shots.SETS}
        return self.portable() | builtin

    def portable(self) -> dict[str, Any]:
        """The fields as JSON, for a process in another folder."""
        return asdict(self) | {name: str(path.absolute()) for name, path in self._files().items()}

    def choices(self) -> dict[str, Any]:
        """The options that change the images, without paths: a scene is often published."""
        names = {name: path.name for name, path in self._files().items()}
        return {name: value for name, value in (asdict(self) | names).items() if name != "source"}

    def files(self, linked_files: Iterable[str]) -> list[Path]:
        """Everything that the shot is read from."""
        files = {*self._files().values(), *map(Path, linked_files)}
        for gltf in [path for path in files if path.suffix.lower() == ".gltf"]:
            uris = (buffer.uri for buffer in read_json(gltf, _Gltf).buffers)
            files.update(gltf.parent / unquote(uri) for uri in uris if not uri.startswith("data:"))
        for name, builtin in ((self.source, shots.SHOTS), (self.set, shots.SETS)):
            if name in builtin:
                files.update(_modules_of(str(name)))
        return sorted(files)

    def fingerprint(self, linked_files: Iterable[str]) -> str:
        """A hash of those files, wherever they lie, and whatever the shot's own file is called."""
        entries = set()
        for path in self.files(linked_files):
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            entries.add((digest, "" if path == Path(self.source) else path.name))
        return hashlib.sha256(ascii(sorted(entries)).encode()).hexdigest()

    def _files(self) -> dict[str, Path]:
        given = (("source", self.source, shots.SHOTS), ("set", self.set, shots.SETS), ("sky", self.sky, ()))
        return {name: Path(value) for name, value, builtin in given if value and value not in builtin}


def _modules_of(builtin: str) -> set[Path]:
    """Its module and those that it draws on, so that a change to another shot does not count as its own."""
    folder = Path(shots.__file__).parent
    found, pending = set(), [builtin]
    while pending:
        path = folder / f"{pending.pop()}.py"
        if path in found or not path.exists():
            continue
        found.add(path)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level == 1:
                pending += [node.module] if node.module else [alias.name for alias in node.names]
    return found


def _require_scene_file(source: str | Path, builtin: dict[str, str], what: str) -> None:
    if source in builtin:
        return
    remedy = f"Give a .blend, .glb or .gltf file, or a built-in {what}: {', '.join(builtin)}."
    if not Path(source).is_file():
        raise ChargeError(f"There is no {what} {source}. {remedy}")
    if Path(source).suffix.lower() not in _SUFFIXES:
        raise ChargeError(f"{source} is not a kind of file that can be a {what}. {remedy}")
