"""Calling the constructor of a method or a static model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from charge.methods.guard import Guard
from charge.methods.seeds import seed_generators
from charge.runtime.memory import MemoryMeter


class Made(NamedTuple):
    model: Any
    held_mb: float  # such as the weights that it loaded


def make(kind: type, arguments: Mapping[str, Any], seed: int, guard: Guard) -> Made:
    meter = MemoryMeter()
    seed_generators(seed)
    with guard.test_files_hidden():
        return Made(kind(**arguments), meter.held_mb())
