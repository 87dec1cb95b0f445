"""A hash of a plug-in's code, so that work which older code made is never taken for the present code's."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_INSTALLED = "site-packages", "dist-packages"


def code_digest(kind: type) -> str:
    """Empty for Charge's own classes, which change with its version, and where there is no source to read."""
    if _is_built_in(kind):
        return ""
    # The rest of a script or a notebook is the experiment, which may grow while the method stays the same.
    sources = [path.read_bytes() for path in source_files(kind)] or list(_functions_of(kind))
    lines = b"\0".join(sources).splitlines()  # whichever line endings a checkout has
    return hashlib.sha256(b"\n".join(lines)).hexdigest()[:16] if lines else ""


def source_files(kind: type) -> list[Path]:
    """A plug-in's whole package and, unless that is installed, whatever it imports from beside it.

    There are none for a class in a script or a notebook.
    """
    module = kind.__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    if _is_built_in(kind) or module == "__main__" or not file:
        return []
    root = Path(file).parents[module.count(".") + (Path(file).stem == "__init__")]
    files, modules = set[Path](), {module}
    while new := {path for name in modules for path in _files_named(name, root)} - files:
        files |= new
        if root.name not in _INSTALLED:
            modules = {name for path in new for name in _imported_by(path)}
    return sorted(files)


def _is_built_in(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "charge"


def _functions_of(kind: type) -> Iterator[bytes]:
    for base in kind.__mro__:
        for function in vars(base).values() if base.__module__ == kind.__module__ else ():
            with suppress(OSError, TypeError):  # It is no function, or was typed at a bare prompt.
                yield inspect.getsource(function).encode()


def _imported_by(path: Path) -> Iterator[str]:
    """Also inside functions. A name that is no module's finds no file."""
    with suppress(SyntaxError, ValueError):  # Nothing can have imported such a file.
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def _files_named(module: str, root: Path) -> set[Path]:
    package, single = root / module.partition(".")[0], root / f"{module.replace('.', '/')}.py"
    files = package.rglob("[!.]*.py") if (package / "__init__.py").exists() else [single]
    return {path for path in files if path.is_file()}
