"""`colmap`: cameras by structure from motion, then depth and Gaussians by `3dgs`. It needs no weights."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from charge.data.modalities import write_numbered
from charge.data.predictions import Prediction
from charge.data.splats import Splats
from charge.data.transforms import read_transforms, write_transforms
from charge.data.view import Views, ViewSource
from charge.errors import NoDepthError
from charge.geometry.alignment import is_recovered
from charge.geometry.camera import Camera
from charge.methods.splatting import QUICK, Splatting
from charge.methods.static.structure_from_motion import recover_cameras
from charge.runtime.progress import notify
from charge.splat.ply import as_splats
from charge.splat.settings import Count
from charge.splat.trainer import DivergedError


@dataclass(kw_only=True)
class Colmap(Splatting):
    reimplementation: ClassVar[bool] = False
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "quick": QUICK
        | {
            "steps": 1500,
            "densify_until": 1000,
            "initial_points": 80_000,
            "max_gaussians": 120_000,
            "degree": 1,
            "features": 2048,
        },
        "quick/sparse": {"steps": 600, "densify_until": 400, "degree": 0, "features": 8192},
    }

    features: Count = 8192  # in each image

    def predict_cameras(self, images: Sequence[np.ndarray]) -> Prediction:
        with self._reconstructed(images) as (cameras, _, _):
            return cameras

    def predict(self, images: Sequence[np.ndarray]) -> Prediction:
        height, width = images[0].shape[:2]  # of every depth map, whatever its image's size
        depths_z = np.full((len(images), height, width), np.nan, np.float32)
        with self._reconstructed(images) as (cameras, farthest_z, paths):
            rows = np.flatnonzero(is_recovered(cameras.world_from_camera)).tolist()
            try:
                views = _views(cameras, images, paths, rows)
                self.fit(views)
            except (NoDepthError, DivergedError) as error:  # Wrong cameras must not stop the run.
                if isinstance(error, DivergedError):
                    notify(f"{str(error).partition('. ')[0]}. This instant has no depth and no Gaussians.")
                return replace(cameras, depth=depths_z, gaussians=Splats.none())
        for row, view in zip(rows, views, strict=True):
            depths_z[row] = self.render_depth(view.camera.resized(width, height), 0)
        # Beyond what was triangulated, depth is a guess, and a wild one would spoil the fit of the rest.
        depths_z = depths_z.clip(max=farthest_z)
        return replace(cameras, depth=depths_z, gaussians=as_splats(self.gaussians(0)))

    @contextmanager
    def _reconstructed(self, images: Sequence[np.ndarray]) -> Iterator[tuple[Prediction, float, list[Path]]]:
        with tempfile.TemporaryDirectory(prefix="charge-") as name:
            paths = write_numbered(Path(name) / "images", images)
            one_lens = len({image.shape for image in images}) == 1
            yield *recover_cameras(paths, one_lens, self.features, self.seed), paths


def _views(cameras: Prediction, images: Sequence[np.ndarray], paths: list[Path], rows: list[int]) -> Views:
    assert cameras.K is not None
    if not rows:
        raise NoDepthError
    folder, records = paths[0].parent, {}
    for row in rows:
        camera = Camera(cameras.K[row], cameras.world_from_camera[row], *images[row].shape[1::-1])
        records[paths[row].stem] = [(0, camera, paths[row].name)]
    write_transforms(folder / "transforms.json", records)
    transforms = read_transforms(folder / "transforms.json", folder.name)
    return Views(ViewSource(folder.parent, fps=1.0, is_release=False), transforms).for_method()
