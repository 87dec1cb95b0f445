"""NeRF's transforms file, of which D-NeRF's and nerfstudio's are two dialects."""

import math
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from charge.convert.importing.lens import BrownLens, ColmapLens, Lens
from charge.convert.importing.media import find_image, read_header
from charge.convert.importing.naming import camera_of, relative
from charge.convert.importing.source import Side, SourceView
from charge.data.files import read_json
from charge.data.limits import check_view_count
from charge.errors import ChargeError
from charge.geometry.camera import Camera, swap_blender_and_opencv_axes

_Angle = Annotated[float, Meta(gt=0, lt=math.pi)]
_POLYNOMIAL_MODELS = "OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL"


class _Intrinsics(msgspec.Struct, kw_only=True):
    """A frame's own values, or the file's for all frames."""

    fl_x: float | None = None
    fl_y: float | None = None
    cx: float | None = None
    cy: float | None = None
    w: Side | None = None
    h: Side | None = None
    camera_angle_x: _Angle | None = None
    camera_model: str | None = None
    is_fisheye: bool | None = None  # Instant NGP's way to name the model
    k1: float | None = None
    k2: float | None = None
    k3: float | None = None
    k4: float | None = None
    p1: float | None = None
    p2: float | None = None
    distortion_params: tuple[float, float, float, float, float, float] | None = None  # those six


class Frame(_Intrinsics):
    file_path: str
    transform_matrix: Annotated[list[tuple[float, float, float, float]], Meta(min_length=3, max_length=4)]
    time: float | None = None
    depth_file_path: str | None = None
    mask_path: str | None = None


class NerfFile(_Intrinsics):
    frames: list[Frame]
    applied_scale: Annotated[float, Meta(gt=0)] = 1.0
    train_filenames: list[str] | None = None
    val_filenames: list[str] | None = None
    test_filenames: list[str] | None = None


def read_nerf_file(path: Path) -> NerfFile:
    check_view_count(path)
    return read_json(path, NerfFile)


def view_of(path: Path, file: NerfFile, frame: Frame) -> SourceView:
    name = relative(frame.file_path)
    image = find_image(path.parent / name)
    stated = {
        key: value
        for holder in (file, frame)
        for key in _Intrinsics.__struct_fields__
        if (value := getattr(holder, key)) is not None
    }
    own = _Intrinsics(**stated)
    width, height = (round(own.w), round(own.h)) if own.w and own.h else read_header(image).size
    if own.fl_x is not None:
        fx = own.fl_x
    elif own.camera_angle_x:
        fx = width / (2 * math.tan(own.camera_angle_x / 2))
    else:
        raise ChargeError(
            f"{path} has no fl_x or camera_angle_x for {frame.file_path}. Add the focal length."
        )
    fy, cx, cy = stated.get("fl_y", fx), stated.get("cx", width / 2), stated.get("cy", height / 2)
    pose = swap_blender_and_opencv_axes(np.array([*frame.transform_matrix, (0, 0, 0, 1)][:4], float))
    return SourceView(
        image=image,
        camera=Camera(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), pose, width, height),
        camera_name=camera_of(name),
        time_s=frame.time,
        lens=_lens(path, own),
    )


def _lens(path: Path, own: _Intrinsics) -> Lens | None:
    terms = own.distortion_params or (own.k1, own.k2, own.k3, own.k4, own.p1, own.p2)
    k1, k2, k3, k4, p1, p2 = (term or 0.0 for term in terms)
    model = own.camera_model or ("OPENCV_FISHEYE" if own.is_fisheye else "OPENCV")
    if model == "OPENCV_FISHEYE":
        return ColmapLens(model, (k1, k2, k3, k4))
    if model not in _POLYNOMIAL_MODELS:
        raise ChargeError(
            f"{path} has the camera_model {model!r}. Convert its images to OPENCV or OPENCV_FISHEYE first."
        )
    return BrownLens.unless_ideal((k1, k2, k3, k4), (p1, p2))
