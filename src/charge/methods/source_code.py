"""A hash of a plug-in's code, so that work which older code made is never taken for the present code's."""

import hashlib
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_IMPORT = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w[\w.]*)", re.MULTILINE)
_INSTALLED = "site-packages", "dist-packages"


def code_digest(kind: type) -> str:
    """Empty for Charge's own classes, which change with its version, and where there is no source to read."""
    if kind.__module__.partition(".")[0] == "charge":
        return ""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    # The rest of a script or a notebook is the experiment, which may grow while the method stays the same.
    is_script = kind.__module__ == "__main__" or not file
    sources = list(_functions_of(kind) if is_script else _files_of(kind.__module__, Path(str(file))))
    return hashlib.sha256(b"\0".join(sources)).hexdigest()[:16] if sources else ""


def _functions_of(kind: type) -> Iterator[bytes]:
    for base in kind.__mro__:
        for function in vars(base).values() if base.__module__ == kind.__module__ else ():
            with suppress(OSError, TypeError):  # It is no function, or was typed at a bare prompt.
                yield inspect.getsource(function).encode()


def _files_of(module: str, file: Path) -> Iterator[bytes]:
    """The module's whole package and, unless that is installed, whatever it imports from beside it."""
    root = file.parents[module.count(".") + (file.stem == "__init__")]
    sources: dict[Path, bytes] = {}
    pending = {module}
    while pending:
        for path in _files_named(pending.pop(), root) - sources.keys():
            sources[path] = b"\n".join(path.read_bytes().splitlines())
            if root.name not in _INSTALLED:
                pending.update(name.decode() for name in _IMPORT.findall(sources[path]))
    return (sources[path] for path in sorted(sources))


def _files_named(module: str, root: Path) -> set[Path]:
    package, single = root / module.partition(".")[0], root / f"{module.replace('.', '/')}.py"
    files = package.rglob("[!.]*.py") if (package / "__init__.py").exists() else [single]
    return {path for path in files if path.is_file()}
