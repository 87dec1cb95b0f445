"""The first look at a shot: what moves, where the rig goes, and what the user should hear about it."""

from collections.abc import Iterator

from charge.errors import ChargeError
from charge.render.job import Job
from charge.render.placement import Placement, place_rig
from charge.render.studio import ShotFacts, Studio, Survey
from charge.runtime.progress import list_some, notify

_HAND_HELD_RADIUS_M = (0.3, 30.0)


def survey_and_place(job: Job, studio: Studio) -> tuple[Survey, Placement]:
    survey, clips = studio.survey(), studio.facts.clips
    if not survey.labels.anything_moves and len(clips) > 1 and job.shot.clip is None:
        raise ChargeError(
            f"Cannot render {studio.shot_name}: nothing moves in the clip that it plays. "
            f"Give --clip one of: {', '.join(clips)}."
        )
    placement = place_rig(studio, survey, job.rig, job.size, job.fps)
    for notice in _notices(job, studio.facts, survey, placement.settings.radius or 0):
        notify(notice)
    return survey, placement


def _notices(job: Job, facts: ShotFacts, survey: Survey, radius_m: float) -> Iterator[str]:
    shot = job.shot
    yield f"{shot.source}: {facts.frames} frames at {job.fps} fps, seen from {radius_m:.3g} m."
    if len(facts.scenes) > 1 and shot.scene is None:
        yield f"Using the scene {facts.scene!r}. --scene chooses from: {list_some(facts.scenes)}."
    if len(facts.clips) > 1 and shot.clip is None and shot.is_gltf:
        yield f"Playing its first clip. --clip chooses from: {list_some(facts.clips)}."
    if not survey.labels.anything_moves:
        yield "Nothing moves, so the rig looks at the whole scene and the dynamic masks are empty."
    if facts.neutral_lighting:
        yield "It has no light, so it gets neutral lighting."
    if not facts.denoised:
        yield "This Blender has no denoiser, so images keep their noise. Raise --samples."
    if shot.height is None and not _HAND_HELD_RADIUS_M[0] <= radius_m <= _HAND_HELD_RADIUS_M[1]:
        yield (
            "That distance is unusual for a hand-held camera, whose speeds and baselines are in metres. "
            "If the file's scale is off, give the model's real height with --height."
        )
