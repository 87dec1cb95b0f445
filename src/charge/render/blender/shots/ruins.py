"""A tiled temple floor, ringed by broken columns and dunes."""

import numpy as np
from numpy.random import Generator

from . import props
from .colours import assorted, blend, linear
from .materials import weathered
from .model import Model
from .shapes import Shape, block, circle, polar, scatter, surface, vectors
from .staging import daylight
from .terrain import disc, distance, ease, rolling

COLONNADE = 9.0  # radius
TILE, DRUM = 0.3, 0.55
LIMESTONE = ("#d2bf9a", "#c4a980", "#b8a284", "#dbcfb4")
GLAZES = ("#3f8f9a", "#b9683f", "#35618f")


def build() -> None:
    rng = np.random.default_rng(5)
    stone = weathered("Limestone", 5)
    for name, fill in (("Temple floor", _floor), ("Colonnade", _colonnade), ("Rubble", _rubble)):
        model = Model(name, stone)
        fill(model, rng)
        model.place()
    _desert()
    daylight(azimuth=52, elevation=30, colour="#ffe6c2", strength=4.4)


def column(model: Model, rng: Generator, at: np.ndarray, drums: int) -> None:
    """A fluted column on its plinth, made of drums that have shifted a little."""
    model.add(block(0.92), LIMESTONE[1], np.add(at, (0, 0, 0.1)), size=(0.95, 0.95, 0.3))
    spots = at + vectors(z=0.25 + DRUM * np.arange(drums)) + rng.normal(0, 0.012, (drums, 3)) * (1, 1, 0)
    model.add(_drum(), assorted(rng, LIMESTONE, drums, 0.1), spots, vectors(z=rng.normal(0, 0.05, drums)))


def _drum() -> Shape:
    flutes = np.resize([0.34, 0.305], 36)
    rings = polar(
        np.outer([0.001, 1, 1, 0.001], flutes), circle(36), np.array([[0], [0], [1], [1]]) * (DRUM - 0.012)
    )
    return surface(rings, closed=True)


def _on_sand(points: np.ndarray) -> np.ndarray:
    radius = distance(points)
    drifts = (0.03 + 0.07 * rolling(points, 5, seed=3)) * ease(radius, 4, 6)
    dunes = (0.6 - np.abs(rolling(points, 60, seed=6))) * np.minimum(radius / 12, 7) * ease(radius, 10, 30)
    mesas = 24 * ease(rolling(points, 190, seed=7), 0.1, 0.4) * ease(radius, 150, 230)
    return vectors(points[:, 0], points[:, 1], drifts + dunes + mesas - 0.008)


def _floor(floor: Model, rng: Generator) -> None:
    """Plain tiles with glazed diamonds between them; sand has drifted over the outer ones."""
    steps = TILE * np.arange(-24, 25)
    spots = vectors(steps, steps[:, None], -0.012).reshape(-1, 3)
    spots = spots[distance(spots) < 7]
    count = len(spots)
    turns = rng.normal(0, 1, (count, 3)) * (0.003, 0.003, 0.012)
    floor.add(block(0.94), assorted(rng, LIMESTONE, count), spots, turns, (TILE, TILE, 0.02))
    corners = spots[rng.random(count) < 0.6] + (TILE / 2, TILE / 2, 0.002)
    floor.add(block(0.9), assorted(rng, GLAZES, len(corners)), corners, (0, 0, np.pi / 4), (0.12, 0.12, 0.02))


def _colonnade(colonnade: Model, rng: Generator) -> None:
    angles, whole = circle(22), 6
    drums = np.where(rng.random(len(angles)) < 0.6, whole, rng.integers(1, 5, len(angles)))
    top, half_bay = 0.25 + whole * DRUM, angles[1] / 2
    for angle, count, next_count in zip(angles, drums, np.roll(drums, -1), strict=True):
        column(colonnade, rng, polar(COLONNADE, angle), count)
        if count == whole:
            colonnade.add(
                block(1.35), LIMESTONE[0], polar(COLONNADE, angle, top + 0.1), (0, 0, angle), (0.7, 0.7, 0.22)
            )
        if count == next_count == whole:
            middle, span = polar(COLONNADE, angle + half_bay, top + 0.45), 2 * COLONNADE * half_bay
            colonnade.add(block(), LIMESTONE[2], middle, (0, 0, angle + half_bay), (0.65, span - 0.1, 0.48))


def _rubble(rubble: Model, rng: Generator) -> None:
    props.rocks(rubble, rng, _on_sand(scatter(rng, 500, 4.2, 14)), 0.11, LIMESTONE)
    props.rocks(rubble, rng, _on_sand(scatter(rng, 160, 10, 45)), 0.9, ("#b9805a", "#c99c70"))
    for spot in _on_sand(scatter(rng, 45, 8.6, 24)):
        props.foliage(rubble, rng, spot, rng.uniform(0.2, 0.4), 110, 0.22, ("#7f8f4a", "#a0a05c", "#5f7845"))


def _desert() -> None:
    ground = disc(0.5, 500, 150, 160)
    points = _on_sand(ground.points)
    sand = blend(linear("#dfb27a"), "#b97a56", ease(points[:, 2], 4, 12))
    desert = Model("Desert", weathered("Sand", (1, 3, 3), [(0.38, 0.42), (0.45, 0.75), (0.6, 1.0)]))
    desert.add(ground._replace(points=points), blend(sand, "#a9a6bd", 0.7 * ease(distance(points), 60, 400)))
    desert.add(block(), "#dfb27a", (0, 0, -0.02), size=(1.2, 1.2, 0.02))  # closes the disc's middle
    desert.place()
