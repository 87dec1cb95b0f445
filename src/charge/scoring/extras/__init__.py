"""The metrics beyond the paper, which are scored only when they are named.

To add one, write a module of its name with `measure_for(task) -> Measure`, and give it a line in `EXTRAS`.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from charge.data.scene import Task
    from charge.scoring.pairs import Pair

# Made once for a task, and then called for each test view, on any thread. None is a view without a value.
Measure = Callable[["Pair"], dict[str, float | None]]


class Key(NamedTuple):
    name: str  # in a result
    heading: str
    decimals: int
    better: int  # 1 if higher is better, -1 if lower, 0 for what describes the task and is not ranked
    unit: str = ""


class Extra(NamedTuple):
    keys: list[Key]
    test_needs: tuple[str, ...] = ()  # the true modalities, besides RGB
    train_needs: tuple[str, ...] = ()
    judges: Literal["rgb", "depth"] = "rgb"  # of what a method renders


EXTRAS = {
    "psnr_seen": Extra(
        [Key("psnr_seen", "PSNR-seen", 2, 1, "dB"), Key("seen_share", "Seen", 3, 0)],
        test_needs=("depth", "dynamic_mask"),
        train_needs=("depth",),
    ),
    "flicker": Extra([Key("flicker", "Flicker", 4, -1)], test_needs=("flow_forward", "flow_backward")),
    "depth_error": Extra([Key("depth_error", "Depth error", 4, -1)], test_needs=("depth",), judges="depth"),
}


def measure_of(name: str, task: "Task") -> Measure:
    return import_module(f"{__name__}.{name}").measure_for(task)
