"""Turning Blender's passes into a view's annotations."""

from collections.abc import Sequence

import numpy as np

from charge.geometry.camera import Camera, rigid_flow
from charge.render.labels import Labels

# The Vector pass is (previous − current, current − next), with y up.
_FLOW_FROM_VECTOR = {"backward": (0, slice(0, 2), (1, -1)), "forward": (2, slice(2, 4), (-1, 1))}


def annotate(
    passes: dict[str, np.ndarray],
    labels: Labels,
    cameras: Sequence[Camera],
    untracked: dict[str, np.ndarray],
    vector_scale: float,
) -> dict[str, np.ndarray]:
    """`cameras` are the previous, current and next. `untracked` flags ids, for each direction of flow."""
    segmentation = labels.segment(passes["index"], passes["tag"])
    annotations = {
        "depth": passes["depth"],
        "normals": passes["normal"],
        "uv": passes["uv"][..., :2],
        "segmentation": segmentation,
        "dynamic_mask": labels.is_dynamic[segmentation],
    }
    for direction, (neighbour, channels, signs) in _FLOW_FROM_VECTOR.items():
        flow = passes["vector"][..., channels] * (vector_scale * np.array(signs)).astype(np.float32)
        if cameras[neighbour] is not cameras[1]:
            # Blender leaves the sky at zero. For all that stands still, geometry gives the flow exactly.
            of_camera = rigid_flow(cameras[1], passes["depth"], cameras[neighbour])
            np.copyto(flow, of_camera, where=~annotations["dynamic_mask"][..., None])
        if untracked[direction].any():
            flow[untracked[direction][segmentation]] = np.nan
        annotations[f"flow_{direction}"] = flow
    return annotations
