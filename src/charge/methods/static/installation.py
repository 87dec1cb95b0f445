"""Where the user has installed a model: named by options, or once in a settings file."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import msgspec
from platformdirs import user_config_path

from charge.data.files import read_toml
from charge.errors import ChargeError


@dataclass(frozen=True)
class Release:
    """What its makers publish."""

    name: str
    repository: str
    tested_commit: str
    licence: str
    weights: str  # on huggingface.co
    module: str  # the file of its class, in a checkout


@dataclass(frozen=True)
class Installation:
    python: Path
    checkout: Path
    weights: str  # a folder, or a repository on huggingface.co

    def commit(self) -> str:
        if not ((self.checkout / ".git").exists() and shutil.which("git")):
            return "unknown"
        command = ["git", "-C", str(self.checkout), "rev-parse", "HEAD"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or "unknown"


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    python: str | None = None
    checkout: str | None = None
    weights: str | None = None


def settings_path() -> Path:
    return Path(os.environ.get("CHARGE_MODELS") or user_config_path("charge") / "models.toml")


def find_installation(
    release: Release, python: str | None, checkout: str | None, weights: str | None
) -> Installation:
    """An option's path starts from the working directory, and the file's from its own folder."""
    path = settings_path()
    is_expected = path.exists() or os.environ.get("CHARGE_MODELS")
    entry = (read_toml(path, dict[str, _Entry]) if is_expected else {}).get(release.name, _Entry())

    def located(option: str | None, stored: str | None) -> Path | None:
        # Links are not followed: a virtual environment's Python is one.
        text, start = (option, Path()) if option else (stored, path.parent)
        # Not `Path.expanduser`, which raises at `~envs/vggt`.
        return (start / os.path.expanduser(text)).absolute() if text else None  # noqa: PTH111

    executable, folder = located(python, entry.python), located(checkout, entry.checkout)
    if executable is None or folder is None:
        raise ChargeError(
            f"{release.name} is not set up. Install it from {release.repository} as its makers say, in an "
            "environment of its own. Then name that environment's Python and the checkout with --python "
            f"and --checkout, or once as python and checkout under [{release.name}] in {path}. "
            f"Tested with commit {release.tested_commit[:7]}. Licence: {release.licence}"
        )
    if not (executable.is_file() and os.access(executable, os.X_OK)):
        raise ChargeError(
            f"{executable} is not a program. Name the bin/python of {release.name}'s environment."
        )
    if not (folder / release.module).is_file():
        raise ChargeError(
            f"{folder} is not a checkout of {release.name}: it has no {release.module}. "
            f"Name the top folder of a clone of {release.repository}."
        )
    local = located(weights, entry.weights)
    if local and local.is_file():
        raise ChargeError(f"{local} is a file. Name the folder that holds model.safetensors and config.json.")
    source = str(local) if local and local.is_dir() else weights or entry.weights or release.weights
    return Installation(executable, folder, source)
