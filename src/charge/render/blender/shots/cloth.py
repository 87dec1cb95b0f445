"""Cloth in a wind, in closed form: the same on every run, with nothing to simulate or bake."""

from dataclasses import dataclass

import numpy as np

from .shapes import polar, vectors

# Each wave's share of the bend, its crests along the cloth and across it, and its frequency in hertz.
# No two frequencies are in a simple ratio, so the motion never repeats.
WAVES = ((0.7, 2.0, 0.45, 1.63), (0.55, 3.7, -0.9, 2.71), (0.4, 6.3, 1.5, 3.83), (0.25, 11.7, -2.1, 5.37))


@dataclass(frozen=True)
class Flag:
    """A strip held along its upright edge at the origin, which streams towards +X."""

    length: float
    height: float
    rows: int
    columns: int
    curl: float = 1.0  # about the largest angle, in radians, between the cloth and the wind
    flutter: float = 0.1  # the same, up and down

    def grid(self, time: float) -> np.ndarray:
        """The (rows, columns, 3) points at a time.

        Waves set the direction of each thread rather than its position. Summing equal steps along those
        directions keeps the thread's length, so the cloth folds over instead of stretching.
        """
        along, across = np.meshgrid(np.linspace(0, 1, self.columns), np.linspace(-0.5, 0.5, self.rows))
        freedom = np.sqrt(along)
        slant = across * min(self.height, 1)  # a narrow ribbon spans only a sliver of each wave
        bend = sum(
            share * np.sin(2 * np.pi * (crests * along + skew * slant - hertz * time) + skew)
            for share, crests, skew, hertz in WAVES
        )
        heading = self.curl * freedom * bend
        pitch = self.flutter * freedom * np.sin(2 * np.pi * (1.3 * along - 1.19 * time))
        steps = polar(np.cos(pitch), heading, np.sin(pitch)) * self.length / (self.columns - 1)
        return vectors(z=self.height * across) + np.cumsum(steps, axis=1) - steps
