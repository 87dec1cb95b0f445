"""The manifest that marks a scene as rendered or imported. A scene without one is the official release."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from charge.data.files import read_versioned_json, write_json
from charge.errors import ChargeError

MANIFEST_NAME = "charge.json"
SCENE_FORMAT_VERSION = 1

_Level = Annotated[int, msgspec.Meta(ge=0, le=255)]

CONVENTIONS = {
    "world": "Z up, metres",
    "transformation_matrix": "world from camera; camera x right, y up, looking along -z",
    "pixel_centre": "the top-left pixel's centre is (0.5, 0.5)",
    "depth": "along the optical axis, in metres; inf in the sky",
    "normals": "unit shading normals in world axes, facing the camera; 0 in the sky",
    "flow": "pixels, x right and y down, to the next or previous frame; NaN where unknown",
}


class SceneObject(msgspec.Struct, frozen=True):
    name: str
    dynamic: bool


class Origin(msgspec.Struct, kw_only=True):
    """Where an imported scene came from, and what was done to it."""

    format: str
    source_digest: str
    options: dict[str, Any]
    background: tuple[_Level, _Level, _Level] | None  # that translucent images were put over
    up: tuple[float, float, float]  # in the data set's own world, which is kept
    depth_has_holes: bool  # NaN, where a sensor measured nothing
    notes: list[str]


class Manifest(msgspec.Struct, kw_only=True):
    format_version: int = SCENE_FORMAT_VERSION
    charge_version: str
    fps: float
    shot_frames: int  # the whole shot's length at `fps`; the scene may hold a slice
    conventions: dict[str, str] = msgspec.field(default_factory=CONVENTIONS.copy)
    objects: dict[int, SceneObject] = {}  # by segmentation id; 0 is the sky
    # For each task, the number of (training, test) cameras in the whole rig: fewer make a partial task.
    task_cameras: dict[str, tuple[int, int]] = {}
    rig: dict[str, Any] = {}
    render: dict[str, Any] = {}
    imported: Origin | None = None


def read_manifest(scene_root: Path) -> Manifest | None:
    path = scene_root / MANIFEST_NAME
    if not path.exists():
        return None
    manifest = read_versioned_json(path, Manifest, SCENE_FORMAT_VERSION)
    if manifest.fps <= 0:
        raise ChargeError(f"{path}: `fps` is {manifest.fps}, and must be positive. Correct that field.")
    return manifest


def write_manifest(scene_root: Path, manifest: Manifest) -> None:
    write_json(scene_root / MANIFEST_NAME, manifest)
