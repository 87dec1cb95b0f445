"""A close-up filled with motion: three layers of gears, each faster than the last, and a balance wheel."""

import bpy
import numpy as np
from mathutils import Matrix
from numpy.random import Generator

from . import props, workshop
from .animation import move, timeline
from .colours import assorted
from .gears import Gear, add_wheel, train
from .materials import GRAINED, MOTTLED, weathered
from .model import Model
from .shapes import ball, block, circle, cylinder, polar, rounded_box, torus, tube, vectors
from .staging import film

FRAMES = 96
BOUNDS = np.array([0.9, 0.36])  # half the mechanism's width and height: the shape of the picture
LAYERS = ((62, 30), (50, 22), (34, 9))  # from the back: the most teeth on a gear, and the most gears
LAYER_GAP = 0.055
BENCH_HEIGHT = 0.8
METALS = ("#e0b458", "#cf7f50", "#aeb4bd", "#b8903f")
ENAMELS = ("#1f7f8c", "#27468c", "#a82a30", "#ece0c0")
# The mechanism leans back, to face cameras that look down at it.
MOUNT = Matrix.Translation((0, 0, BENCH_HEIGHT + 0.42)) @ Matrix.Rotation(np.radians(66), 4, "X")


def build() -> None:
    workshop.build()
    rng = np.random.default_rng(11)
    times = timeline(FRAMES)
    # Not wholly metallic: the tarnish then looks the same from every side, and can be matched.
    metal = weathered("Tarnished metal", 11, MOTTLED, roughness=0.3, metallic=0.85)
    frame = Model("Case", metal)
    first = Gear(np.zeros(3), 60, 0, 1.0)
    for layer, (most_teeth, limit) in enumerate(LAYERS):
        gears = train(rng, first, BOUNDS, most_teeth, limit)
        for index, gear in enumerate(gears):
            wheel = Model(f"Gear {layer + 1}.{index + 1}", metal)
            enamel = str(rng.choice(ENAMELS)) if rng.random() < (1, 0.35, 0.2)[layer] else None
            add_wheel(wheel, gear, str(rng.choice(METALS)), int(rng.integers(4, 8)), enamel)
            _spin(wheel, gear.centre, gear.phase + gear.speed * times)
            _bearing(frame, gear)
        # The next train starts with a large gear on a small one's axle, which is what speeds it up.
        roomy = [gear for gear in gears if (np.abs(gear.centre[:2]) + 0.15 < BOUNDS).all()]
        pinion = min(roomy, key=lambda gear: abs(gear.teeth - 20))
        first = Gear(np.add(pinion.centre, (0, 0, LAYER_GAP)), 36, 0, pinion.speed)
    _balance(frame, metal, times)
    _case(frame)
    frame.place(MOUNT.translation, MOUNT.to_euler())
    _bench(rng)
    film(tuple(MOUNT.translation), 2.0, elevation=20)


def _spin(model: Model, centre: np.ndarray, angles: np.ndarray) -> None:
    axle = MOUNT @ Matrix.Translation(centre)
    move(model.place(), [axle @ Matrix.Rotation(angle, 4, "Z") for angle in angles])


def _bearing(frame: Model, gear: Gear) -> None:
    """An axle, on a bar from its driver's: one that reached the back would cut through the gears behind."""
    foot = gear.centre - (0, 0, 0.4 * LAYER_GAP)
    if gear.driver is None:
        frame.add(cylinder(0.009, LAYER_GAP), METALS[2], gear.centre - (0, 0, LAYER_GAP / 2))
    else:
        frame.add(tube([foot + gear.driver.centre - gear.centre, foot], 0.006), METALS[2])
        frame.add(tube([foot, gear.centre], 0.009), METALS[2])


def _balance(frame: Model, metal: bpy.types.Material, times: np.ndarray) -> None:
    """The fastest thing in the shot: a weighted wheel that swings to and fro on a hairspring."""
    centre, radius = np.array([0.42, 0.03, len(LAYERS) * LAYER_GAP]), 0.14
    wheel = Model("Balance wheel", metal)
    wheel.add(torus(radius, 0.011, 48), METALS[0])
    wheel.add(block(), METALS[0], polar(radius / 2, circle(3)), vectors(z=circle(3)), (radius, 0.016, 0.008))
    wheel.add(ball(0.014, 12), METALS[2], polar(radius + 0.016, circle(10)))
    turns = np.linspace(0, 1, 200)
    wheel.add(tube(polar(0.015 + 0.085 * turns, 12 * np.pi * turns, 0.012), 0.002), "#3558b8")
    _spin(wheel, centre, 2.3 * np.sin(2 * np.pi * 1.5 * times))
    top = BOUNDS[1] + 0.04 - centre[1]
    arm = centre + vectors(0, [0, 0, 0.02, top - 0.03, top, top], [0, 0.025, 0.03, 0.03, 0, -centre[2]])
    frame.add(tube(arm, 0.008, 10), METALS[1])
    frame.add(ball(0.018), "#b5122e", arm[1])


def _case(frame: Model) -> None:
    walnut = weathered("Walnut", (3, 26, 26), GRAINED, roughness=0.35)
    width, height = 2 * BOUNDS + 0.08
    frame.add(block(), "#5a3a24", (0, 0, -0.06), size=(width, height, 0.03), material=walnut)
    rail, stile = rounded_box((width + 0.05, 0.05, 0.1), 0.012), rounded_box((0.05, height, 0.096), 0.012)
    frame.add(rail, "#8a5630", vectors(0, [-height / 2, height / 2], -0.03), material=walnut)
    frame.add(stile, "#8a5630", vectors([-width / 2, width / 2], 0, -0.03), material=walnut)
    frame.add(
        ball(0.009, 8), METALS[0], vectors(np.linspace(-0.9, 0.9, 13), [[-height / 2], [height / 2]], 0.02)
    )
    for x in (-0.7, 0.7):
        frame.add(tube([(x, 0.25, -0.07), (x, -0.27, -0.47)], 0.018), "#8a5630", material=walnut)


def _bench(rng: Generator) -> None:
    bench = Model("Workbench", weathered("Bench wood", (2.5, 24, 24), GRAINED))
    planks = vectors(0, np.linspace(-0.5, 0.7, 7), BENCH_HEIGHT - 0.03)
    bench.add(block(), assorted(rng, ("#4f7a70", "#5d8578"), len(planks)), planks, size=(4.2, 0.195, 0.06))
    bench.add(block(), props.TIMBER[3], vectors([-1.4, 1.4], [[-0.45], [0.65]], 0.38), size=(0.1, 0.1, 0.76))
    # Without a back, each camera would see its own sliver of the far room past the case, and no other would.
    boards = vectors(np.linspace(-2.0, 2.0, 17), 0.82, BENCH_HEIGHT + 0.1)
    bench.add(block(), assorted(rng, props.TIMBER, len(boards)), boards, size=(0.247, 0.03, 1.8))
    bench.place()

    clutter = Model("Clutter", weathered("Clutter", 14))
    for x, y, teeth in ((-1.15, -0.35, 24), (-0.7, -0.47, 14), (0.55, -0.46, 18), (1.2, -0.25, 30)):
        spare = Model("Spare gear", clutter.material)
        add_wheel(spare, Gear(np.zeros(3), teeth, 0, 0), str(rng.choice(METALS)), 5, None)
        spare.place((x, y, BENCH_HEIGHT + 0.012))
    props.flowerpot(clutter, rng, (-1.25, 0.45, BENCH_HEIGHT), 0.2, "#e8384f")
    books = vectors(1.25, 0.4, BENCH_HEIGHT + 0.025 + 0.05 * np.arange(5))
    bindings = assorted(rng, workshop.BINDINGS, len(books))
    clutter.add(block(), bindings, books, vectors(z=rng.normal(0, 0.3, len(books))), (0.3, 0.22, 0.047))
    for x in (-2.2, 0.0, 2.2):
        workshop.bookcase(clutter, rng, np.array([x, 2.8, 0]))
    clutter.place()
