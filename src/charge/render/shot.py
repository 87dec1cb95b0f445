"""What to render: a file or a built-in shot, and how to read it."""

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
        if self.source in shots.SHOTS or self.set in shots.SETS:
            files.update(Path(shots.__file__).parent.glob("*.py"))
        return sorted(files)

    def fingerprint(self, linked_files: Iterable[str]) -> str:
        """A hash of those files, wherever they lie."""
        digests = set()
        if self.source in shots.SHOTS or self.set in shots.SETS:
            digests.add(str(self.source) if self.source in shots.SHOTS else "")
        for path in self.files(linked_files):
            with path.open("rb") as file:
                digests.add(hashlib.file_digest(file, "sha256").hexdigest())
        return hashlib.sha256(" ".join(sorted(digests)).encode()).hexdigest()

    def _files(self) -> dict[str, Path]:
        given = (("source", self.source, shots.SHOTS), ("set", self.set, shots.SETS), ("sky", self.sky, ()))
        return {name: Path(value) for name, value, builtin in given if value and value not in builtin}


def _require_scene_file(source: str | Path, builtin: dict[str, str], what: str) -> None:
    if source in builtin:
        return
    remedy = f"Give a .blend, .glb or .gltf file, or a built-in {what}: {', '.join(builtin)}."
    if not Path(source).is_file():
        raise ChargeError(f"There is no {what} {source}. {remedy}")
    if Path(source).suffix.lower() not in _SUFFIXES:
        raise ChargeError(f"{source} is not a kind of file that can be a {what}. {remedy}")
