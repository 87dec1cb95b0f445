"""Seeding the global generators, which most research code draws from."""

import random
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import numpy as np

SEEDS = 1 << 32  # NumPy's global generator takes no more


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % SEEDS)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
        return
    _TorchSeeder.seed = seed
    if _TorchSeeder not in sys.meta_path:
        sys.meta_path.insert(0, _TorchSeeder)


class _TorchSeeder:
    """Seeds torch as it is imported, for a method that does that inside a function.

    Importing it beforehand would cost every other method seconds and 200 MB.
    """

    seed = 0

    @classmethod
    def find_spec(cls, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        spec: Any = PathFinder.find_spec(name) if name == "torch" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(torch: ModuleType) -> None:
                execute(torch)
                torch.manual_seed(cls.seed)

            spec.loader.exec_module = execute_and_seed
        return spec
