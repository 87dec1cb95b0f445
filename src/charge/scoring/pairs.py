"""A test view beside one method's render of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from charge.data.view import View


@dataclass(frozen=True)
class Pair:
    """Each array is read once, when it is first asked for, and is shared: do not change it."""

    view: View
    truth: Callable[[], np.ndarray]  # uint8 (H, W, 3)
    render_with_remarks: Callable[[], tuple[np.ndarray, list[str]]]  # which go into the result's notes
    render_depth: Callable[[], np.ndarray]  # float32 (H, W), z in metres
    frame_before: "Pair | None" = None  # of the same camera

    def render(self) -> np.ndarray:
        return self.render_with_remarks()[0]

    def after(self, other: "Pair") -> "Pair":
        follows = (other.view.camera_name, other.view.frame + 1) == (self.view.camera_name, self.view.frame)
        return replace(self, frame_before=other) if follows else self
