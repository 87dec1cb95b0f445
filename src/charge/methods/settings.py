"""A method's settings: its constructor's defaults, then a preset, then the user's own values."""

import inspect
import random
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from charge.errors import ChargeError

PRESETS = "quick", "paper"


def resolve_settings(
    method: type, preset: str, task: str, overrides: Mapping[str, Any], seed: int
) -> dict[str, Any]:
    """Every argument for the constructor. Text among `overrides` is converted to the setting's type."""
    presets = getattr(method, "presets", None) or {name: {} for name in PRESETS}
    if preset not in (names := [name for name in presets if "/" not in name]):
        raise ChargeError(f"{method.__name__} has no preset {preset!r}. Choose from: {', '.join(names)}.")
    if not 0 <= seed < 1 << 32:
        raise ChargeError(f"--seed is {seed}. Choose 0 to {(1 << 32) - 1}.")
    if "seed" in overrides:
        raise ChargeError("The seed is not a setting. Give it with --seed.")
    parameters = inspect.signature(method).parameters.values()
    named = {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    settings = {name: p.default for name, p in named.items() if _is_plain_default(p)} | dict(presets[preset])
    settings |= presets.get(f"{preset}/{task.partition('-')[0]}", {})
    for key, value in overrides.items():
        if key not in named and not takes_any:
            choices = ", ".join(name for name in named if name != "seed") or "none"
            raise ChargeError(f"{method.__name__} has no setting {key!r}. Its settings: {choices}.")
        wanted = _type_of(method, named.get(key), settings.get(key))
        settings[key] = _parse(key, value, wanted) if isinstance(value, str) else value
    if "seed" in named:
        settings["seed"] = seed
    for name, parameter in named.items():
        if parameter.default is parameter.empty and name not in settings:
            raise ChargeError(
                f"{method.__name__} needs the setting {name!r}. Give it with --set {name}=VALUE."
            )
    return settings


def as_json(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as they read back from a file, for recording and comparing."""
    return msgspec.json.decode(msgspec.json.encode(settings, enc_hook=str, order="deterministic"))


def class_name(method: object) -> str:
    kind = method if isinstance(method, type) else type(method)
    return f"{kind.__module__}:{kind.__qualname__}"


def seed_generators(seed: int) -> None:
    """Seed the global generators, which most research code draws from."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _is_plain_default(parameter: inspect.Parameter) -> bool:
    """Others, such as functions, are left to the constructor: their text differs from run to run."""
    try:
        msgspec.json.encode(parameter.default)
    except TypeError:
        return False
    return True


def _type_of(method: type, parameter: inspect.Parameter | None, current: Any) -> Any:
    if parameter is not None and parameter.annotation is not parameter.empty:
        with suppress(NameError):  # An annotation may use names that only a type checker imports.
            return inspect.signature(method, eval_str=True).parameters[parameter.name].annotation
    if type(current) is int:
        return int | float  # An unannotated `weight=1` need not be a whole number.
    return Any if current is None else type(current)


def _parse(key: str, text: str, wanted: Any) -> Any:
    """The first reading of `text` that has the wanted type: as JSON, as it stands, or as Python's float."""
    with suppress(msgspec.DecodeError, ValueError):
        return msgspec.json.decode(text, type=wanted)
    with suppress(msgspec.DecodeError, ValueError):
        return msgspec.convert(text, wanted, strict=False, dec_hook=lambda kind, value: kind(value))
    with suppress(msgspec.DecodeError, ValueError):
        return msgspec.convert(float(text), wanted)
    raise ChargeError(
        f"--set {key}={text} does not fit that setting, whose type is {inspect.formatannotation(wanted)}. "
        "Correct the value."
    )
