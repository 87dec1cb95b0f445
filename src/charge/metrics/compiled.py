"""How this package's Numba kernels are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered so that they vectorise, but inf and NaN keep their meaning: the sky's depth is inf.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, for one thread that releases the GIL, and keep the code for later runs."""
    try:
        return numba.njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # neither the installation nor the user's cache folder can be written
        return numba.njit(**_OPTIONS, **options)(function)


def borrowing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing, and so need not count references whenever it passes an array on."""
    return kernel(function, _nrt=False)
