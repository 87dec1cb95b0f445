"""Nerfies and HyperNeRF: a camera file and a time for each image."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from charge.convert.importing.lens import BrownLens
from charge.convert.importing.media import find_image
from charge.convert.importing.naming import relative
from charge.convert.importing.source import Side, Source, SourceView, Whole
from charge.data.files import read_json
from charge.data.limits import MAX_VIEWS
from charge.errors import ChargeError
from charge.geometry.camera import Camera, intrinsics, rigid_pose

LAYOUT = "dataset.json and camera/"
Row3 = tuple[float, float, float]
Ids = Annotated[list[str], msgspec.Meta(max_length=MAX_VIEWS)]
# The usual reduction of the images, for the two kinds of scene, and the usual step between training frames.
_RIG_SCALE, _INTERPOLATION_SCALE = 4, 2
_INTERPOLATION_STEP = 4


class _Dataset(msgspec.Struct):
    ids: Ids = []
    train_ids: Ids = []
    val_ids: Ids = []


class _Metadata(msgspec.Struct):
    time_id: Whole | None = None
    warp_id: Whole | None = None
    camera_id: Whole = 0


class _Camera(msgspec.Struct):
    orientation: tuple[Row3, Row3, Row3]  # camera from world
    position: Row3
    focal_length: float
    principal_point: tuple[float, float]
    image_size: tuple[Side, Side]
    skew: float = 0.0
    pixel_aspect_ratio: float = 1.0
    radial_distortion: Row3 = (0.0, 0.0, 0.0)
    tangential_distortion: tuple[float, float] = (0.0, 0.0)
    tangential: tuple[float, float] | None = None  # the same, in older files


def detect(folder: Path) -> bool:
    return (folder / "dataset.json").exists() and (folder / "camera").is_dir()


def read(folder: Path, *, downscale: int | None = None, fps: float = 15.0) -> Source:
    dataset = read_json(folder / "dataset.json", _Dataset)
    if dataset.val_ids:
        train, test, usual_scale = dataset.train_ids, dataset.val_ids, _RIG_SCALE
        note = "Nerfies: train_ids train, and val_ids are tested."
    else:
        step, usual_scale = _INTERPOLATION_STEP, _INTERPOLATION_SCALE
        train = dataset.ids[::step]
        test = dataset.ids[step // 2 :: step][: len(train) - 1]
        note = "HyperNeRF interpolation: every fourth frame trains, and those midway between are tested."
    images = scaled_folder(folder / "rgb", downscale, usual_scale)
    metadata = read_json(folder / "metadata.json", dict[str, _Metadata])

    def views(ids: Sequence[str], is_test: bool) -> list[SourceView]:
        return [
            view_of(folder, images, id_, *_camera_and_time(folder, metadata, id_), is_test) for id_ in ids
        ]

    return Source(
        views=views(train, False) + views(test, True),
        notes=[note],
        fps=fps,
        downscale=downscale,
        alpha_is_opacity=False,
    )


def scaled_folder(parent: Path, downscale: int | None, usual: int) -> Path:
    """Of `1x`, `2x`...: the one asked for, or the smallest that is larger, or else the largest."""
    found = (re.fullmatch("([0-9]+)x", path.name) for path in parent.glob("*x/"))
    if not (scales := [int(match[1]) for match in found if match]):
        raise ChargeError(f"{parent} has no folder such as {usual}x. Download the scene with its images.")
    return parent / f"{max((s for s in scales if s <= (downscale or usual)), default=min(scales))}x"


def view_of(
    folder: Path, images: Path, id_: str, camera_id: float, time_id: float, is_test: bool
) -> SourceView:
    record = read_json(folder / "camera" / relative(f"{id_}.json"), _Camera)
    focal, (cx, cy) = record.focal_length, record.principal_point
    K = intrinsics(focal, focal * record.pixel_aspect_ratio, cx, cy, record.skew)
    pose = rigid_pose(np.transpose(record.orientation), record.position)
    return SourceView(
        image=find_image(images / relative(f"{id_}.png")),
        camera=Camera(K, pose, *map(round, record.image_size)),
        camera_name=f"cam{int(camera_id)}",
        frame=int(time_id),
        is_test=is_test,
        lens=BrownLens.unless_ideal(
            record.radial_distortion, record.tangential or record.tangential_distortion
        ),
    )


def _camera_and_time(folder: Path, metadata: dict[str, _Metadata], id_: str) -> tuple[float, float]:
    record = metadata.get(id_, _Metadata())
    time_id = record.warp_id if record.time_id is None else record.time_id
    if time_id is None:
        raise ChargeError(f"{folder / 'metadata.json'} has no time_id or warp_id for {id_!r}. Add one.")
    return record.camera_id, time_id
