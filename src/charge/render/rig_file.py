"""A rig as TOML, with each figure's meaning beside it."""

from typing import get_args

import msgspec

from charge.geometry.rig_settings import RigSettings

_HEADER = """\
# A camera rig for `charge render --rig`. Angles are in degrees, and Z is up.
# Change any line. Delete one to get its default, or to have it chosen from the shot again.
"""


def rig_as_toml(settings: RigSettings) -> str:
    return "\n".join([_HEADER, *_lines(settings), ""])


def _lines(section: msgspec.Struct) -> list[str]:
    lines = []
    for field in msgspec.structs.fields(section):
        value = getattr(section, field.name)
        if isinstance(value, msgspec.Struct):
            lines += ["", f"[{field.name}]", *_lines(value)]
        else:
            assignment = f"{field.name} = {list(value) if isinstance(value, tuple) else value}"
            lines.append(f"{assignment:<28}  # {get_args(field.type)[1].description}")
    return lines
