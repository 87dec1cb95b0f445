"""Checking a suite's methods and their settings, with as few imports as will do: torch takes seconds."""

import hashlib
import inspect
import json
import sys
from contextlib import redirect_stdout
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from charge.methods.settings import PRESETS, resolve_settings
from charge.scoring.protocol import require_choice
from charge.workflows.bench.schema import Keys


def as_setting_texts(settings: dict[str, Any]) -> dict[str, str]:
    """As `--set` would give them, so that each is checked against its setting's type."""
    return {key: it if isinstance(it, str) else json.dumps(it, default=str) for key, it in settings.items()}


def check_method(
    keys: Keys, key: str, name: str, static: bool, task: str, options: dict[str, Any], base: Path
) -> None:
    preset, settings = options["preset"], options["settings"]
    if "device" in settings:
        raise keys.error(f"{key}.settings.device", "Each job is given its device. Set `gpu` instead.")
    if name in _registry(static).BUILT_IN and preset in PRESETS and not settings:
        return
    if str(base) not in sys.path:
        sys.path.append(str(base))  # where the jobs, too, look for plug-ins
        invalidate_caches()
    with keys.at(f"{key}.{'models' if static else 'methods'}"), redirect_stdout(sys.stderr):
        found = _find(name, static)
    with keys.at(f"{key}.preset"):
        names = [it for it in getattr(found, "presets", None) or PRESETS if "/" not in it]
        require_choice(preset, names, f"preset of {name} named")
    with keys.at(f"{key}.settings"):
        resolve_settings(found, preset, task, settings, seed=0)


def code_of(name: str, static: bool) -> str:
    """A hash of the module that defines a plug-in. A built-in method changes only with Charge's version."""
    if name in _registry(static).BUILT_IN:
        return ""
    return hashlib.sha256(Path(inspect.getfile(_find(name, static))).read_bytes()).hexdigest()


def _registry(static: bool) -> ModuleType:
    return import_module("charge.methods.static.registry" if static else "charge.methods.registry")


def _find(name: str, static: bool) -> type:
    return _registry(static).find_model(name) if static else _registry(static).find_method(name)
