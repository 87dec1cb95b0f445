"""Ground that reaches the horizon."""

import numpy as np

from .shapes import Shape, circle, polar, surface


def disc(inner: float, outer: float, rings: int, sides: int) -> Shape:
    """Flat ground whose cells grow with distance, so that they look equally fine from the middle."""
    return surface(polar(np.geomspace(outer, inner, rings)[:, None], circle(sides)), closed=True)


def rolling(points: np.ndarray, wavelength: float, seed: int) -> np.ndarray:
    """A smooth, irregular field over the ground, mostly between -1 and 1: a sum of ever finer waves."""
    rng = np.random.default_rng(seed)
    fineness = np.geomspace(1, 7, 14)
    waves = polar(2 * np.pi * fineness / wavelength, rng.uniform(0, 2 * np.pi, len(fineness)))
    phases = points[:, :2] @ waves[:, :2].T + rng.uniform(0, 2 * np.pi, len(fineness))
    return 0.4 * np.sin(phases) @ (1 / fineness)


def distance(points: np.ndarray) -> np.ndarray:
    """From the origin, along the ground."""
    return np.hypot(points[:, 0], points[:, 1])


def ease(value: np.ndarray, start: float, end: float) -> np.ndarray:
    """Goes smoothly from 0 at `start` to 1 at `end`."""
    share = np.clip((value - start) / (end - start), 0, 1)
    return share**2 * (3 - 2 * share)
