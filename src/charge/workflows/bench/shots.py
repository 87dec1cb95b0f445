"""A `[shots.NAME]` table as an order to render."""

import re
from contextlib import AbstractContextManager
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from charge.render.blender import shots
from charge.render.job import as_rig_settings
from charge.render.order import Order
from charge.render.shot import Shot
from charge.runtime.parsing import parse_frames, parse_size
from charge.workflows.bench.schema import ShotTable
from charge.workflows.bench.suite_file import SuiteFile


def built_in_frames(source: str | Path) -> int | None:
    """At 96 fps, if it is a built-in shot that states them. Its module can only be imported in Blender."""
    text = files(shots).joinpath(f"{source}.py").read_text("utf-8") if source in shots.SHOTS else ""
    stated = re.search(r"^FRAMES = (\d+)$", text, re.MULTILINE)
    return int(stated[1]) if stated else None


class ShotReader:
    """It adds one key at a time, so that a refusal is laid to the right one."""

    def __init__(self, file: SuiteFile, name: str, defaults: dict[str, Any], own: dict[str, Any]) -> None:
        self._file, self._name, self._inherited = file, name, defaults.keys() - own.keys()
        self.table = file.convert(f"shots.{name}", defaults | own, ShotTable)

    def order(self) -> Order:
        table = self.table
        # Without a slash, it is a program on the PATH.
        blender = (
            self._file.path_of(table.blender) if table.blender and "/" in table.blender else table.blender
        )
        device = {None: "auto", True: "gpu", False: "cpu"}[table.gpu]
        order = Order.of(self._shot(), cameras=table.cameras, device=device, blender=blender)
        job = order.job
        with self._at("size"):
            job = replace(job, size=parse_size(table.size))
        with self._at("fps"):
            job = replace(job, fps=table.fps)
        with self._at("samples"):
            job = replace(job, samples=table.samples)
        with self._at("rig"):
            job = replace(job, rig=as_rig_settings(self._file.path_of(table.rig) if table.rig else None))
        with self._at("frames"):
            return replace(order, job=job, frames=parse_frames(table.frames))

    def _shot(self) -> Shot:
        table, source = self.table, self.table.source or self._name
        with self._at("source"):
            shot = Shot(
                source if source in shots.SHOTS else self._file.path_of(source), table.scene, table.clip
            )
        values: dict[str, Any] = {
            "height": table.height,
            "set": table.set
            if table.set is None or table.set in shots.SETS
            else self._file.path_of(table.set),
            "at": table.at,
            "sky": self._file.path_of(table.sky) if table.sky else None,
            "trusted": table.trusted,
            "allow_missing": table.allow_missing,
        }
        for field, value in values.items():
            with self._at(field):
                shot = replace(shot, **{field: value})
        return shot

    def _at(self, field: str) -> AbstractContextManager[None]:
        return self._file.at(f"render.{field}" if field in self._inherited else f"shots.{self._name}.{field}")
