"""A request to render: the job's settings, and which of its views are wanted."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from charge.errors import ChargeError
from charge.geometry.rig_settings import RigSettings
from charge.render.defaults import DEFAULT_FPS, DEFAULT_SAMPLES, DEFAULT_SIZE, SETUPS
from charge.render.job import Job, as_rig_settings, as_shot
from charge.render.shot import Shot


@dataclass(frozen=True)
class Order:
    job: Job
    setups: Sequence[str]
    frames: slice | None
    cameras: str  # globs, separated by commas

    def __post_init__(self) -> None:
        if not self.setups or not set(self.setups) <= set(SETUPS):
            raise ChargeError(f"--setup takes some of {', '.join(SETUPS)}, not {','.join(self.setups)!r}.")

    @classmethod
    def of(
        cls,
        shot: Shot | str | Path,
        *,
        setups: str | Sequence[str] = SETUPS,
        size: tuple[int, int] = DEFAULT_SIZE,
        fps: int = DEFAULT_FPS,
        frames: slice | None = None,
        samples: int = DEFAULT_SAMPLES,
        cameras: str = "*",
        rig: RigSettings | str | Path | None = None,
        device: str = "auto",
        blender: str | Path | None = None,
    ) -> "Order":
        """From the options of `charge.render_scene`."""
        job = Job(as_shot(shot), size, fps, samples, as_rig_settings(rig), device, blender)
        names = setups.split(",") if isinstance(setups, str) else setups
        return cls(job, [name.strip().lower() for name in names], frames, cameras)
