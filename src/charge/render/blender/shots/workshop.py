"""A brick hall with a plank floor and full shelves. It has rafters but no roof, so daylight is enough."""

import numpy as np
from numpy.random import Generator

from . import props
from .colours import assorted
from .materials import GRAINED, weathered
from .model import Model
from .shapes import block, circle, cylinder, lathe, polar, vectors
from .staging import daylight

HALF_WIDTH, HEIGHT = 8.8, 4.4
BRICKS = ("#b5654a", "#c47a58", "#9a5540", "#cf9a78")
BINDINGS = ("#8f2f2a", "#2f5f6a", "#d8b25a", "#3d6b45", "#e4d8bc", "#39406e")


def build() -> None:
    rng = np.random.default_rng(9)
    wood, masonry = weathered("Planks", (1.2, 11, 11), GRAINED), weathered("Brick", 4)
    floor = Model("Floor", wood)
    _floorboards(floor, rng)
    floor.place()
    for index, angle in enumerate(circle(4)):
        wall, shelves = Model(f"Wall {index + 1}", masonry), Model(f"Shelves {index + 1}", masonry)
        _brickwork(wall, rng)
        for x in (-6.3, -2.1, 2.1, 6.3):
            bookcase(shelves, rng, np.array([x, -0.25, 0]))
            props.barrel(shelves, rng, (x + 1.7, -0.4, 0), rng.uniform(0.7, 0.95))
        for model in (wall, shelves):
            model.place(polar(HALF_WIDTH, angle), (0, 0, angle - np.pi / 2))
    rafters = Model("Rafters", wood)
    # Above the 8 m that cameras may use, and so carried on tall posts.
    lines = np.linspace(-HALF_WIDTH, HALF_WIDTH, 7) * 1.02
    rafters.add(block(), props.TIMBER[1], vectors(0, lines, 8.3), size=(2.1 * HALF_WIDTH, 0.16, 0.25))
    rafters.add(block(), props.TIMBER[3], vectors(lines[[0, -1], None], lines, 4.1), size=(0.22, 0.22, 8.2))
    rafters.place()
    daylight(azimuth=-35, elevation=50)


def bookcase(model: Model, rng: Generator, at: np.ndarray, width: float = 2.0) -> None:
    """Shelves of books and jars, facing -Y."""
    levels = 0.1 + 0.44 * np.arange(6)
    model.add(block(), props.TIMBER[3], at + vectors(z=levels), size=(width, 0.34, 0.04))
    model.add(
        block(), props.TIMBER[3], at + vectors([-width / 2, width / 2], 0, 1.18), size=(0.05, 0.36, 2.36)
    )
    jar = lathe([(0.07, 0), (0.1, 0.07), (0.09, 0.18), (0.04, 0.23), (0.05, 0.28), (0, 0.28)], 10)
    for level in levels[:-1] + 0.02:
        side, count = rng.choice([-1, 1]), int(rng.integers(9, 17))
        spines, heights = rng.uniform(0.04, 0.09, count), rng.uniform(0.22, 0.37, count)
        books = vectors(side * (width / 2 - 0.03 - np.cumsum(spines) + spines / 2), 0, level + heights / 2)
        model.add(
            block(), assorted(rng, BINDINGS, count), at + books, size=vectors(spines - 0.004, 0.24, heights)
        )
        jars = vectors(-side * (width / 2 - np.array([0.18, 0.42, 0.68])), 0, level)
        model.add(
            jar, assorted(rng, BINDINGS, 3), at + jars, size=rng.uniform(0.6, 1.15, (3, 1)) * np.ones(3)
        )


def _floorboards(floor: Model, rng: Generator) -> None:
    floor.add(cylinder(1.5 * HALF_WIDTH, 0.1), "#33261a", (0, 0, -0.06))
    for y in np.arange(-HALF_WIDTH, HALF_WIDTH + 0.1, 0.2):
        ends = np.linspace(-HALF_WIDTH - 0.7, HALF_WIDTH + 0.7, 11) + rng.uniform(-0.6, 0.6, 11)
        spots = vectors((ends[1:] + ends[:-1]) / 2, y, -0.01)
        sizes = vectors(np.diff(ends) - 0.008, 0.192, 0.02)
        floor.add(block(), assorted(rng, props.TIMBER, len(spots), 0.3), spots, size=sizes)


def _brickwork(wall: Model, rng: Generator) -> None:
    """A wall whose face is the plane y = 0."""
    wall.add(block(), "#c9bca4", (0, 0.15, HEIGHT / 2), size=(2 * HALF_WIDTH + 0.6, 0.3, HEIGHT))
    x, course = np.meshgrid(np.arange(-HALF_WIDTH, HALF_WIDTH, 0.44), np.arange(round(HEIGHT / 0.2)))
    spots = vectors(x + 0.22 * (course % 2), rng.uniform(0, 0.012, x.shape), 0.1 + 0.2 * course)
    wall.add(block(), assorted(rng, BRICKS, x.size), spots, size=(0.42, 0.04, 0.18))
