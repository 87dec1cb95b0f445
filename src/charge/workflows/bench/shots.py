"""A `[shots.NAME]` table as an order to render."""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from charge.render.blender.shots import SETS, SHOTS
from charge.render.job import as_rig_settings
from charge.render.order import Order
from charge.render.shot import Shot
from charge.runtime.parsing import parse_frames, parse_size
from charge.workflows.bench.schema import Keys, ShotTable, path_in

BUILT_IN_FRAMES = {"meadow": 192, "robot": 144, "clockwork": 96, "banner": 144}  # at 96 fps


class ShotReader:
    """It adds one key at a time, so that a refusal is laid to the right one."""

    def __init__(
        self, name: str, defaults: dict[str, Any], own: dict[str, Any], keys: Keys, base: Path
    ) -> None:
        self._name, self._inherited, self._keys, self._base = name, defaults.keys() - own.keys(), keys, base
        self.table = keys.convert(f"shots.{name}", defaults | own, ShotTable)

    def order(self) -> Order:
        table = self.table
        blender = table.blender and (self._path(table.blender) if "/" in table.blender else table.blender)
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
            job = replace(job, rig=as_rig_settings(self._path(table.rig) if table.rig else None))
        with self._at("frames"):
            return replace(order, job=job, frames=parse_frames(table.frames))

    def _shot(self) -> Shot:
        table, source = self.table, self.table.source or self._name
        with self._at("source"):
            shot = Shot(source if source in SHOTS else self._path(source), table.scene, table.clip)
        values: dict[str, Any] = {
            "height": table.height,
            "set": table.set if table.set is None or table.set in SETS else self._path(table.set),
            "at": table.at,
            "sky": self._path(table.sky) if table.sky else None,
            "trusted": table.trusted,
            "allow_missing": table.allow_missing,
        }
        for field, value in values.items():
            with self._at(field):
                shot = replace(shot, **{field: value})
        return shot

    def _path(self, text: str) -> Path:
        return path_in(self._base, text)

    def _at(self, field: str) -> AbstractContextManager[None]:
        return self._keys.at(f"render.{field}" if field in self._inherited else f"shots.{self._name}.{field}")
