"""Opening a COLMAP model's cameras and images through pycolmap, which trusts its input too far."""

import re
import struct
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote_from_bytes, unquote

import numpy as np

from charge.data.files import read_bytes, read_text
from charge.data.limits import damaged
from charge.errors import ChargeError
from charge.geometry.camera import rigid_pose

_MAX_BYTES = 8 << 30  # 40,000 images of 8,192 keypoints
# Nine numbers and then a name with a suffix, which a line of keypoints cannot be.
_POSE_LINE = re.compile(
    rb"^([ \t]*[0-9]+(?:[ \t]+\S+){8})[ \t]+(.*\.[a-df-z][a-z0-9]*)[ \t\r]*$", re.I | re.M
)


def read_model(images: Path) -> dict[str, tuple[np.ndarray, Any]]:
    """Each image's name, with its `world_from_camera` and its `pycolmap.Camera`.

    The files are copied without the points, which can be gigabytes, and are often stale.
    """
    import pycolmap  # Here, because most formats never need it.

    cameras, is_binary = images.with_stem("cameras"), images.suffix == ".bin"
    if is_binary:
        contents = _whole_binary(cameras), _whole_binary(images), bytes(8)
    else:
        # COLMAP ends a name at a space, and drops a last image whose empty line an editor has trimmed.
        quoted = _POSE_LINE.sub(
            lambda line: line[1] + b" " + quote_from_bytes(line[2]).encode(), _text(images)
        )
        contents = _text(cameras), quoted + b"\n\n", b""
    with TemporaryDirectory() as scratch:
        for name, content in zip(("cameras", "images", "points3D"), contents, strict=True):
            Path(scratch, name + images.suffix).write_bytes(content)
        try:
            model = pycolmap.Reconstruction(scratch)
            found = {
                image.name if is_binary else unquote(image.name): (
                    _world_from_camera(image),
                    pycolmap.Camera(image.camera.todict()),
                )
                for image in model.images.values()
            }
        except (ValueError, IndexError, RuntimeError) as error:
            raise ChargeError(
                f"{images} and {cameras.name} are not a model that COLMAP reads: {error}. Restore them."
            ) from None
    if len(found) < (model.num_images() if is_binary else len(_POSE_LINE.findall(quoted))):
        raise ChargeError(
            f"{images} repeats an image's id or name, or lacks the line that follows each image. Correct it."
        )
    return found


def _world_from_camera(image: Any) -> np.ndarray:
    pose = image.cam_from_world().inverse()
    return rigid_pose(pose.rotation.matrix(), pose.translation)


def _text(path: Path) -> bytes:
    return read_text(path, _MAX_BYTES).encode()


def _whole_binary(path: Path) -> bytes:
    """COLMAP reads on past the end of a cut-off file, and takes what it finds for poses and for sizes."""
    import pycolmap

    data, end = read_bytes(path, _MAX_BYTES), 8
    try:
        for _ in range(struct.unpack_from("<Q", data)[0]):
            if path.stem == "cameras":
                model = pycolmap.CameraModelId(struct.unpack_from("<i", data, end + 4)[0])
                end += 24 + 8 * len(pycolmap.Camera(model=model).params_info.split(","))
            else:
                end = data.index(0, end + 64) + 1
                end += 8 + 24 * struct.unpack_from("<Q", data, end)[0]
    except (struct.error, ValueError, OverflowError):
        end = -1
    if end != len(data):
        raise damaged(path, "its records do not fill it")
    return data
