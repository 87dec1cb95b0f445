"""The release as one tree, merged from its shards. A folder is listed only when it is asked for."""

import posixpath
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from huggingface_hub import HfApi, constants
from huggingface_hub.hf_api import RepoFile

from charge.convert.download.client import HubError, ask_hub, map_calls
from charge.errors import ChargeError
from charge.runtime.progress import notify

ORGANISATION = "charge-benchmark"
INDEX = f"{ORGANISATION}/Charge"  # a model repository, which declares the licence
ROOT = "Charge_v1_0"
_TIMEOUT_S = 30


class Shard(NamedTuple):
    repository: str
    commit: str  # fixed when listing starts, so that an upload in the meantime changes nothing
    licences: tuple[str, ...]


class HubFile(NamedTuple):
    shard: Shard
    path: str  # in the repository
    size: int
    digest: str
    is_lfs: bool  # then `digest` is the content's SHA-256, and otherwise git's blob id

    def __str__(self) -> str:
        return f"{self.shard.repository}/{self.path}"


@dataclass
class Folder:
    files: dict[str, list[HubFile]] = field(default_factory=dict)  # by name, each shard's copy
    folders: dict[str, list[Shard]] = field(default_factory=dict)  # by name, the shards that have it


class Release:
    """Paths are POSIX and start at a repository's top, as in `Charge_v1_0/050_0130/Dense`."""

    def __init__(self, without: Collection[str], threads: int) -> None:
        self._api, self._threads = HfApi(), threads
        self._folders: dict[str, Folder] = {}
        self.licences = self._index_licences()
        self._shards = self._list_shards(without)

    def scenes(self) -> list[str]:
        names = sorted(name for name in self.folder(ROOT).folders if name[0].isalnum())
        if not names:
            found = ", ".join(shard.repository for shard in self._shards) or "none"
            raise ChargeError(
                f"No data set of {ORGANISATION} on {constants.ENDPOINT} has a scene under {ROOT}/. "
                f"Data sets found: {found}. Check HF_ENDPOINT, HF_TOKEN and --without."
            )
        return names

    def folder(self, path: str) -> Folder:
        """Empty if no shard has it."""
        self.list_ahead([path])
        return self._folders[path]

    def file(self, path: str) -> HubFile | None:
        folder, name = posixpath.split(path)
        copies = self.folder(folder).files.get(name)
        if not copies:
            return None
        for other in copies[1:]:
            # Digests of the two kinds cannot be compared.
            same_kind = other.is_lfs == copies[0].is_lfs
            if other.size != copies[0].size or (same_kind and other.digest != copies[0].digest):
                raise ChargeError(
                    f"{copies[0].shard.repository} and {other.shard.repository} hold different files at "
                    f"{path}. Leave one of the two repositories out with --without."
                )
        return copies[0]

    def list_ahead(self, paths: Iterable[str]) -> None:
        """List several folders at once."""
        if not (new := {path: Folder() for path in paths if path not in self._folders}):
            return
        jobs = [(shard, path) for path in new for shard in self._holders(path)]
        listings = list(map_calls(lambda job: self._list(*job), jobs, self._threads))
        for (shard, path), entries in zip(jobs, listings, strict=True):
            for name, file in entries.items():
                if file:
                    new[path].files.setdefault(name, []).append(file)
                else:
                    new[path].folders.setdefault(name, []).append(shard)
        self._folders |= new

    def forget(self, path: str) -> None:
        """Drop the listings below `path`: those of the whole release would be a million entries."""
        self._folders = {key: value for key, value in self._folders.items() if not key.startswith(f"{path}/")}

    def _holders(self, path: str) -> list[Shard]:
        parent, name = posixpath.split(path)
        return self._shards if path == ROOT else self.folder(parent).folders.get(name, [])

    def _list(self, shard: Shard, path: str) -> dict[str, HubFile | None]:
        """Each name's file, or None for a folder."""

        def entries() -> dict[str, HubFile | None]:
            tree = self._api.list_repo_tree(
                shard.repository, path, revision=shard.commit, repo_type="dataset"
            )
            return {
                posixpath.basename(entry.path): _file(shard, entry) if isinstance(entry, RepoFile) else None
                for entry in tree
            }

        try:
            return ask_hub(f"{shard.repository}/{path}", entries)
        except HubError as error:
            if path != ROOT or error.status not in (401, 403, 404):
                raise
            # Another project's repository must not block this one. A file that is then lacking is an error.
            if error.status != 404:
                notify(f"Leaving out {error}")
            return {}

    def _index_licences(self) -> tuple[str, ...]:
        try:
            index = ask_hub(
                INDEX, lambda: self._api.model_info(INDEX, timeout=_TIMEOUT_S), first_contact=True
            )
            return _licences(index.tags)
        except HubError as error:
            if error.status not in (401, 403, 404):
                raise
            return ()

    def _list_shards(self, without: Collection[str]) -> list[Shard]:
        found = ask_hub(ORGANISATION, lambda: list(self._api.list_datasets(author=ORGANISATION, full=True)))
        by_name = {info.id: info for info in found}
        unwanted = {name if "/" in name else f"{ORGANISATION}/{name}" for name in without}
        if unknown := unwanted - by_name.keys():
            raise ChargeError(
                f"--without: there is no data set {min(unknown)}. Choose from: {', '.join(sorted(by_name))}."
            )
        return [
            Shard(name, info.sha or self._commit(name), _licences(info.tags))
            for name, info in sorted(by_name.items())
            if name not in unwanted
        ]

    def _commit(self, repository: str) -> str:
        return ask_hub(repository, lambda: self._api.dataset_info(repository, timeout=_TIMEOUT_S)).sha or ""


def _file(shard: Shard, entry: RepoFile) -> HubFile:
    digest = entry.lfs.sha256 if entry.lfs else entry.blob_id
    return HubFile(shard, entry.path, entry.size, digest, entry.lfs is not None)


def _licences(tags: list[str] | None) -> tuple[str, ...]:
    return tuple(tag.removeprefix("license:") for tag in tags or () if tag.startswith("license:"))
