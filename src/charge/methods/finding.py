"""Finding a class: built in, installed as an entry point, or named as `package.module:Class`."""

import sys
from collections.abc import Mapping
from functools import reduce
from importlib import import_module, invalidate_caches
from pathlib import Path

from charge.errors import ChargeError


def name_of(wanted: object) -> str:
    """What a result calls a method that was given by name, or as a class."""
    if isinstance(wanted, str):
        return wanted
    kind = wanted if isinstance(wanted, type) else type(wanted)
    return f"{kind.__module__}:{kind.__qualname__}"


def find_class(
    wanted: str | type, built_in: Mapping[str, str], group: str, what: str, functions: tuple[str, ...]
) -> type:
    """`group` is that of the entry points, and `functions` are the signatures that the class must have."""
    found = _import(_target(wanted, built_in, group, what)) if isinstance(wanted, str) else wanted
    names = (function.partition("(")[0] for function in functions)
    if isinstance(found, type) and all(callable(getattr(found, name, None)) for name in names):
        return found
    raise ChargeError(
        f"{name_of(wanted)} is not a {what}. Name a class, not an instance, with {' and '.join(functions)}."
    )


def _target(name: str, built_in: Mapping[str, str], group: str, what: str) -> str:
    if name in built_in:
        return built_in[name]
    if ":" in name:
        if str(Path.cwd()) not in sys.path:
            # Last, so that a stray file in the current directory cannot replace an installed library.
            sys.path.append(str(Path.cwd()))
        invalidate_caches()
        return name
    from importlib.metadata import entry_points  # Here, because `charge --help` lists the built-in names.

    installed = {point.name: point.value for point in entry_points(group=group)}
    if name not in installed:
        raise ChargeError(
            f"There is no {what} {name!r}. Choose from: {', '.join({**built_in, **installed})}; "
            "or name your own as package.module:Class."
        )
    return installed[name]


def _import(target: str) -> object:
    module_name, _, attribute = target.partition(":")
    if module_name.endswith(".py") or not all(part.isidentifier() for part in module_name.split(".")):
        raise ChargeError(f"{target} is not package.module:Class. Use the module's name, not its file's.")
    try:
        module = import_module(module_name)
    except ImportError as error:
        raise ChargeError(
            f"Cannot import {target}: {error}. Install what is missing, or run from its folder."
        ) from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        file, own = getattr(module, "__file__", None) or module_name, Path(f"{module_name}.py")
        is_hidden = own.exists() and own.resolve() != Path(file).resolve()
        remedy = f"It hides your {own}: rename that." if is_hidden else "Check the class's name."
        raise ChargeError(f"{file} defines no {attribute!r}. {remedy}") from None
