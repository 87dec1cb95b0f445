"""A method's settings: its constructor's defaults, then a preset, then the user's own values."""

import ast
import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from charge.data.modalities import MODALITIES
from charge.errors import ChargeError
from charge.methods.seeds import SEEDS

PRESETS = "quick", "paper"
MACHINE_SETTINGS = "device", "cache_mb"  # These are no part of the method, and may change when a run resumes.
SIDE_INPUTS = (*(name for name in MODALITIES if name != "rgb"), "flow")


def resolve_settings(
    method: type, preset: str, task: str, overrides: Mapping[str, Any], seed: int, device: str | None = None
) -> dict[str, Any]:
    """Every argument for the constructor. Text among `overrides` is converted to the setting's type."""
    if not 0 <= seed < SEEDS:
        raise ChargeError(f"--seed is {seed}. Choose 0 to {SEEDS - 1}.")
    if "seed" in overrides:
        raise ChargeError("The seed is not a setting. Give it with --seed.")
    defaults = _defaults(method)
    settings = {name: value for name, value in defaults.items() if _is_plain(value)}
    settings |= _preset(method, preset, task)
    for key, value in overrides.items():
        _require_setting(method, key)
        wanted = _type_of(method, key, settings.get(key))
        settings[key] = _parse(key, value, wanted) if isinstance(value, str) else value
    if "seed" in defaults:
        settings["seed"] = seed
    if device and "device" in defaults | settings:
        settings["device"] = device
    for name, value in defaults.items():
        if value is inspect.Parameter.empty and name not in settings:
            raise ChargeError(
                f"{method.__name__} needs the setting {name!r}. Give it with --set {name}=VALUE."
            )
    return settings


def as_json(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as they read back from a file, for recording and comparing."""
    return msgspec.json.decode(msgspec.json.encode(settings, enc_hook=str, order="deterministic"))


def restored_settings(method: type, recorded: Mapping[str, Any], device: str | None) -> dict[str, Any]:
    """The constructor's arguments from their record, in which tuples, paths and infinity lost their types."""
    defaults, settings = _defaults(method), dict(recorded)
    for key, value in recorded.items():
        _require_setting(method, key)
        default = defaults.get(key, inspect.Parameter.empty)
        has_default = default is not inspect.Parameter.empty
        if key == "device":  # The machine that trained it may have had another.
            settings[key] = device or (default if has_default else value)
        elif has_default and as_json({key: default})[key] == value:
            settings[key] = default
        else:
            with suppress(msgspec.ValidationError, TypeError):
                settings[key] = _converted(value, _type_of(method, key, default if has_default else None))
    return settings


def _defaults(method: type) -> dict[str, Any]:
    """By name, for each of the constructor's arguments: `Parameter.empty` if it has none."""
    parameters = inspect.signature(method).parameters.values()
    return {p.name: p.default for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def _preset(method: type, preset: str, task: str) -> dict[str, Any]:
    presets = getattr(method, "presets", None) or {name: {} for name in PRESETS}
    if preset not in (names := [name for name in presets if "/" not in name]):
        raise ChargeError(f"{method.__name__} has no preset {preset!r}. Choose from: {', '.join(names)}.")
    setup = task.partition("-")[0]
    return {**presets[preset], **presets.get(f"{preset}/{setup}", {})}


def _require_setting(method: type, key: str) -> None:
    takes_any = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(method).parameters.values())
    if not takes_any and key not in (names := _defaults(method)):
        choices = ", ".join(name for name in names if name != "seed") or "none"
        raise ChargeError(f"{method.__name__} has no setting {key!r}. Its settings: {choices}.")


def _is_plain(default: Any) -> bool:
    """Others, such as functions, are left to the constructor: their text differs from run to run."""
    try:
        msgspec.json.encode(default)
    except TypeError:
        return False
    return True


def _type_of(method: type, key: str, current: Any) -> Any:
    with suppress(KeyError, NameError):  # An annotation may use names that only a type checker imports.
        annotation = inspect.signature(method, eval_str=True).parameters[key].annotation
        if annotation is not inspect.Parameter.empty:
            return annotation
    if type(current) is int:
        return int | float  # An unannotated `weight=1` need not be a whole number.
    return Any if current is None else type(current)


def _converted(value: Any, wanted: Any) -> Any:
    return msgspec.convert(value, wanted, strict=False, dec_hook=lambda kind, given: kind(given))


def _parse(key: str, text: str, wanted: Any) -> Any:
    """The first reading of `text` that has the wanted type: as JSON, as Python, or as it stands."""
    with suppress(msgspec.DecodeError, ValueError):
        return msgspec.json.decode(text, type=wanted)
    with suppress(msgspec.DecodeError, ValueError, SyntaxError, TypeError):
        return msgspec.convert(ast.literal_eval(text), wanted)
    with suppress(msgspec.DecodeError, ValueError):
        return _converted(text, wanted)
    raise ChargeError(
        f"--set {key}={text} does not fit that setting, whose type is {inspect.formatannotation(wanted)}. "
        "Correct the value."
    )
