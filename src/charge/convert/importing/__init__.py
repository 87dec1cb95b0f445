"""Turning the field's other data sets into scenes."""

from charge.convert.importing.pipeline import import_scene

__all__ = ["import_scene"]
