"""What a scene's manifest says of its render: the settings, the rig, and the views that are finished."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from charge import __version__
from charge.data.files import visible_entries
from charge.data.manifest import MANIFEST_NAME, Manifest, read_manifest, write_manifest
from charge.errors import ChargeError, OtherSettingsError
from charge.geometry.rig import Rig
from charge.geometry.rig_settings import RigSettings
from charge.render import plan
from charge.render.job import Job
from charge.render.labels import Labels
from charge.render.order import Order
from charge.render.record import Record
from charge.render.scouting import survey_and_place
from charge.render.studio import Studio


@dataclass(frozen=True)
class Ledger:
    root: Path
    manifest: Manifest
    record: Record
    rig: Rig

    @classmethod
    def read(cls, root: Path, job: Job) -> "Ledger | None":
        if not (manifest := read_manifest(root)):
            return None
        try:
            record = msgspec.convert(manifest.render, Record)
            placed = msgspec.convert(manifest.rig, RigSettings)
        except msgspec.ValidationError as error:
            raise OtherSettingsError(
                f"{root / MANIFEST_NAME} does not describe a render ({error}). Choose another --out."
            ) from None
        return cls(root, manifest, record, Rig(placed, *job.size, job.fps, manifest.shot_frames))

    @classmethod
    def begin(cls, root: Path, job: Job, studio: Studio) -> tuple["Ledger", Labels]:
        if visible_entries(root):
            raise OtherSettingsError(
                f"{root} holds files that are not a rendered scene. Choose another --out."
            )
        survey, placement = survey_and_place(job, studio)
        rig = Rig(placement.settings, *job.size, job.fps, studio.facts.frames)
        manifest = Manifest(
            charge_version=__version__,
            fps=job.fps,
            shot_frames=studio.facts.frames,
            objects=survey.labels.objects,
            task_cameras={task: (len(train), len(test)) for task, (train, test) in rig.tasks.items()},
            rig=msgspec.to_builtins(placement.settings),
        )
        return cls(root, manifest, Record.of(job, studio.facts, placement.blocked), rig), survey.labels

    def refuse_another_shot(self, job: Job, studio: Studio) -> None:
        self.record.refuse_other_settings(job, studio.facts, self.rig.settings, self.root)
        self.record.refuse_other_physics(studio)

    def labels_for(self, views: list[plan.PendingView], studio: Studio) -> Labels | None:
        """They take a pass through the whole shot, so there are none unless ground truth is missing."""
        if not any(view.lacks_truth for view in views):
            return None
        labels = studio.survey().labels
        if labels.objects != self.manifest.objects:
            raise ChargeError(
                f"{studio.shot_name} has other objects than {self.root / MANIFEST_NAME} lists. "
                "Choose another --out."
            )
        return labels

    def select(self, order: Order) -> tuple[dict[str, list[str]], range]:
        """The cameras by setup, and the frames."""
        frames = plan.select_frames(order.frames, self.manifest.shot_frames, order.job.fps)
        return plan.select_cameras(self.rig, order.setups, order.cameras), frames

    def pending(self, order: Order) -> list[plan.PendingView]:
        return list(plan.pending_views(self.root, self.rig, plan.views_of(*self.select(order))))

    def save(self) -> None:
        self.manifest.render = msgspec.to_builtins(self.record)
        write_manifest(self.root, self.manifest)

    def publish(self, order: Order) -> None:
        self.record.coverage = plan.extend(self.record.coverage, *self.select(order))
        self.save()
        plan.publish(self.root, self.rig, self.record.coverage)
