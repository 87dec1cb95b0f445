"""The first look at a shot: what moves, where the rig goes, and what the user should hear about it."""

from charge.errors import ChargeError
from charge.render.job import Job
from charge.render.placement import Placement, place_rig
from charge.render.studio import Studio, Survey
from charge.runtime.progress import notify

_HAND_HELD_RADIUS_M = (0.3, 30.0)
_NAMES_SHOWN = 6


def survey_and_place(job: Job, studio: Studio) -> tuple[Survey, Placement]:
    facts = studio.facts
    survey = studio.survey()
    if not survey.labels.anything_moves and len(facts.clips) > 1 and job.shot.clip is None:
        raise ChargeError(
            f"Cannot render {studio.shot_name}: nothing moves in the clip that it plays. "
            f"Give --clip one of: {', '.join(facts.clips)}."
        )
    placement = place_rig(studio, survey, job.rig, job.size, job.fps)
    radius = placement.settings.radius or 0
    notify(f"{studio.shot_name}: {facts.frames} frames at {job.fps} fps, seen from {radius:.3g} m.")
    if len(facts.scenes) > 1 and job.shot.scene is None:
        notify(f"Using the scene {facts.scene!r}. --scene chooses from: {list_names(facts.scenes)}.")
    if (
        len(facts.clips) > 1
        and job.shot.clip is None
        and str(job.shot.source).lower().endswith((".glb", ".gltf"))
    ):
        notify(f"Playing its first clip. --clip chooses from: {list_names(facts.clips)}.")
    if not survey.labels.anything_moves:
        notify("Nothing moves, so the rig looks at the whole scene and the dynamic masks are empty.")
    if facts.neutral_lighting:
        notify("It has no light, so it gets neutral lighting.")
    if not facts.denoised:
        notify("This Blender has no denoiser, so images keep their noise. Raise --samples.")
    if job.shot.height is None and not _HAND_HELD_RADIUS_M[0] <= radius <= _HAND_HELD_RADIUS_M[1]:
        notify(
            "That distance is unusual for a hand-held camera, whose speeds and baselines are in metres. "
            "If the file's scale is off, give the model's real height with --height."
        )
    return survey, placement


def list_names(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")
