"""The report's folder. A new report replaces the files of the last, and touches no others."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from charge.data.files import locked, read_versioned_json, require_writable, write_atomically, write_json
from charge.errors import ChargeError

INDEX_NAME = "index.html"
_LISTING_NAME = ".charge-report.json"
_FORMAT_VERSION = 1
_OWN_NAMES = INDEX_NAME, "dataset.html", "assets", "compare", "pictures", "plots", "tables"


class _Listing(msgspec.Struct, kw_only=True):
    format_version: int = _FORMAT_VERSION
    files: list[str]


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.written: set[str] = set()

    def claim(self, name: str) -> Path:
        """The path of a file that the caller writes."""
        self.written.add(name)
        return self.root / name

    def write(self, name: str, content: str | bytes) -> str:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        write_atomically(self.claim(name), data)
        return name


def require_report_folder(root: Path) -> None:
    require_writable(root / INDEX_NAME)
    taken = [root / name for name in _OWN_NAMES if (root / name).exists()]
    if taken and not (root / _LISTING_NAME).exists():
        raise ChargeError(f"{taken[0]} exists, but no report made it. Choose another --out.")


@contextmanager
def report_folder(root: Path) -> Iterator[Folder]:
    listing, folder = root / _LISTING_NAME, Folder(root)
    with locked(root):
        earlier = read_versioned_json(listing, _Listing, _FORMAT_VERSION).files if listing.exists() else []
        write_json(listing, _Listing(files=earlier))
        # The first page is written last, so that it never stands over a mixture of two reports.
        (root / INDEX_NAME).unlink(missing_ok=True)
        try:
            yield folder
            _remove(root, set(earlier) - folder.written)
            earlier = []
        finally:
            write_json(listing, _Listing(files=sorted(folder.written.union(earlier))))


def slug(*names: str, unique: object = None) -> str:
    """A name that is safe in a file system and a link, and differs whenever `names` or `unique` do."""
    plain = re.sub(r"[^a-z0-9]+", "-", " ".join(names).lower()).strip("-")[:60]
    return f"{plain}-{hashlib.sha256(ascii((names, unique)).encode()).hexdigest()[:6]}".lstrip("-")


def _remove(root: Path, names: set[str]) -> None:
    """By walking the folder, so that an edited listing can name nothing outside it."""
    for top in _OWN_NAMES:
        for path in sorted([root / top, *(root / top).rglob("*")], reverse=True):
            if path.relative_to(root).as_posix() in names:
                path.unlink(missing_ok=True)
                if path.parent != root and not any(path.parent.iterdir()):
                    path.parent.rmdir()
