"""Student's t intervals over independent samples: scenes or seeds, and never the frames of one video."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

CONFIDENCE = 0.95


def half_width(values: Sequence[float], weights: Sequence[float] | None = None) -> float | None:
    """Of the interval around the weighted mean, or None for a lone value."""
    if len(values) < 2:
        return None
    return _quantile(len(values) - 1) * _variance_of_mean(values, weights) ** 0.5


def welch_half_width(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Of the interval around the difference between two unpaired samples' means."""
    if min(len(first), len(second)) < 2:
        return None
    a, b = _variance_of_mean(first), _variance_of_mean(second)
    spread = a * a / (len(first) - 1) + b * b / (len(second) - 1)
    return _quantile((a + b) ** 2 / spread) * (a + b) ** 0.5 if spread else 0.0


def _variance_of_mean(values: Sequence[float], weights: Sequence[float] | None = None) -> float:
    """The jackknife's estimate, which is s²/n for equal weights, and errs high for unequal ones."""
    x = np.asarray(values, float)
    w = np.ones(len(x)) if weights is None else np.asarray(weights, float)
    left_out = (w @ x - w * x) / (w.sum() - w)
    return float((len(x) - 1) * left_out.var())


def _quantile(degrees_of_freedom: float) -> float:
    return float(stdtrit(degrees_of_freedom, (1 + CONFIDENCE) / 2))
