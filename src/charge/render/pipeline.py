"""Rendering a shot into a scene folder, or going on with one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic

import msgspec

from charge import __version__
from charge.data.files import locked
from charge.data.manifest import MANIFEST_NAME, Manifest, read_manifest, write_manifest
from charge.errors import ChargeError
from charge.geometry.rig import Rig
from charge.geometry.rig_settings import RigSettings
from charge.render import plan
from charge.render.defaults import DEFAULT_FPS, DEFAULT_SAMPLES, DEFAULT_SIZE, SETUPS
from charge.render.forecast import Forecast
from charge.render.job import Job, Record, as_rig_settings, as_shot
from charge.render.labels import Labels
from charge.render.plan import PendingView
from charge.render.scouting import list_names, survey_and_place
from charge.render.shooting import shoot_rgb, shoot_truth
from charge.render.shot import Shot
from charge.render.studio import Studio
from charge.runtime.progress import notify, progress

_CHUNK_VIEWS = 1000  # then Blender starts afresh, so that nothing it leaks can pile up
_FIRST_CHUNK_PIXELS = 20_000_000  # few enough to reach the RGB, and so a forecast, within seconds


def render_scene(
    shot: Shot | str | Path,
    out: str | Path,
    *,
    setups: Sequence[str] = SETUPS,
    size: tuple[int, int] = DEFAULT_SIZE,
    fps: int = DEFAULT_FPS,
    frames: slice | None = None,
    samples: int = DEFAULT_SAMPLES,
    cameras: str = "*",
    rig: RigSettings | str | Path | None = None,
    device: str = "auto",
    blender: str | Path | None = None,
) -> Path:
    """Render whatever the scene at `out` still lacks of the chosen setups, cameras and frames.

    `cameras` is a comma-separated list of globs. Returns `out`.
    """
    if isinstance(setups, str) or not setups or not set(setups) <= set(SETUPS):
        raise ChargeError(f"--setup takes a list of some of {', '.join(SETUPS)}, not {setups!r}.")
    job = Job(as_shot(shot), size, fps, samples, as_rig_settings(rig), device, blender)
    root = Path(out)
    with job.open_for_truth() as studio:
        frame_range = plan.select_frames(frames, studio.facts.frames, fps)
        is_new = not root.exists()
        try:
            with locked(root):
                _Production(job, studio, root).run(
                    setups, [it.strip() for it in cameras.split(",")], frame_range
                )
        finally:
            if is_new:
                with suppress(OSError):
                    root.rmdir()  # only if nothing was written
    return root


class _Production:
    def __init__(self, job: Job, studio: Studio, root: Path) -> None:
        self._job, self._studio, self._root = job, studio, root
        self._labels: Labels | None = None
        if manifest := read_manifest(root):
            self._manifest = manifest
            try:
                self._record = msgspec.convert(manifest.render, Record)
                placed = msgspec.convert(manifest.rig, RigSettings)
            except msgspec.ValidationError as error:
                raise ChargeError(
                    f"{root / MANIFEST_NAME} does not describe a render ({error}). Choose another --out."
                ) from None
            self._record.refuse_other_settings(job, studio.facts, placed, root)
            self._record.refuse_other_physics(studio)
            self._rig = Rig(placed, *job.size, job.fps, manifest.shot_frames)
        else:
            self._begin()

    def run(self, setups: Sequence[str], patterns: Sequence[str], frames: range) -> None:
        record = self._record
        selected = plan.select_cameras(self._rig, setups, patterns)
        self._refuse_blocked({name for names in selected.values() for name in names})
        if views := list(plan.pending_views(self._root, self._rig, selected, frames)):
            facts = self._studio.facts
            record.blender_versions = sorted({*record.blender_versions, facts.blender_version})
            record.devices = sorted({*record.devices, facts.device})
            self._save_manifest()
            notify(f"Rendering {len(views)} view{'s' * (len(views) > 1)} on the {facts.device}.")
            started = monotonic()
            self._shoot(views)
            record.seconds_per_view = record.seconds_per_view or round(
                (monotonic() - started) / len(views), 3
            )
        else:
            notify("All of these views are already rendered.")
        record.coverage = plan.extend(record.coverage, selected, frames)
        self._save_manifest()
        plan.publish(self._root, self._rig, record.coverage)

    def _begin(self) -> None:
        job, facts = self._job, self._studio.facts
        if any(not path.name.startswith(".") for path in self._root.iterdir()):
            raise ChargeError(
                f"{self._root} holds files that are not a rendered scene. Choose another --out."
            )
        survey, placement = survey_and_place(job, self._studio)
        self._labels = survey.labels
        self._rig = Rig(placement.settings, *job.size, job.fps, facts.frames)
        self._record = Record.of(job, facts, placement.blocked)
        self._manifest = Manifest(
            charge_version=__version__,
            fps=job.fps,
            shot_frames=facts.frames,
            objects=survey.labels.objects,
            task_cameras={task: (len(train), len(test)) for task, (train, test) in self._rig.tasks.items()},
            rig=msgspec.to_builtins(placement.settings),
        )

    def _refuse_blocked(self, wanted: set[str]) -> None:
        if blocked := [name for name in self._record.blocked_cameras if name in wanted]:
            problem = f"{list_names(blocked)} would start inside or behind geometry"
            if self._job.rig != self._rig.settings:
                raise ChargeError(
                    f"Cannot render {self._studio.shot_name}: wherever the rig was tried, {problem}. Run "
                    "`charge rig`, adjust the file that it writes, and pass it with --rig."
                )
            notify(f"With this rig, {problem}.")

    def _save_manifest(self) -> None:
        self._manifest.render = msgspec.to_builtins(self._record)
        write_manifest(self._root, self._manifest)

    def _shoot(self, views: list[PendingView]) -> None:
        """Only one Blender runs at a time: a film's scene can fill a machine's memory."""
        forecast = Forecast(views)
        if self._labels is None and any(view.missing != {"rgb"} for view in views):
            self._labels = self._survey_again()
        with progress("Rendering", len(views)) as advance:
            for number, chunk in enumerate(self._chunks(views)):
                if needy := [view for view in chunk if view.missing != {"rgb"}]:
                    assert self._labels is not None
                    with self._job.open_for_truth() if number else self._studio as studio:
                        self._record.refuse_other_physics(studio)
                        for view in shoot_truth(studio, self._rig, self._labels, needy):
                            forecast.truth_written()
                            if "rgb" not in view.missing:
                                advance()
                self._studio.close()
                if needy := [view for view in chunk if "rgb" in view.missing]:
                    with self._job.open_for_rgb() as studio:
                        self._record.refuse_other_physics(studio)
                        for view in shoot_rgb(studio, self._rig, needy):
                            forecast.rgb_written(view)
                            advance()

    def _survey_again(self) -> Labels:
        labels = self._studio.survey().labels
        if labels.objects != self._manifest.objects:
            raise ChargeError(
                f"{self._studio.shot_name} has other objects than {self._root / MANIFEST_NAME} lists. "
                "Choose another --out."
            )
        return labels

    def _chunks(self, views: list[PendingView]) -> Iterator[list[PendingView]]:
        width, height = self._job.size
        first = min(max(_FIRST_CHUNK_PIXELS // (width * height), 4), _CHUNK_VIEWS)
        yield views[:first]
        for start in range(first, len(views), _CHUNK_VIEWS):
            yield views[start : start + _CHUNK_VIEWS]
