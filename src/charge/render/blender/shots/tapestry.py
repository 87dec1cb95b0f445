"""Draws the banner's picture: a sun over waves, among stars, inside a woven border."""

import bpy
import numpy as np

from .colours import srgb

CRIMSON, GOLD, NAVY, IVORY, TEAL = "#b8232f", "#f0b93a", "#1d3566", "#f4ead0", "#23939a"


def tapestry(aspect: float, rows: int = 512) -> bpy.types.Image:
    """A picture `aspect` times as wide as it is high, packed so that it is saved with the scene."""
    rng = np.random.default_rng(6)
    columns = round(rows * aspect)
    x, y = np.meshgrid(np.linspace(-aspect / 2, aspect / 2, columns), np.linspace(-0.5, 0.5, rows))
    pixels = np.tile(srgb(CRIMSON), (rows, columns, 1))

    def paint(colour: str, inside: np.ndarray) -> None:
        pixels[inside] = srgb(colour)

    # One star to a cell, each with its own place, size and number of points, so that no two patches match.
    cell_x, cell_y = np.floor(x * 9).astype(int), np.floor(y * 9).astype(int)
    dx, dy, size, points = rng.random((4, 64, 64))[:, cell_y, cell_x]
    star = (x * 9 - cell_x - 0.35 - 0.3 * dx) + 1j * (y * 9 - cell_y - 0.35 - 0.3 * dy)
    in_star = np.abs(star) < (0.1 + 0.15 * size) * (
        1 + 0.4 * np.cos(np.floor(4 + 4 * points) * np.angle(star))
    )
    paint(GOLD, in_star)
    paint(IVORY, in_star & (dx > 0.5))

    radius, angle = np.hypot(x + 0.25, y - 0.04), np.arctan2(y - 0.04, x + 0.25)
    paint(NAVY, radius < 0.35)
    paint(GOLD, radius < 0.2 + 0.13 * np.abs((angle * 8 / np.pi + 3 * radius) % 1 * 2 - 1))
    for edge, colour in ((0.18, CRIMSON), (0.165, IVORY), (0.05, TEAL)):
        paint(colour, radius < edge)
    paint(TEAL, np.abs(radius - 0.105 - 0.025 * np.cos(9 * angle)) < 0.012)

    for index, colour in enumerate((TEAL, NAVY, TEAL)):
        crest = -0.13 - 0.08 * index - 0.07 * np.abs(np.sin((7 + 2 * index) * x + np.sin(3 * x + index)))
        paint(IVORY, y < crest)
        paint(colour, y < crest - 0.012)

    margin = np.minimum(aspect / 2 - np.abs(x), 0.5 - np.abs(y))
    paint(GOLD, margin < 0.095)
    paint(NAVY, margin < 0.083)
    lozenges = np.abs(x * 14 % 1 - 0.5) + np.abs(y * 14 % 1 - 0.5)
    paint(IVORY, (margin < 0.072) & (np.abs(lozenges - 0.28) < 0.08))
    paint(GOLD, margin < 0.012)

    threads = rng.normal(1, 0.025, (rows, 1, 1)) * rng.normal(1, 0.025, (1, columns, 1))
    rgba = np.insert(np.clip(pixels * threads, 0, 1), 3, 1, axis=2)
    image = bpy.data.images.new("Tapestry", columns, rows)
    image.pixels.foreach_set(rgba.astype(np.float32).ravel())
    image.pack()
    return image
