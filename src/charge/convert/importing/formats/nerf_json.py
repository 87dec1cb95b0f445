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
from charge.geometry.camera import Camera, intrinsics, swap_blender_and_opencv_axes

_Angle = Annotated[float, Meta(gt=0, lt=math.pi)]
_POLYNOMIAL_MODELS = "OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL"
_MOST_OFF_CENTRE = 0.2  # of a side, where no size is stated


class _Intrinsics(msgspec.Struct, kw_only=True):
    """A frame's own values, or the file's for all frames."""

    fl_x: float | None = None
    fl_y: float | None = None
    cx: float | None = None
    cy: float | None = None
    w: Side | None = None
    h: Side | None = None
    camera_angle_x: _Angle | None = None
    camera_angle_y: _Angle | None = None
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
    fx = _focal_px([(holder.fl_x, holder.camera_angle_x) for holder in (frame, file)], width)
    fy = _focal_px([(holder.fl_y, holder.camera_angle_y) for holder in (frame, file)], height)
    if fx is None:
        raise ChargeError(
            f"{path} has no fl_x or camera_angle_x for {frame.file_path}. Add the focal length."
        )
    K = intrinsics(fx, fx if fy is None else fy, *_principal_point(path, own, width, height))
    pose = swap_blender_and_opencv_axes(np.array([*frame.transform_matrix, (0, 0, 0, 1)][:4], float))
    return SourceView(
        image=image,
        camera=Camera(K, pose, width, height),
        camera_name=camera_of(name),
        time_s=frame.time,
        lens=_lens(path, own),
    )


def _focal_px(lengths_and_angles: list[tuple[float | None, float | None]], side_px: int) -> float | None:
    """By the first of them that is stated."""
    for length_px, angle in lengths_and_angles:
        if length_px is not None:
            return length_px
        if angle is not None:
            return side_px / (2 * math.tan(angle / 2))
    return None


def _principal_point(path: Path, own: _Intrinsics, width: int, height: int) -> tuple[float, float]:
    cx, cy = width / 2 if own.cx is None else own.cx, height / 2 if own.cy is None else own.cy
    if 0 < cx < 1 and 0 < cy < 1:
        raise ChargeError(f"{path}: cx and cy are {cx:g} and {cy:g}. Give them and fl_x in pixels.")
    if not (own.w and own.h) and max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > _MOST_OFF_CENTRE:
        raise ChargeError(
            f"{path}: cx and cy are {cx:g} and {cy:g}, far from the middle of a {width}x{height} image, "
            "as if it had been resized. Add w and h, the size that was calibrated."
        )
    return cx, cy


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
