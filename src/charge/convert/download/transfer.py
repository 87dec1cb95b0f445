"""Fetching one file, and proving that it is the one that the hub listed."""

import hashlib
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from charge.convert.download.client import RESUME, HubError, ask_hub
from charge.convert.download.release import HubFile
from charge.errors import ChargeError

_ATTEMPTS = 3


class BadFile(ChargeError):
    """The hub does not deliver this file as it lists it, though it may deliver the others."""


def matches(path: Path, file: HubFile) -> bool:
    if not path.is_file() or path.stat().st_size != file.size:
        return False
    digest = hashlib.sha256() if len(file.digest) == 64 else hashlib.sha1(usedforsecurity=False)
    if not file.is_lfs:
        digest.update(b"blob %d\0" % file.size)
    with path.open("rb") as content:
        return hashlib.file_digest(content, lambda: digest).hexdigest() == file.digest


def is_cached(file: HubFile) -> bool:
    repository, commit, _ = file.shard
    return isinstance(try_to_load_from_cache(repository, file.path, None, commit, "dataset"), str)


def fetch(file: HubFile, folder: str | None = None) -> Path:
    """The verified file, in the hub's cache or else under `folder`. What the cache holds is not fetched."""
    repository, commit, _ = file.shard
    request = partial(
        hf_hub_download, repository, file.path, repo_type="dataset", revision=commit, local_dir=folder
    )
    for attempt in range(_ATTEMPTS):
        try:
            path = Path(ask_hub(str(file), partial(request, force_download=attempt > 0)))
        except HubError as error:
            if error.status != 404:
                raise
            raise BadFile(f"{file} is listed, but the hub does not deliver it (HTTP 404). {RESUME}") from None
        if matches(path, file):  # The client checks only the size, and trusts its cache.
            return path
    raise BadFile(
        f"{file} arrived {_ATTEMPTS} times with another checksum than the hub lists for it. "
        f"Check any proxy or mirror. {RESUME}"
    )


def place(file: HubFile, destination: Path, staging: Path, link: bool) -> None:
    """`destination` appears only once it is verified. `staging` is on its file system."""
    # A folder for each file, because the client leaves two more beside each, and clusters limit their number.
    with TemporaryDirectory(dir=staging) as folder:
        if link:
            arrived = Path(folder) / "link"
            arrived.symlink_to(fetch(file))
        else:
            arrived = fetch(file, folder)
        destination.parent.mkdir(parents=True, exist_ok=True)
        arrived.replace(destination)
