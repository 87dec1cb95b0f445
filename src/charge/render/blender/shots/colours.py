"""Colours are written as sRGB hex codes, and used as linear RGB."""

from collections.abc import Sequence

import numpy as np


def srgb(code: str) -> np.ndarray:
    return np.array(list(bytes.fromhex(code.removeprefix("#")))) / 255


def linear(code: str) -> np.ndarray:
    value = srgb(code)
    return np.where(value < 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def assorted(rng: np.random.Generator, palette: Sequence[str], count: int, spread: float = 0.2) -> np.ndarray:
    """Pick `count` colours from a palette, each a little lighter or darker, so that no two parts match."""
    picked = rng.choice([linear(code) for code in palette], count)
    return np.minimum(picked * rng.uniform(1 - spread, 1 + spread, (count, 1)), 0.9)


def blend(colours: np.ndarray, code: str, share: np.ndarray) -> np.ndarray:
    """Move each colour towards `code` by its share."""
    return colours + (linear(code) - colours) * share[..., None]
