"""COLMAP: a sparse model and its images. Its points are left out, since test views helped to find them."""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from charge.convert.importing.formats.colmap_model import read_model
from charge.convert.importing.lens import ColmapLens, Lens
from charge.convert.importing.media import find_image
from charge.convert.importing.naming import camera_of, relative
from charge.convert.importing.source import Source, SourceView
from charge.convert.importing.splits import every_nth_tested, listed_images, tested
from charge.convert.importing.timing import STILL_NOTE, as_video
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
    posed = read_model(model)
    images = _image_folder(folder, posed, downscale)
    views = [_view(model, images, relative(name), *posed[name]) for name in sorted(posed)]
    if test_every is None and (listing := model.with_name("test.txt")).exists():
        names = filter(None, map(str.strip, read_text(listing).splitlines()))
        test = listed_images(listing, (find_image(images / relative(name)) for name in names), views)
        views, note = tested(views, lambda _, view: view.image in test), "the images in test.txt are tested."
    else:
        views, note = every_nth_tested(views, test_every or _USUAL_TEST_EVERY)
    if fps:
        return Source(views=as_video(views), notes=[f"COLMAP: {note}"], fps=fps, downscale=downscale)
    return Source(views=views, notes=[f"COLMAP: {note}", STILL_NOTE], downscale=downscale)


def _images_file(folder: Path) -> Path | None:
    paths = (folder / name / f"images.{form}" for name in _MODEL_FOLDERS for form in ("bin", "txt"))
    return next((path for path in paths if path.exists()), None)


def _image_folder(folder: Path, names: Iterable[str], downscale: int | None) -> Path:
    """The reduced copies, unless they have names of their own, as LLFF's have."""
    copies = folder / f"images_{downscale}"
    if downscale and copies.is_dir() and any(find_image(copies / relative(name)).exists() for name in names):
        return copies
    if not (folder / "images").is_dir():
        raise ChargeError(
            f"{folder} has a COLMAP model but no images/. Name the folder that holds both. "
            "For reduced copies alone, such as images_4/, give their factor with --downscale."
        )
    return folder / "images"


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
