"""Writing a task in the layout that other code reads."""

from charge.convert.exporting.export import export_task

__all__ = ["export_task"]
