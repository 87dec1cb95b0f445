"""Gears that really mesh: how a train of them is laid out, and their shapes. They lie in the XY plane."""

from dataclasses import dataclass

import numpy as np

from .model import Model
from .shapes import Shape, ball, block, circle, cylinder, polar, surface, torus, vectors

MODULE = 0.008  # pitch diameter per tooth, which is also how far a tooth stands out
THICKNESS = 0.018
FEWEST_TEETH = 11


@dataclass(frozen=True)
class Gear:
    centre: np.ndarray
    teeth: int
    phase: float  # the direction of one tooth at time zero
    speed: float  # radians a second
    driver: "Gear | None" = None

    @property
    def radius(self) -> float:
        return MODULE * self.teeth / 2

    def drive(self, teeth: int, direction: float) -> "Gear":
        """A gear beside this one, with a gap wherever this one brings a tooth."""
        ratio = self.teeth / teeth
        centre = self.centre + polar(MODULE * (self.teeth + teeth) / 2, direction)
        phase = direction + np.pi + np.pi / teeth - (self.phase - direction) * ratio
        return Gear(centre, teeth, phase, -self.speed * ratio, self)


def train(
    rng: np.random.Generator, first: Gear, bounds: np.ndarray, most_teeth: int, limit: int
) -> list[Gear]:
    """Grow a train within ±`bounds`, always adding the largest of many random gears that fits."""
    gears, tries = [first], 1500
    while len(gears) < limit:
        centres, radii = np.array([gear.centre for gear in gears]), np.array([gear.radius for gear in gears])
        drivers, directions = rng.integers(len(gears), size=tries), rng.uniform(0, 2 * np.pi, tries)
        teeth = rng.integers(FEWEST_TEETH, rng.integers(2 * most_teeth // 3, most_teeth) + 1, tries)
        radius = MODULE * teeth / 2
        spots = centres[drivers] + polar(radii[drivers] + radius, directions)
        gaps = np.linalg.norm(spots[:, None] - centres, axis=2) - radii - radius[:, None]
        gaps[np.arange(tries), drivers] = np.inf  # touching any gear but its driver would lock the train
        fits = (gaps.min(axis=1) > 2.2 * MODULE) & (np.abs(spots[:, :2]) + radius[:, None] < bounds).all(
            axis=1
        )
        if not fits.any():
            break
        best = np.argmax(teeth * fits)
        gears.append(gears[drivers[best]].drive(int(teeth[best]), directions[best]))
    return gears


def add_wheel(model: Model, gear: Gear, colour: str, spokes: int, enamel: str | None) -> None:
    """A toothed rim on spokes, open between them or filled with `enamel`."""
    inner = 0.76 * gear.radius - MODULE
    model.add(_rim(gear, inner), colour)
    model.add(torus(inner, 0.004, 40), colour, (0, 0, THICKNESS / 2))
    angles = circle(spokes)
    spoke = (inner, 0.17 * gear.radius, 0.7 * THICKNESS)
    model.add(block(0.9), colour, polar(0.56 * inner, angles), vectors(z=angles), spoke)
    model.add(cylinder(0.27 * gear.radius, 1.4 * THICKNESS), colour)
    model.add(ball(0.005, 8), "#3a4668", polar(0.86 * gear.radius - MODULE, angles, THICKNESS / 2))
    model.add(ball(0.007 + 0.04 * gear.radius), "#b5122e", (0, 0, 0.7 * THICKNESS), size=(1, 1, 0.5))
    if enamel:
        model.add(cylinder(1.02 * inner, 0.2 * THICKNESS, 40), enamel)


def _rim(gear: Gear, inner: float) -> Shape:
    corners = np.array([-0.28, -0.1, 0.1, 0.28]) * 2 * np.pi / gear.teeth
    angles = (circle(gear.teeth)[:, None] + corners).ravel()
    outline = gear.radius + MODULE * np.tile([-1.1, 0.9, 0.9, -1.1], gear.teeth)
    half = THICKNESS / 2
    section = [(inner, -half), (outline, -half), (outline, half), (inner, half), (inner, -half)]
    return surface(np.stack([polar(radius, angles, z) for radius, z in section]), closed=True)
