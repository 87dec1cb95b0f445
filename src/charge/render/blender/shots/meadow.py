"""Wide open bounds and a small subject: a toy biplane circles the hilltop, trailing a streamer."""

import bpy
import numpy as np
from mathutils import Matrix, Vector

from . import hilltop, props
from .animation import deform, move, timeline
from .colours import assorted, linear
from .materials import CHIPPED, GRAINED, weathered
from .model import Model
from .shapes import ball, block, circle, cylinder, lathe, polar, rounded_box, surface, torus, tube, vectors
from .staging import film

FRAMES = 192
LAP = 2.6  # seconds
ALTITUDE = 1.35
PROPELLER_HERTZ = 11
RED, CREAM, DARK = "#dc3226", "#f7e9c4", "#2c2a2c"
ALONG_X, ALONG_Y = (0, np.pi / 2, 0), (np.pi / 2, 0, 0)


def build() -> None:
    hilltop.build()
    _paddock()
    times = timeline(FRAMES)
    paint = weathered("Doped canvas", 16, CHIPPED, roughness=0.3)
    plane = _biplane(paint).place()
    move(plane, [_flight(time) for time in times])

    propeller = Model("Propeller", paint)
    propeller.add(ball(), "#c98f4a", vectors(z=[-0.06, 0.06]), vectors(z=[-0.5, 0.5]), (0.005, 0.017, 0.065))
    propeller.add(ball(0.02), CREAM, size=(1.5, 1, 1))
    spinner, nose = propeller.place(), Matrix.Translation((0.235, 0, 0))
    spinner.parent = plane
    move(spinner, [nose @ Matrix.Rotation(2 * np.pi * PROPELLER_HERTZ * time, 4, "X") for time in times])

    trails = [_trail(time) for time in times]
    stripes = np.array([linear(("#f6c62c", RED)[column // 4 % 2]) for column in range(trails[0].shape[1])])
    streamer = Model("Streamer", weathered("Streamer", 1, [(0, 1)]))
    streamer.add(surface(trails[0]), np.tile(stripes, (2, 1)))
    deform(streamer.place(), trails)
    film((0, 0, ALTITUDE), 4.8, elevation=8)


def _course(time: float) -> Vector:
    angle = 2 * np.pi * time / LAP - 2.2
    return Vector((1.75 * np.cos(angle), 1.1 * np.sin(angle), ALTITUDE + 0.14 * np.sin(2 * angle + 1)))


def _flight(time: float) -> Matrix:
    """The plane points along its course, and banks into the turn."""
    before, here, after = (_course(time + step) for step in (-0.1, 0, 0.1))
    forward = (after - before).normalized()
    lift = (after + before - 2 * here) / 0.1**2 + Vector((0, 0, 14))  # more than gravity, for a gentler bank
    left = lift.cross(forward).normalized()
    return Matrix.LocRotScale(here, Matrix([forward, left, forward.cross(left)]).transposed(), None)


def _trail(time: float) -> np.ndarray:
    """The streamer's two edges, which lie where the tail has just been."""
    columns = []
    for age in np.linspace(0, 0.26, 40):
        pose, ripple = _flight(time - age), 0.16 * age * np.sin(75 * age - 26 * time)
        columns.append([pose @ Vector((-0.3, ripple, edge * (0.035 - 0.08 * age))) for edge in (-1, 1)])
    return np.swapaxes(columns, 0, 1)


def _biplane(paint: bpy.types.Material) -> Model:
    """It flies towards +X."""
    plane = Model("Biplane", paint)
    body = [(0, -0.3), (0.014, -0.29), (0.045, -0.08), (0.058, 0.06), (0.058, 0.18), (0.04, 0.215), (0, 0.22)]
    plane.add(lathe(body), RED, turn=ALONG_X)
    plane.add(torus(0.05, 0.014), "#cfd3d8", (0.195, 0, 0), ALONG_X)
    plane.add(rounded_box((0.15, 0.68, 0.016), 0.007), CREAM, vectors([0.06, 0.09], 0, [-0.045, 0.11]))
    plane.add(
        rounded_box((0.154, 0.07, 0.02), 0.008), RED, vectors([0.06, 0.09], [[-0.31], [0.31]], [-0.045, 0.11])
    )
    for layer, colour in enumerate(("#24488f", CREAM, RED)):
        roundel = cylinder(0.054 - 0.017 * layer, 0.018 + 0.001 * layer)
        plane.add(roundel, colour, vectors(0.09, [-0.19, 0.19], 0.11))
    plane.add(rounded_box((0.08, 0.24, 0.01), 0.004), CREAM, (-0.255, 0, 0.005))
    plane.add(ball(), RED, (-0.265, 0, 0.04), (0, -0.4, 0), (0.042, 0.006, 0.065))
    plane.add(ball(0.027), "#7a4a2a", (-0.04, 0, 0.068))
    for side in (-1, 1):
        for x in (0.02, 0.11):
            plane.add(tube([(x, 0.25 * side, -0.045), (x + 0.03, 0.25 * side, 0.11)], 0.004), DARK)
            plane.add(tube([(x, 0.25 * side, -0.045), (x + 0.03, 0.04 * side, 0.11)], 0.0015), DARK)
            plane.add(tube([(x + 0.03, 0.03 * side, -0.04), (0.11, 0.08 * side, -0.115)], 0.004), DARK)
        plane.add(torus(0.02, 0.012), DARK, (0.11, 0.085 * side, -0.115), ALONG_Y)
    return plane


def _paddock() -> None:
    """A fence and two trees behind the flight, to stand between the near grass and the far valley."""
    rng = np.random.default_rng(4)
    fence = Model("Fence", weathered("Fence wood", (14, 14, 2), GRAINED))
    posts = hilltop.grounded(polar(4.7, circle(26)[:14]))
    tilts = rng.normal(0, 0.04, posts.shape)
    fence.add(block(0.85), assorted(rng, props.TIMBER, len(posts)), posts, tilts, (0.09, 0.09, 1.5))
    for height in (0.3, 0.6):
        fence.add(tube(posts + vectors(z=rng.normal(height, 0.02, len(posts))), 0.025), "#c2a277")
    fence.place()
    trees = Model("Trees", weathered("Trees", 5))
    for spot in hilltop.grounded(polar([7.5, 9.0], [0.75, 2.35])):
        props.tree(trees, rng, spot, 3.6)
    trees.place()
