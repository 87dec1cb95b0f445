"""Checking a whole scene, one view at a time."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from charge.data.modalities import ALL_MODALITIES, MODALITIES
from charge.data.scene import Scene, open_scene
from charge.data.view import View
from charge.errors import ChargeError
from charge.runtime.parallel import map_threaded, usable_cores
from charge.runtime.progress import progress
from charge.scoring.check.between_views import evidence_across_cameras, evidence_over_time
from charge.scoring.check.files import expected_modalities, file_problem, open_tasks, unlisted_images
from charge.scoring.check.rules import FILES, MASK, MASK_SHAPE, RULES, Evidence, Judge, Problem
from charge.scoring.check.within_view import DecodedView, evidence_within
from charge.scoring.inventory import Inventory, Track
from charge.scoring.truth import refuse_zero_one_masks

_MOST_THREADS = 8  # each holds two decoded views, 200 MB at full size
# Each camera is compared with these others, in the files' order: in Dense, its row's and column's neighbours.
_PARTNER_OFFSETS = (-5, -1, 1, 5)
# Relative. Our depth is exact at the pixel's centre; where others sample theirs is not known.
_OWN_DEPTH_TOLERANCE, _OTHER_DEPTH_TOLERANCE = 3e-4, 2e-3
_SENSOR_DEPTH_TOLERANCE = 0.1


class CheckReport(msgspec.Struct, kw_only=True):
    scene: str
    ok: bool
    views: int
    files: int
    rules: dict[str, str]  # for each rule: "passed", "failed", or "not judged" for want of data
    problems: list[Problem]
    notes: list[str]


class _Job(NamedTuple):
    track: Track
    view: View
    modalities: set[str]  # that it must have
    partners: list[View]  # other cameras' views of its frame, whose depth must agree with its own


def check_scene(scene: Scene | str | os.PathLike[str]) -> CheckReport:
    """Decode every file, and compare cameras, depth, normals, flow and masks. Faults are not raised."""
    scene = scene if isinstance(scene, Scene) else open_scene(scene)
    tasks, problems = open_tasks(scene)
    inventory = Inventory(tasks)
    expected = expected_modalities(scene, inventory)
    notes = list(_absences(scene, inventory, expected))

    if not problems and (unlisted := unlisted_images(scene, inventory)):
        cause = f"{unlisted[0]} is one of {len(unlisted)} images that no transforms file lists."
        if scene.is_rendered:
            problems.append(file_problem(f"{cause} Run the render command again.", unlisted[0]))
        else:
            notes.append(f"{cause} They were not checked.")
    for path in dict.fromkeys(view.path() for view in inventory.conflicts):
        problems.append(file_problem(f"{path} has another camera or frame in each task that lists it.", path))

    judge, jobs = Judge(), _jobs(inventory, expected)
    file_problems, empty_views = _check_views(scene, jobs, judge)
    if empty_views:
        notes.append(f"{empty_views:,} of {len(jobs):,} views show nothing but sky.")
    problems += file_problems
    if not problems:  # so every mask can be read
        problems += _zero_one_masks(inventory)
    problems += judge.problems()
    return CheckReport(
        scene=str(scene.root),
        ok=not problems,
        views=len(jobs),
        files=sum(len(job.modalities) for job in jobs),
        rules=_verdicts(scene, judge, problems),
        problems=problems,
        notes=notes,
    )


def _zero_one_masks(inventory: Inventory) -> list[Problem]:
    try:
        refuse_zero_one_masks(view for view in inventory.views if view.has("dynamic_mask"))
    except ChargeError as error:
        return [file_problem(error)]
    return []


def _verdicts(scene: Scene, judge: Judge, problems: list[Problem]) -> dict[str, str]:
    verdicts = dict.fromkeys(RULES, "not judged")
    del verdicts[(MASK_SHAPE if scene.manifest and scene.manifest.objects else MASK).name]
    verdicts |= dict.fromkeys({FILES.name, *judge.rules_applied()}, "passed")
    return verdicts | {problem.rule: "failed" for problem in problems}


def _absences(scene: Scene, inventory: Inventory, expected: list[set[str]]) -> Iterator[str]:
    absent = defaultdict(list)
    for name in ALL_MODALITIES if scene.imported else MODALITIES:
        lacking = [
            track for track, names in zip(inventory.tracks, expected, strict=True) if name not in names
        ]
        if lacking:
            groups = ", ".join(dict.fromkeys(f"{track.setup} {track.side}" for track in lacking))
            absent["any view" if len(lacking) == len(expected) else groups].append(name)
    for where, names in absent.items():
        yield f"Not found for {where}, and so not checked: {', '.join(names)}."


def _jobs(inventory: Inventory, expected: list[set[str]]) -> list[_Job]:
    jobs = []
    with_depth: dict[int, list[_Job]] = defaultdict(list)  # by frame
    for track, modalities in zip(inventory.tracks, expected, strict=True):
        for frame, view in track.views.items():
            jobs.append(_Job(track, view, modalities, partners=[]))
            if "depth" in modalities:
                with_depth[frame].append(jobs[-1])
    for peers in with_depth.values():
        for place, job in enumerate(peers):
            others = {(place + offset) % len(peers) for offset in _PARTNER_OFFSETS} - {place}
            job.partners.extend(peers[other].view for other in sorted(others))
    return jobs


def _depth_tolerance(scene: Scene) -> float:
    if scene.imported:
        return _SENSOR_DEPTH_TOLERANCE
    return _OWN_DEPTH_TOLERANCE if scene.manifest else _OTHER_DEPTH_TOLERANCE


def _check_views(scene: Scene, jobs: list[_Job], judge: Judge) -> tuple[list[Problem], int]:
    """Give the judge the evidence. Return the problems of single files and the count of empty views."""
    tolerance = _depth_tolerance(scene)

    def examine(job: _Job) -> tuple[Track, DecodedView, list[Evidence]]:
        decoded = DecodedView(job.view, job.modalities)
        evidence = list(evidence_within(decoded, scene.manifest))
        for partner in job.partners:
            evidence += evidence_across_cameras(decoded, partner, tolerance)
        return job.track, decoded, evidence

    problems, empty_views = [], 0
    previous: tuple[Track, DecodedView] | None = None
    with progress("Checking", len(jobs)) as advance:
        for track, decoded, evidence in map_threaded(examine, jobs, min(usable_cores(), _MOST_THREADS)):
            if previous and previous[0] is track:
                evidence += evidence_over_time(previous[1], decoded, tolerance)
            for item in evidence:
                judge.add(item)
            problems += decoded.problems
            empty_views += decoded.has("depth") and not decoded.inverse_depth.any()
            previous = track, decoded
            advance()
    return problems, empty_views
