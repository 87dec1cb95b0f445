"""Highly non-rigid cloth: a woven banner and its ribbons billow among the ruins."""

import numpy as np

from . import props, ruins
from .animation import deform, timeline
from .cloth import Flag
from .colours import linear
from .materials import GRAINED, weathered
from .model import Model
from .shapes import ball, block, cylinder, lathe, surface, torus, tube, vectors
from .staging import film
from .tapestry import GOLD, IVORY, TEAL, tapestry

FRAMES = 144
BANNER = Flag(length=3.7, height=1.1, rows=48, columns=160, curl=1.3)
RIBBON = Flag(length=3.1, height=0.05, rows=2, columns=90, curl=1.0, flutter=0.12)
HOIST = np.array([-1.55, 0, 1.25])  # the middle of the banner's held edge


def build() -> None:
    ruins.build()
    _pole()
    _relics()
    times = timeline(FRAMES)
    weave = [(0.35, 0.68), (0.5, 0.95), (0.65, 1.1)]
    picture = tapestry(BANNER.length / BANNER.height)
    banner = Model("Banner", weathered("Silk", (24, 8, 1), weave, roughness=0.5, picture=picture))
    banner.add(surface(BANNER.grid(0)), IVORY)
    deform(banner.place(HOIST), [BANNER.grid(time) for time in times])

    satin = weathered("Satin", 1, [(0, 1)], roughness=0.35)
    bars = np.random.default_rng(7).choice([0.25, 1, 1], (RIBBON.columns, 1))
    # They ride the banner's waves, a little ahead of it and at an angle, which keeps them clear of it.
    ribbons = [(GOLD, 0.61, (0, -0.015, 0.03)), (TEAL, -0.61, (0, 0.015, 0.1))]
    for index, (colour, height, turn) in enumerate(ribbons):
        ribbon = Model(f"Ribbon {index + 1}", satin)
        ribbon.add(surface(RIBBON.grid(0)), np.tile(bars * linear(colour), (RIBBON.rows, 1)))
        shapes = [RIBBON.grid(time + 0.05) for time in times]
        deform(ribbon.place(np.add(HOIST, (0, 0, height)), turn), shapes)
    film((0, 0, HOIST[2]), 4.0, elevation=10)


def _pole() -> None:
    brass = weathered("Brass", 20, roughness=0.25, metallic=1)
    pole = Model("Flagpole", weathered("Pole wood", (30, 30, 3), GRAINED, roughness=0.4))
    pole.add(cylinder(0.025, 2), "#8a5a34", (0, 0, 1))
    pole.add(block(0.7), "#9a8a70", (0, 0, 0.09), size=(0.36, 0.36, 0.18))
    pole.add(torus(0.03, 0.007), GOLD, vectors(z=HOIST[2] + np.linspace(-0.54, 0.54, 7)), material=brass)
    pole.add(ball(0.045), GOLD, (0, 0, 2.02), material=brass)
    pole.add(lathe([(0.01, 0), (0.03, 0.06), (0, 0.2)]), GOLD, (0, 0, 2.05), material=brass)
    for anchor in ((-0.9, 0.5, 0), (-0.8, -0.45, 0)):
        pole.add(tube([anchor, (0, 0, 1.9)], 0.004), "#e8d9b0")
        pole.add(ball(0.025), GOLD, anchor, material=brass)
    pole.place((HOIST[0] - 0.03, 0, 0))


def _relics() -> None:
    """Things behind the banner, for the cameras that look down past it."""
    rng = np.random.default_rng(8)
    relics = Model("Relics", weathered("Relics", 5))
    for x, y, drums in ((-3.6, 2.6, 2), (3.3, 3.0, 3), (-0.6, 5.2, 1)):
        ruins.column(relics, rng, np.array([x, y, 0]), drums)
    for x, y, height in ((-2.6, 2.2, 0.5), (-2.9, 1.7, 0.32), (2.5, 2.4, 0.45), (3.9, 2.0, 0.36)):
        props.flowerpot(relics, rng, (x, y, 0), height, "#e0529c")
    relics.place()
