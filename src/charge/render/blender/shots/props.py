"""Things that dress more than one scene. Each is added to a model, standing at `at`."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from .colours import assorted
from .model import Model
from .shapes import ball, block, circle, cylinder, lathe, leaf, polar, tube, vectors

GREENS = ("#4f7d2b", "#6c9a34", "#3b6630", "#93ac3e")
TIMBER = ("#b98a55", "#a37443", "#c79d68", "#8f6540")


def foliage(
    model: Model,
    rng: Generator,
    at: ArrayLike,
    radius: float,
    count: int,
    length: float,
    palette: tuple[str, ...] = GREENS,
) -> None:
    """A ball of leaves, or of petals."""
    spots = rng.normal(size=(count, 3))
    spots *= radius * rng.uniform(0.6, 1, (count, 1)) / np.linalg.norm(spots, axis=1, keepdims=True)
    turns = rng.uniform(-1, 1, (count, 3)) * (0.9, 0.9, np.pi)
    model.add(leaf(), assorted(rng, palette, count), np.add(at, spots), turns, (length,) * 3)


def pot(model: Model, at: ArrayLike, height: float, colour: str = "#c0683c") -> None:
    profile = [(0.36, 0), (0.52, 0.45), (0.55, 0.85), (0.62, 0.87), (0.62, 1), (0.5, 1), (0.5, 0.9), (0, 0.9)]
    model.add(lathe(profile, 16), colour, at, size=(height,) * 3)


def flowerpot(model: Model, rng: Generator, at: ArrayLike, height: float, bloom: str) -> None:
    pot(model, at, height)
    crown = np.add(at, (0, 0, 1.45 * height))
    model.add(ball(0.45 * height, 8), GREENS[2], crown)
    foliage(model, rng, crown, 0.7 * height, 220, 0.3 * height)
    foliage(model, rng, np.add(crown, (0, 0, 0.1 * height)), 0.8 * height, 110, 0.17 * height, (bloom,))


def tree(model: Model, rng: Generator, at: ArrayLike, height: float) -> None:
    fork = np.add(at, (0, 0, 0.45 * height))
    model.add(tube([np.asarray(at), fork], [0.04 * height, 0.026 * height], 10), "#6d5540")
    for angle in circle(6):
        tip = fork + height * polar(rng.uniform(0.1, 0.24), angle, rng.uniform(0.15, 0.45))
        model.add(tube([fork, tip], [0.018 * height, 0.005 * height]), "#6d5540")
        foliage(model, rng, tip, 0.17 * height, 230, 0.07 * height)


def barrel(model: Model, rng: Generator, at: ArrayLike, height: float) -> None:
    def girth(level: np.ndarray) -> np.ndarray:
        return height * (0.3 + 0.08 * np.sin(np.pi * level))

    levels = np.linspace(0, 1, 7)
    staves = lathe(np.column_stack([girth(levels), height * levels]))
    model.add(staves, np.tile(assorted(rng, TIMBER, 20), (len(levels), 1)), at)
    model.add(cylinder(0.3 * height, 0.02), TIMBER[1], np.add(at, (0, 0, 0.95 * height)))
    for level in (0.04, 0.27, 0.67, 0.9):
        hoop = np.array([level, level + 0.06])
        model.add(lathe(np.column_stack([girth(hoop) + 0.006, height * hoop])), "#45464c", at)


def crate(model: Model, rng: Generator, at: ArrayLike, width: float, angle: float) -> None:
    """A slatted crate, heaped with oranges."""
    sides, levels = np.meshgrid(circle(4) + angle, width * np.array([0.1, 0.3, 0.5]))
    slats = np.add(at, polar(width / 2, sides, levels))
    slat_size = width * np.array([0.04, 1.03, 0.16])
    model.add(block(), assorted(rng, TIMBER, 12), slats, vectors(z=sides), slat_size)
    posts = np.add(at, polar(0.62 * width, circle(4) + angle + np.pi / 4, 0.3 * width))
    model.add(block(), TIMBER[3], posts, (0, 0, angle), width * np.array([0.09, 0.09, 0.6]))
    model.add(
        block(), "#54381f", np.add(at, (0, 0, width / 4)), (0, 0, angle), vectors(0.9, 0.9, 0.5) * width
    )
    spots = polar(0.1 * np.sqrt(np.arange(16)), 2.4 * np.arange(16), np.linspace(0.68, 0.56, 16))
    fruit = assorted(rng, ("#f08a1c", "#f2a423"), 16)
    model.add(ball(0.1 * width, 10), fruit, np.add(at, width * spots))


def rocks(model: Model, rng: Generator, spots: np.ndarray, largest: float, palette: tuple[str, ...]) -> None:
    """Half-buried stones, most of them small."""
    stone = ball(sides=6)
    stone = stone._replace(points=stone.points * (1 + 0.25 * np.sin(stone.points @ (5, 7, 3)))[:, None])
    count = len(spots)
    sizes = largest * rng.uniform(0.4, 1, (count, 1)) ** 2 * rng.uniform(0.6, 1, (count, 3))
    model.add(stone, assorted(rng, palette, count), spots, rng.uniform(0, np.pi, (count, 3)), sizes)
