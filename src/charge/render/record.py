"""What a scene's manifest keeps of the job that rendered it, and holding a later job to that."""

from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec
import numpy as np

from charge.errors import ChargeError, OtherSettingsError
from charge.geometry.rig_settings import RigSettings
from charge.render.job import Job
from charge.render.plan import Coverage
from charge.render.studio import ShotFacts, Studio


class Record(msgspec.Struct, kw_only=True):
    """The manifest's `render` entry."""

    shot: str
    settings: dict[str, Any]  # everything that must stay the same for a scene to be extended
    rig_as_given: RigSettings
    blocked_cameras: list[str]
    metres_per_unit: float
    view_transform: dict[str, str | float]
    alpha_threshold: float
    neutral_lighting: bool
    missing_files: list[str]
    simulation_outcome: list[float]
    blender_versions: list[str] = []
    devices: list[str] = []
    seconds_per_view: float | None = None
    coverage: Coverage = {}

    @classmethod
    def of(cls, job: Job, facts: ShotFacts, blocked_cameras: list[str]) -> "Record":
        return cls(
            shot=Path(job.shot.source).name,
            settings=_settings(job, facts),
            rig_as_given=job.rig,
            blocked_cameras=blocked_cameras,
            metres_per_unit=facts.metres_per_unit,
            view_transform=facts.view_transform,
            alpha_threshold=facts.alpha_threshold,
            neutral_lighting=facts.neutral_lighting,
            missing_files=[PureWindowsPath(path).name for path in facts.missing],
            simulation_outcome=facts.simulation_outcome,
        )

    def credit(self, blender_version: str, device: str) -> None:
        self.blender_versions = sorted({*self.blender_versions, blender_version})
        self.devices = sorted({*self.devices, device})

    def refuse_other_settings(self, job: Job, facts: ShotFacts, placed: RigSettings, root: Path) -> None:
        now = _settings(job, facts)
        changes = [
            "the shot's files have changed"
            if name == "fingerprint"
            else f"{name} was {was}, and is now {now.get(name)}"
            for name, was in self.settings.items()
            if was != now.get(name)
        ]
        if job.rig not in (self.rig_as_given, placed):
            changes.append("the rig differs")
        if changes:
            raise OtherSettingsError(
                f"{root} was rendered with other settings: {'; '.join(changes)}. "
                "Use the same ones to extend it, or choose another --out."
            )

    def refuse_other_physics(self, studio: Studio) -> None:
        """Each process simulates anew, and views of two different simulations must never be mixed."""
        if not np.allclose(studio.facts.simulation_outcome, self.simulation_outcome, rtol=1e-6, atol=0):
            raise ChargeError(
                f"Cannot render {studio.shot_name}: its physics ends differently each time that it is "
                "simulated. Bake it in Blender, save the file, and render into a new folder."
            )


def _settings(job: Job, facts: ShotFacts) -> dict[str, Any]:
    settings = job.shot.choices() | {
        "scene": facts.scene,
        "fingerprint": job.shot.fingerprint(facts.files),
        "size": "{}x{}".format(*job.size),
        "fps": job.fps,
        "samples": job.samples,
        "denoised": facts.denoised,
        "blender": facts.blender_version.rpartition(".")[0],
    }
    return msgspec.json.decode(msgspec.json.encode(settings))  # as it will come back from the manifest
