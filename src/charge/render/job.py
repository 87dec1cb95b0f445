"""The settings that all the views of one render share."""

from dataclasses import dataclass
from pathlib import Path

from charge.data.files import read_toml
from charge.errors import ChargeError
from charge.geometry.rig_settings import RigSettings
from charge.render.shot import Shot
from charge.render.studio import Studio

_DEVICES = ("auto", "cpu", "gpu")
_LIMITS = {"--size": (4, 8192), "--fps": (1, 1000), "--samples": (1, 2**20)}


@dataclass(frozen=True)
class Job:
    shot: Shot
    size: tuple[int, int]
    fps: int
    samples: int
    rig: RigSettings
    device: str
    blender: str | Path | None

    def __post_init__(self) -> None:
        if self.device not in _DEVICES:
            raise ChargeError(f"There is no device {self.device!r}. Choose from: {', '.join(_DEVICES)}.")
        if not isinstance(self.size, tuple | list) or len(self.size) != 2:
            raise ChargeError(f"`size` is {self.size!r}. Give a width and a height, such as (256, 108).")
        given = [("--size", side) for side in self.size] + [("--fps", self.fps), ("--samples", self.samples)]
        for option, value in given:
            low, high = _LIMITS[option]
            if not (isinstance(value, int) and low <= value <= high):
                raise ChargeError(f"{option} takes whole numbers from {low} to {high}, not {value!r}.")

    def open_for_truth(self) -> Studio:
        return Studio(self.shot, self.fps, None, self.device, self.blender)

    def open_for_rgb(self) -> Studio:
        return Studio(self.shot, self.fps, self.samples, self.device, self.blender)


def as_shot(shot: Shot | str | Path) -> Shot:
    return shot if isinstance(shot, Shot) else Shot(shot)


def as_rig_settings(rig: RigSettings | str | Path | None) -> RigSettings:
    return read_toml(Path(rig), RigSettings) if isinstance(rig, str | Path) else rig or RigSettings()
