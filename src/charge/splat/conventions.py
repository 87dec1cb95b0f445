"""The constants of gsplat 1.5's kernels, which the CPU's follow so that both devices draw one image."""

from math import pi, sqrt
from typing import Any

MIN_ALPHA = 1 / 255  # a fainter contribution to a pixel is skipped
MAX_ALPHA = 0.999  # a stronger one is capped, and then passes no gradient to its shape or opacity
MIN_TRANSMITTANCE = 1e-4  # a pixel stops before the Gaussian that would leave it this little
MAX_RADIUS_SIGMAS = 3.33
JACOBIAN_MARGIN = 0.15  # perspective is linearised at most this share of the image outside it

# Ours. It stands in for a near plane, which needs a unit of length: a Gaussian's radius grows without
# bound as it nears the camera's plane, and float32 cannot count pixels beyond this.
MAX_RADIUS_PX = 2**24


def colour_to_harmonic(colour: Any) -> Any:
    """The constant harmonic's coefficient that is drawn as `colour`."""
    return (colour - 0.5) * 2 * sqrt(pi)
