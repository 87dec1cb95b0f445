"""A round, cobbled square among painted houses."""

import bpy
import numpy as np
from numpy.random import Generator

from . import props
from .colours import assorted
from .materials import weathered
from .model import Model
from .shapes import block, circle, cylinder, leaf, polar, scatter, vectors
from .staging import daylight

RADIUS = 10.0  # to the house fronts
STOREYS, STOREY = 2, 2.7
PLASTER = ("#e6b566", "#d9805f", "#efe0c2", "#8fb5b2", "#e3a08a", "#c9c68f", "#a9bbd6")
SHUTTERS = ("#2f6f73", "#33528a", "#7d2f2a", "#4d7040")
BLOOMS = ("#e8384f", "#f7d038", "#d85cc0", "#f6f0e6")
SANDSTONE = ("#bfae94", "#ab9c88", "#c9b9a0", "#9b9288", "#bba184")
INLAYS = (("#5d6f80", "#6f8190", "#4f5d6c"), ("#b06a4c", "#bd7d58", "#9c5a44"))


def build() -> None:
    rng = np.random.default_rng(1)
    stone, plaster = weathered("Cobble", 7), weathered("Plaster", 1.3)
    _paving(rng, stone)
    _fallen_leaves(rng, stone)
    angles = circle(13)
    width = 2 * RADIUS * np.tan(np.pi / len(angles))
    for index, angle in enumerate(angles):
        house = Model(f"House {index + 1}", plaster)
        _house(house, rng, width, PLASTER[index % len(PLASTER)])
        house.place(polar(RADIUS, angle), (0, 0, angle - np.pi / 2))
    trees = Model("Trees", stone)
    for angle in angles[[1, 4, 6, 11]] + np.pi / len(angles):
        props.tree(trees, rng, polar(9.7, angle), 3.9)
    trees.place()
    daylight(azimuth=-48, elevation=48)


def _paving(rng: Generator, material: bpy.types.Material) -> None:
    """Rings of stones, which grow outwards since the cameras stay near the middle."""
    paving = Model("Paving", material)
    paving.add(cylinder(RADIUS + 4, 0.1), "#5a5340", (0, 0, -0.058))
    paving.add(cylinder(0.095, 0.02), INLAYS[1][0], (0, 0, -0.01))
    inner, ring = 0.1, 0
    while inner < RADIUS + 0.4:
        depth = 0.13 + 0.025 * inner
        radius = inner + depth / 2
        count = int(2 * np.pi * radius / (1.35 * depth))
        spans = rng.uniform(0.65, 1.35, count)
        spans *= 2 * np.pi / spans.sum()
        angles = np.cumsum(spans) - spans / 2 + rng.uniform(0, 1)
        palette = INLAYS[ring // 4 % 2] if ring % 4 == 3 else SANDSTONE
        paving.add(
            block(taper=0.88),
            assorted(rng, palette, count),
            polar(radius, angles, -0.01 - rng.uniform(0, 0.003, count)),
            vectors(z=angles + rng.normal(0, 0.025, count)),
            vectors(depth * rng.uniform(0.98, 1.06, count), 1.03 * radius * spans, 0.02),
        )
        inner, ring = inner + depth, ring + 1
    paving.place()


def _fallen_leaves(rng: Generator, material: bpy.types.Material, count: int = 1600) -> None:
    leaves = Model("Fallen leaves", material)
    spots = np.add(scatter(rng, count, 0.4, RADIUS), (0, 0, 0.001))
    colours = assorted(rng, ("#d9a12e", "#c4622a", "#8a9a35", "#8d4526"), count)
    sizes = rng.uniform(0.04, 0.09, (count, 1)) * np.ones(3)
    leaves.add(leaf(), colours, spots, vectors(z=rng.uniform(0, 2 * np.pi, count)), sizes)
    leaves.place()


def _house(house: Model, rng: Generator, width: float, colour: str) -> None:
    """A house whose front is the plane y = 0, facing -Y."""
    height = STOREYS * STOREY + rng.uniform(0, 1)
    trim = str(rng.choice(SHUTTERS))
    house.add(block(), colour, (0, 1.5, height / 2), size=(width, 3, height))
    house.add(block(taper=0.5), "#a8523a", (0, 1.5, height + 0.5), size=(width + 0.4, 3.9, 1))
    house.add(cylinder(0.045, height, 10), "#6b5a4c", (width / 2 - 0.12, -0.07, height / 2))
    for course in range(3):
        edges = np.linspace(-width / 2, width / 2, 11 + course % 2)
        edges[1:-1] += rng.uniform(-0.1, 0.1, len(edges) - 2)
        spots = vectors((edges[1:] + edges[:-1]) / 2, 0, 0.12 + 0.25 * course)
        sizes = vectors(np.diff(edges) - 0.015, rng.uniform(0.05, 0.1, len(spots)), 0.235)
        house.add(block(), assorted(rng, SANDSTONE, len(spots)), spots, size=sizes)

    door = rng.integers(3)
    for bay, x in enumerate((-1.55, 0.0, 1.55)):
        for storey in range(STOREYS):
            if (bay, storey) == (door, 0):
                _door(house, rng, x, trim)
            else:
                _window(house, rng, np.array([x, 0, 1.65 + STOREY * storey]), trim)
    beside = 1.55 * (door - 1)
    props.flowerpot(house, rng, (beside - 0.9, -0.6, 0), rng.uniform(0.35, 0.55), str(rng.choice(BLOOMS)))
    if rng.random() < 0.6:
        props.barrel(house, rng, (beside + 1.0, -0.5, 0), 0.85)


def _door(house: Model, rng: Generator, x: float, colour: str) -> None:
    house.add(block(), "#d8ccb4", (x, 0, 1.1), size=(1.2, 0.14, 2.2))
    house.add(block(), SANDSTONE[1], (x, -0.2, 0.06), size=(1.3, 0.5, 0.12))
    planks = vectors(x + np.linspace(-0.38, 0.38, 6), -0.07, 1.06)
    house.add(block(), assorted(rng, [colour], 6), planks, size=(0.14, 0.04, 1.95))
    stripes = vectors(x + np.linspace(-0.63, 0.63, 8), -0.36, 2.35)
    for first, cloth in enumerate((colour, "#f1e8d6")):
        house.add(block(), cloth, stripes[first::2], (0.45, 0, 0), (0.18, 0.8, 0.015))


def _window(house: Model, rng: Generator, at: np.ndarray, colour: str) -> None:
    house.add(block(), "#26323f", at, size=(0.62, 0.03, 1.1))
    house.add(block(), "#eee6d4", at + vectors(x=[-0.31, 0, 0.31]), size=(0.04, 0.08, 1.1))
    house.add(block(), "#eee6d4", at + vectors(z=[-0.55, 0.18, 0.55]), size=(0.66, 0.09, 0.04))
    slats = at + vectors([[-0.5], [0.5]], -0.03, np.linspace(-0.48, 0.48, 7))
    house.add(block(), colour, slats, (-0.25, 0, 0), (0.32, 0.02, 0.16))
    house.add(block(), "#a85c3c", np.add(at, (0, -0.1, -0.65)), size=(0.8, 0.2, 0.14))
    palette = (*props.GREENS[:2], str(rng.choice(BLOOMS)))
    for x in (-0.2, 0.2):
        props.foliage(house, rng, np.add(at, (x, -0.14, -0.5)), 0.17, 30, 0.13, palette)
