"""A flowering hilltop. The land falls away steeply, so even cameras that look down see into the distance."""

import numpy as np
from numpy.random import Generator

from . import props
from .colours import assorted, blend
from .materials import weathered
from .model import Model
from .shapes import ball, block, cylinder, lathe, leaf, scatter, vectors
from .staging import daylight
from .terrain import disc, distance, ease, rolling

KNOLL, HORIZON = 16.0, 620.0  # radii
VALLEY_FLOOR, LAKE_LEVEL = -26.0, -27.5
GRASS = ("#7da33a", "#93b545", "#618f35", "#b5bd58")
FIELDS = ("#8fb04a", "#d4bd62", "#6f9c45", "#b0be5a", "#b99460", "#7fa850")


def build() -> None:
    rng = np.random.default_rng(3)
    _knoll(rng)
    _valley(rng)
    daylight(azimuth=55, elevation=38)


def grounded(points: np.ndarray) -> np.ndarray:
    """Stand points on the land."""
    radius = distance(points)
    fall = VALLEY_FLOOR * (1 - np.exp(-np.maximum(radius - 4, 0) / 30)) * ease(radius, 4, 9)
    hills = 4.5 * rolling(points, 130, seed=5) * ease(radius, 20, 110)
    mountains = (52 + 30 * rolling(points, 330, seed=2)) * ease(radius, 230, 560)
    return vectors(points[:, 0], points[:, 1], fall + hills + mountains)


def _knoll(rng: Generator) -> None:
    material = weathered("Turf", 6)
    ground = disc(1e-3, KNOLL, 110, 64)
    turf = Model("Hilltop", material)
    turf.add(ground._replace(points=grounded(ground.points)), "#728f3a")
    props.rocks(turf, rng, grounded(scatter(rng, 60, 4.5, 10)), 0.3, ("#a8a69c", "#918f88"))
    turf.place()

    plants = Model("Grass and flowers", material)
    tufts = scatter(rng, 4400, 0.25, 7.5)
    roots = grounded(np.repeat(tufts, 6, axis=0) + rng.normal(0, 0.035, (6 * len(tufts), 3)))
    count = len(roots)
    # Short in the middle, where a model's feet have to show.
    length = rng.uniform(0.05, 0.12, count) * (1 + ease(distance(roots), 2, 5))
    lean = vectors(0, rng.uniform(-1.5, -0.7, count), rng.uniform(0, 2 * np.pi, count))
    colours = blend(assorted(rng, GRASS, count), "#d2c56a", ease(rolling(roots, 3, seed=1), 0, 1))
    plants.add(leaf(), colours, roots, lean, vectors(length, 0.03, length))
    for seed, bloom in enumerate(("#fbf8ee", "#f7cf2a", "#e2382a", "#8f78e0")):
        spots = scatter(rng, 520, 1.2, 7.5)
        _flowers(plants, rng, grounded(spots[rolling(spots, 4, seed) > 0.2]), bloom)
    plants.place()


def _flowers(plants: Model, rng: Generator, roots: np.ndarray, bloom: str) -> None:
    height = rng.uniform(0.04, 0.08, len(roots)) * (1 + 2.5 * ease(distance(roots), 2, 5))
    plants.add(leaf(), GRASS[2], roots, (0, -np.pi / 2, 0), vectors(height, 0.025, 0.06))
    heads = roots + vectors(z=height)
    petals = vectors(0, -0.4, rng.uniform(0, 1, (len(roots), 1)) + np.arange(5) * 2 * np.pi / 5)
    plants.add(leaf(), bloom, np.repeat(heads, 5, axis=0), petals, (0.03, 0.04, 0.03))


def _valley(rng: Generator) -> None:
    material = weathered("Farmland", 0.12, [(0.35, 0.62), (0.5, 0.95), (0.65, 1.2)])
    ground = disc(KNOLL - 0.5, HORIZON, 100, 256)
    points = grounded(ground.points) - (0, 0, 0.05)  # tucked under the knoll's edge
    farms = scatter(rng, 260, 25, 330)
    nearest_farm = np.argmin((farms**2).sum(axis=1) - 2 * points @ farms.T, axis=1)
    colours = assorted(rng, FIELDS, len(farms))[nearest_farm]
    colours = blend(colours, "#728f3a", ease(distance(points), 45, 25))
    colours = blend(_hazy(colours, points), "#f0f2f8", ease(points[:, 2], 38, 50))
    land = Model("Valley", material)
    land.add(ground._replace(points=points), colours)
    land.place()

    lake = Model("Lake", weathered("Water", 0.3, [(0.3, 0.8), (0.7, 1.2)], roughness=0.15))
    lake.add(cylinder(300, 0.1), "#3c7fa6", (0, 0, LAKE_LEVEL))
    lake.place()

    spots = grounded(scatter(rng, 3300, 42, 340))
    spots = spots[spots[:, 2] > LAKE_LEVEL + 0.3]
    wooded = rolling(spots, 70, seed=4) + rng.normal(0, 0.25, len(spots))
    woods = Model("Woods", weathered("Canopy", 0.9))
    fir = lathe([(0.9, 0), (0.35, 1.5), (0.6, 1.45), (0, 3.3)], 5)
    crown = ball(0.95, 10)
    crown = crown._replace(points=np.add(crown.points, (0, 0, 0.8)))
    for shape, stand in ((fir, spots[wooded > 0.4]), (crown, spots[(wooded > 0.15) & (wooded <= 0.4)])):
        sizes = rng.uniform(0.7, 1.3, (len(stand), 1)) * (1 + distance(stand)[:, None] / 300) * np.ones(3)
        woods.add(shape, _hazy(assorted(rng, props.GREENS, len(stand)), stand), stand, size=sizes)
    woods.place()

    homes = spots[(wooded < -0.75) & (distance(spots) > 80)]
    village, turns = Model("Farmhouses", material), vectors(z=rng.uniform(0, np.pi, len(homes)))
    village.add(block(), "#f2ead8", homes, turns, (3, 2, 3))
    village.add(block(taper=0.35), "#c25a3a", np.add(homes, (0, 0, 2)), turns, (3.4, 2.4, 1))
    village.place()


def _hazy(colours: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Haze is painted on, since a volume would be slow and would leave holes in the depth."""
    return blend(colours, "#8fa9cc", 0.92 * ease(distance(points), 40, 480))
