"""Articulated figures with large motion: a robot and two small ones dance in the courtyard."""

import math
from collections.abc import Sequence

import bpy
import numpy as np
from mathutils import Euler, Matrix, Vector

from . import courtyard, props
from .animation import move, timeline
from .materials import CHIPPED, weathered
from .model import Model
from .robot_parts import ANKLE_HEIGHT, ARM_BONE, LEG_BONE, Parts
from .staging import film

FRAMES = 144
BAR = 1.5  # seconds in which the dance repeats
SIDES = {"right": -1, "left": 1}


def build() -> None:
    courtyard.build()
    _market_goods()
    times = timeline(FRAMES)
    paint = weathered("Chipped enamel", 11, CHIPPED, roughness=0.28)
    metal = weathered("Worn metal", 25, roughness=0.25, metallic=1)
    troupe = [
        (Parts("Robot", "#1fa0a8", "#ee7a22", paint, metal), _pose((0, 0, 0)), 1.0, 0.0),
        (
            Parts("Red robot", "#d9402f", "#33415e", paint, metal),
            _pose((-1.02, -0.15, 0), (0, 0, 0.3)),
            0.68,
            0.1,
        ),
        (
            Parts("Gold robot", "#f2b92c", "#3a66b0", paint, metal),
            _pose((1.02, -0.15, 0), (0, 0, -0.3)),
            0.62,
            -0.12,
        ),
    ]
    for parts, spot, scale, lead in troupe:
        root = bpy.data.objects.new(parts.name, None)
        root.matrix_world = spot @ Matrix.Scale(scale, 4)
        bpy.context.scene.collection.objects.link(root)
        poses = [_dance(2 * np.pi * (time + lead) / BAR) for time in times]
        for name, model in _body(parts).items():
            part = model.place()
            part.parent = root
            move(part, [pose[name] for pose in poses])
    film((0, 0, 0.6), 3.4)


def _body(parts: Parts) -> dict[str, Model]:
    body = {"pelvis": parts.pelvis(), "chest": parts.chest(), "head": parts.head()}
    for side in SIDES:
        body[f"{side} thigh"] = parts.upper_limb(f"{side} thigh", LEG_BONE)
        body[f"{side} shin"] = parts.lower_limb(f"{side} shin", LEG_BONE)
        body[f"{side} foot"] = parts.foot(f"{side} foot")
        body[f"{side} arm"] = parts.upper_limb(f"{side} arm", ARM_BONE)
        body[f"{side} forearm"] = parts.forearm(f"{side} forearm")
    return body


def _dance(phase: float) -> dict[str, Matrix]:
    """Where every part is: the robot rocks from foot to foot, kicks with the free one, and waves."""
    sway, twist = np.sin(phase + 0.5), np.sin(phase - 0.3)
    hips = (0.11 * sway, 0, 0.43 - 0.035 * np.cos(2 * phase + 1))
    pelvis = _pose(hips, (0, 0.14 * sway, 0.2 * twist))
    chest = pelvis @ _pose((0, 0, 0.1), (0.08 * np.sin(2 * phase), -0.26 * np.sin(phase), 0.35 * twist))
    head = chest @ _pose(
        (0, 0, 0.36), (0.14 * np.sin(2 * phase - 1) - 0.12, 0.2 * sway, -0.4 * np.sin(phase - 0.9))
    )
    pose = {"pelvis": pelvis, "chest": chest, "head": head}
    for side, sign in SIDES.items():
        kick = max(0, -sign * sway) ** 2  # squared, so that the foot leaves and meets the ground gently
        ankle = (sign * (0.17 + 0.07 * kick), -0.17 * kick, ANKLE_HEIGHT + 0.17 * kick)
        foot = pose[f"{side} foot"] = _pose(ankle, (-0.6 * kick, -0.3 * sign * kick, 0.3 * sign))
        hip = pelvis @ Vector((0.11 * sign, 0, -0.04))
        pose[f"{side} thigh"], pose[f"{side} shin"] = _leg(
            hip, foot.translation, Vector((0.4 * sign, -1, 0.2))
        )

        wave = sign * np.sin(phase + 0.2)
        shoulder = (0.35 + 0.35 * np.cos(2 * phase), sign * (1.75 - 0.65 * wave), 0)
        arm = pose[f"{side} arm"] = chest @ _pose((0.28 * sign, 0, 0.24), shoulder)
        elbow = (0.5, -sign * (0.3 + 0.7 * sign * np.sin(phase - 0.5) + 0.3 * np.sin(3 * phase)), 2 * wave)
        pose[f"{side} forearm"] = (
            arm @ _pose((0, 0, ARM_BONE), (*elbow[:2], 0)) @ Matrix.Rotation(elbow[2], 4, "Z")
        )
    return pose


def _leg(hip: Vector, ankle: Vector, knee_towards: Vector) -> tuple[Matrix, Matrix]:
    """The thigh and shin that join a hip to an ankle, so that a planted foot does not slide."""
    reach = ankle - hip
    hinge = reach.cross(knee_towards).normalized()
    bend = math.sqrt(LEG_BONE**2 - reach.length_squared / 4)
    knee = hip + reach / 2 + bend * hinge.cross(reach).normalized()

    def bone(start: Vector, end: Vector) -> Matrix:
        along = (end - start).normalized()
        return Matrix.LocRotScale(start, Matrix([hinge, along.cross(hinge), along]).transposed(), None)

    return bone(hip, knee), bone(knee, ankle)


def _pose(at: Sequence[float], turn: Sequence[float] = (0, 0, 0)) -> Matrix:
    return Matrix.LocRotScale(at, Euler(turn), None)


def _market_goods() -> None:
    """Cameras that look down see little of the houses, so the middle distance needs things of its own."""
    rng = np.random.default_rng(2)
    material = weathered("Market goods", 9)
    flowers, crates, barrels = (Model(name, material) for name in ("Flowerpots", "Crates", "Barrels"))
    pots = [
        (-3.3, 0.9),
        (-2.0, 2.0),
        (-1.5, 2.5),
        (0.9, 2.9),
        (2.3, 1.7),
        (3.5, 0.8),
        (-4.6, 2.6),
        (3.6, 4.2),
    ]
    for index, (x, y) in enumerate(pots):
        props.flowerpot(flowers, rng, (x, y, 0), rng.uniform(0.26, 0.42), courtyard.BLOOMS[index % 3])
    for x, y in [(-2.7, 1.5), (1.6, 2.4), (-0.8, 3.6), (4.3, 1.6)]:
        props.crate(crates, rng, (x, y, 0), 0.5, rng.uniform(0, 1.5))
    for x, y in [(-2.7, 2.6), (2.5, 2.7), (-4.3, 1.2)]:
        props.barrel(barrels, rng, (x, y, 0), 0.75)
    for model in (flowers, crates, barrels):
        model.place()
