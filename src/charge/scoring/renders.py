"""A method's renders, from a folder or from memory, as 8-bit RGB at the size that is scored."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from charge.data.images import Colour, as_rgb
from charge.data.modalities import downscale, modality_path
from charge.data.view import View
from charge.errors import ChargeError
from charge.geometry.camera import Camera
from charge.metrics.image import to_uint8
from charge.runtime.progress import notify

RenderFunction = Callable[[Camera, float], Any]

_SUSPICIOUS_FLOAT = 32


def call_renderer(
    render: RenderFunction, view: View, factor: int, background: Colour | None = None
) -> np.ndarray:
    """The render is copied, since a renderer may reuse its buffer while other threads still read it."""
    image = render(view.camera, view.time)
    return conform_render(image, view, factor, f"The render of {view.name}", background).copy()


def as_array(values: Any) -> np.ndarray:
    """What a method returned. A torch tensor may be on a GPU, need gradients, or be bfloat16."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if str(values.dtype) == "torch.bfloat16" else values
    return np.asarray(values)


def depth_path(folder: Path, view: View) -> Path:
    return modality_path(folder / view.name, "depth")


def conform_depth(depth_z: Any, view: View, factor: int, source: object) -> np.ndarray:
    depth_z = as_array(depth_z).astype(np.float32)  # a copy, since a renderer may reuse its buffer
    depth_z = depth_z[..., 0] if depth_z.shape[2:] == (1,) else depth_z
    if depth_z.shape == (view.camera.height, view.camera.width):
        return depth_z
    if depth_z.shape[::-1] != view.stored_size:
        raise ChargeError(f"{source} has the shape {depth_z.shape}. Give an (H, W) array of the view's size.")
    return downscale("depth", depth_z, factor)


def conform_render(
    image: Any, view: View, factor: int, source: object, background: Colour | None = None
) -> np.ndarray:
    """Accept a render at the scored size, or at the stored size, which is then reduced as the truth is."""
    pixels = as_array(image)
    if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] > 4:
        found = f"has the shape {pixels.shape}" if pixels.ndim else f"is {type(image).__name__}"
        raise ChargeError(f"{source} {found}. Give an (H, W, 3) array, with the channels last.")
    size, scored_size = (pixels.shape[1], pixels.shape[0]), (view.camera.width, view.camera.height)
    if size not in (scored_size, view.stored_size):
        expected = " or ".join(f"{w}x{h}" for w, h in dict.fromkeys([scored_size, view.stored_size]))
        raise ChargeError(
            f"{source} is {size[0]}x{size[1]}, but the test view's size is {expected}. Nothing is resized to "
            "fit: render at that size, or score both at a smaller one with --downscale."
        )
    if pixels.dtype.kind != "f" and pixels.dtype not in (np.uint8, np.uint16):
        raise ChargeError(f"{source} holds {pixels.dtype} values. Give uint8, or floats from 0 to 1.")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ChargeError(f"{source} holds NaN or infinite values. Give finite floats from 0 to 1.")
    if pixels.dtype.kind == "f" and pixels.max() > _SUSPICIOUS_FLOAT:
        _judge_range(pixels, source)
    rgb = to_uint8(as_rgb(pixels, source, background or view.background))
    return rgb if size == scored_size else downscale("rgb", rgb, factor)


def _judge_range(pixels: np.ndarray, source: object) -> None:
    """Highlights are clipped. A whole image of levels from 0 to 255 would be scored as white."""
    colour = np.atleast_3d(pixels)[..., :3]
    if 2 * np.count_nonzero(colour > 1) > np.count_nonzero(colour > 0):
        raise ChargeError(
            f"{source} holds floats up to {pixels.max():g}, most of them above 1. "
            "Give floats from 0 to 1: if their range is 0 to 255, divide by 255."
        )
    _warn_of_range()


@cache  # once is enough
def _warn_of_range() -> None:
    notify(
        "Warning: a float render goes far above 1, and is clipped. If its range is 0 to 255, divide by 255."
    )
