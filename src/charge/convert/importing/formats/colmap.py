"""COLMAP: a sparse model and its images. Its points are left out, since test views helped to find them."""

from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from charge.convert.importing.formats.colmap_model import read_model
from charge.convert.importing.lens import ColmapLens, Lens
from charge.convert.importing.media import find_image
from charge.convert.importing.naming import camera_of, relative
from charge.convert.importing.source import Source, SourceView
from charge.convert.importing.splits import every_nth_tested, listed_images, still_or_video, tested
from charge.data.files import read_text
from charge.data.limits import check_image_size
from charge.errors import ChargeError
from charge.geometry.camera import Camera

LAYOUT = "sparse/0 and images/"
_MODEL_FOLDERS = "sparse/0", "sparse", "colmap/sparse/0", "."
_USUAL_TEST_EVERY = 8


def detect(folder: Path) -> bool:
    return _images_file(folder) is not None


def read(
    folder: Path, *, downscale: int | None = None, fps: float | None = None, test_every: int | None = None
) -> Source:
    model = _images_file(folder)
    assert model
    choices = folder / f"images_{downscale}", folder / "images"
    images = next((path for path in choices if path.is_dir()), choices[-1])
    posed = read_model(model)
    views = [_view(model, images, relative(name), *posed[name]) for name in sorted(posed)]
    if test_every is None and (listing := model.with_name("test.txt")).exists():
        names = filter(None, map(str.strip, read_text(listing).splitlines()))
        test = listed_images(listing, (find_image(images / relative(name)) for name in names), views)
        views, note = tested(views, lambda _, view: view.image in test), "the images in test.txt are tested."
    else:
        views, note = every_nth_tested(views, test_every or _USUAL_TEST_EVERY)
    notes = [f"COLMAP: {note}"]
    return Source(views=still_or_video(views, fps, notes), notes=notes, fps=fps or 1.0, downscale=downscale)


def _images_file(folder: Path) -> Path | None:
    paths = (folder / name / f"images.{form}" for name in _MODEL_FOLDERS for form in ("bin", "txt"))
    return next((path for path in paths if path.exists()), None)


def _view(model: Path, images: Path, name: PurePosixPath, pose: np.ndarray, camera: Any) -> SourceView:
    cameras = model.with_stem("cameras")
    check_image_size(cameras, camera.width, camera.height)
    if not camera.focal_length_idxs():
        raise ChargeError(f"{cameras} has the model {camera.model.name}. Convert it to a perspective one.")
    return SourceView(
        image=find_image(images / name),
        camera=Camera(camera.calibration_matrix(), pose, camera.width, camera.height),
        camera_name=camera_of(name),
        lens=_lens(camera),
    )


def _lens(camera: Any) -> Lens | None:
    coefficients = tuple(camera.params[camera.extra_params_idxs()].tolist())
    is_ideal = not any(coefficients) and "FISHEYE" not in camera.model.name
    return None if is_ideal else ColmapLens(camera.model.name, coefficients)
