"""What a static model implements. A plug-in need not inherit anything from here."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from charge.data.predictions import Prediction


@runtime_checkable
class StaticModel(Protocol):
    """The constructor's keyword arguments are its settings, as for a method. It is made once for a whole run.

    These are optional: `predict_cameras(images)`, a cheaper `predict` for the second pass; `identity`, a
    dictionary of what else decides its output, such as weights; `notes` for the result; and `close()`.
    """

    def predict(self, images: Sequence[np.ndarray]) -> Prediction:
        """From uint8 (H, W, 3) images of one instant: their cameras, and any depth and Gaussians."""
