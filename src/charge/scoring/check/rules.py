"""What is checked, and how much disagreement makes a problem."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from charge.metrics.sampling import Tally


@dataclass(frozen=True)
class Rule:
    name: str
    claim: str  # what holds in a sound scene
    remedy: str
    max_share: float = 0.0  # of the judged pixels that may be wrong
    min_pixels: int = 1  # fewer wrong pixels than this prove nothing
    max_scene_share: float | None = None  # where a whole scene varies much less than single views do

    def is_broken(self, tally: Tally) -> bool:
        return tally.wrong >= self.min_pixels and tally.wrong > self.max_share * tally.judged

    def is_broken_in_sum(self, total: Tally) -> bool:
        three_sigma = 1.5 * total.judged**0.5  # of as many coin tosses
        limit = (self.max_scene_share or self.max_share) * total.judged + three_sigma
        return total.wrong >= self.min_pixels and total.wrong > limit


_RESTORE = "Delete the files, then render or download them again."
_SHIFTED = "Check that each file holds the frame that it is named for."
_SIGN = "Flow is in pixels, x right and y down, towards the other frame."

FILES = Rule("files", "Every file is there, decodes, and holds valid values", _RESTORE)
UNIT_NORMALS = Rule("unit-normals", "Normals have unit length", "Store vectors, not colours.", 0.01, 4)
SKY = Rule("sky", "Depth, normals and segmentation have the same sky", _SHIFTED, 0.001, 3)
MASK = Rule("mask", "The dynamic mask is that of the manifest's dynamic objects", _SHIFTED)
MASK_SHAPE = Rule("mask-shape", "The dynamic mask follows whole objects", _SHIFTED, 0.05, 16)
DEPTH_IS_Z = Rule(
    "depth-is-z",
    "Depth is z, not distance",
    "Divide each distance by the length of its ray K⁻¹(x, y, 1).",
    0.8,
    25,
)
NORMALS = Rule(
    "normals",
    "Normals agree with depth",
    "Normals are in world axes and face the camera. Poses have x right and y up, and look along -z.",
    0.75,
    25,
)
_DEPTH = "Depth is z, in the poses' unit. Poses have x right and y up, and look along -z. " + _SHIFTED
DEPTH_ACROSS_CAMERAS = Rule("depth-across-cameras", "Depth agrees between cameras", _DEPTH, 0.2, 15, 0.03)
DEPTH_OVER_TIME = Rule("depth-over-time", "Static depth agrees between frames", _DEPTH, 0.2, 15)
STATIC_FLOW = Rule("static-flow", "Static flow follows from depth and poses", f"{_SIGN} {_SHIFTED}", 0.01, 4)
FLOW_ROUND_TRIP = Rule("flow-round-trip", "Forward and backward flow cancel", f"{_SIGN} {_SHIFTED}", 0.6, 15)
FLOW_AND_COLOUR = Rule("flow-and-colour", "Flow points where the picture moves", _SIGN, 0.92, 40, 0.65)
FLOW_AND_UV = Rule("flow-and-uv", "Flow points where texture coordinates move", _SIGN, 0.7, 20, 0.25)
FRAMES_CHANGE = Rule("frames-change", "Pictures and depth change when the scene does", _SHIFTED, 0.0, 20)

RULES = {rule.name: rule for rule in list(globals().values()) if isinstance(rule, Rule)}


class Evidence(NamedTuple):
    rule: Rule
    files: tuple[Path, ...]
    symptom: str  # completes "12 of 40 pixels ..."
    tally: Tally


class Problem(msgspec.Struct, frozen=True):
    rule: str
    files: list[str]  # the fault is in one of these; none if it shows only in the scene as a whole
    message: str


class Judge:
    """Turns evidence into problems, and keeps only sums of the rest."""

    def __init__(self) -> None:
        self._problems: dict[tuple[str, tuple[Path, ...]], Problem] = {}
        self._sums: dict[tuple[Rule, str], Tally] = defaultdict(lambda: Tally(0, 0))

    def add(self, evidence: Evidence) -> None:
        rule, files, symptom, tally = evidence
        total = self._sums[rule, symptom]
        self._sums[rule, symptom] = Tally(total.wrong + tally.wrong, total.judged + tally.judged)
        if rule.is_broken(tally):
            self._problems.setdefault((rule.name, files), _problem(evidence))

    def problems(self) -> list[Problem]:
        """No one small view may prove a fault that all of them share, so the sums are judged too."""
        found = list(self._problems.values())
        for (rule, symptom), total in self._sums.items():
            if rule.is_broken_in_sum(total) and all(problem.rule != rule.name for problem in found):
                found.append(_problem(Evidence(rule, (), symptom, total)))
        return found

    def rules_applied(self) -> set[str]:
        return {rule.name for (rule, _), total in self._sums.items() if total.judged >= rule.min_pixels}


def _problem(evidence: Evidence) -> Problem:
    rule, files, symptom, tally = evidence
    names = [str(path) for path in files]
    where = ", ".join(names) or "Over the whole scene"
    return Problem(rule.name, names, f"{where}: {tally.wrong} of {tally.judged} judged pixels {symptom}.")
