"""The static benchmark's L1 fit of depth, on 25 full-size views, beside SciPy's minimiser.

python benchmarks/depth_fit.py [--views 25] [--peer]
"""

import argparse
from time import perf_counter

import numpy as np
from scipy.optimize import minimize

from charge.metrics.line_fit import absolute_error, fit_line

PREDICTIONS = {
    "bent and noisy": lambda true, rng: true**0.85 * rng.lognormal(0, 0.05, len(true)),
    "exact": lambda true, rng: 0.37 * true + 2,
    "1% wild": lambda true, rng: np.where(rng.random(len(true)) < 0.01, 300, true + rng.random(len(true))),
    "constant": lambda true, rng: np.ones(len(true)),
}


def main(views: int, with_peer: bool) -> None:
    rng = np.random.default_rng(0)
    fit_line([(np.arange(9, dtype=np.float32),) * 2])  # loads the kernel
    truth = [rng.uniform(1, 20, 2048 * 858).astype(np.float32) for _ in range(views)]
    for name, predict in PREDICTIONS.items():
        parts = [(predict(true, rng).astype(np.float32), true) for true in truth]
        started = perf_counter()
        line = fit_line(parts)
        print(f"{name}: {perf_counter() - started:.2f} s, error {absolute_error(parts, *line):.12g}")
        if with_peer and name == "bent and noisy":
            x, y = (np.concatenate(side) for side in zip(*parts, strict=True))
            started = perf_counter()
            found = minimize(
                lambda p, x=x, y=y: np.abs(p[0] * x + p[1] - y).sum(), [np.median(y) / np.median(x), 0]
            )
            print(f"  scipy.optimize.minimize: {perf_counter() - started:.2f} s, error {found.fun:.12g}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--views", type=int, default=25)
    parser.add_argument("--peer", action="store_true")
    options = parser.parse_args()
    main(options.views, options.peer)
