"""Lens distortion, and the pinhole camera that replaces a distorted one."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from charge.errors import ChargeError
from charge.geometry.camera import Camera

_ZOOM_STEP, _MOST_ZOOM = 1.001, 4.0


class Lens(Protocol):
    def distort(self, points: np.ndarray) -> np.ndarray:
        """Where (N, 2) points of the plane z = 1 appear on that plane."""

    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class BrownLens:
    """OpenCV's polynomial model, with any number of radial terms."""

    radial: tuple[float, ...] = ()
    tangential: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def unless_ideal(cls, radial: tuple[float, ...], tangential: tuple[float, float]) -> "BrownLens | None":
        return cls(radial, tangential) if any(radial + tangential) else None

    def distort(self, points: np.ndarray) -> np.ndarray:
        (x, y), (p1, p2) = points.T, self.tangential
        r2 = x * x + y * y
        gain = np.polyval([*reversed(self.radial), 1.0], r2) + 2 * (p1 * y + p2 * x)
        return np.column_stack([x * gain + p2 * r2, y * gain + p1 * r2])


@dataclass(frozen=True)
class ColmapLens:
    model: str
    coefficients: tuple[float, ...]  # the model's parameters after its focal lengths and principal point

    def distort(self, points: np.ndarray) -> np.ndarray:
        import pycolmap  # Here, because most formats never need it.

        unit = pycolmap.Camera(model=self.model, width=1, height=1)
        unit.params = [1.0] * len(unit.focal_length_idxs()) + [0.0, 0.0, *self.coefficients]
        return np.asarray(unit.img_from_cam(np.column_stack([points, np.ones(len(points))])))


@dataclass(frozen=True)
class Undistortion:
    """Takes an image to a pinhole camera of the same size and principal point, with no skew."""

    lens: Lens
    intrinsics: tuple[float, ...]  # the first two rows of the distorted camera's K
    size: tuple[int, int]

    @classmethod
    def of(cls, camera: Camera, lens: Lens | None) -> "Undistortion | None":
        if lens is None and camera.K[0, 1] == 0:
            return None
        return cls(lens or BrownLens(), tuple(camera.K[:2].ravel().tolist()), (camera.width, camera.height))

    def pinhole(self, camera: Camera, image: object) -> Camera:
        zoom = _least_zoom(self)
        if zoom is None:
            raise ChargeError(f"{image} cannot be undistorted: no pinhole view fits {self.lens}. Correct it.")
        K = camera.K.copy()
        K[:2, :2] = zoom * np.diag(K.diagonal()[:2])
        return replace(camera, K=K)

    def source_pixels(self, pixels: np.ndarray, zoom: float) -> np.ndarray:
        fx, skew, cx, _, fy, cy = self.intrinsics
        x, y = self.lens.distort((pixels - (cx, cy)) / (zoom * fx, zoom * fy)).T
        return np.column_stack([fx * x + skew * y + cx, fy * y + cy])


@lru_cache(1024)
def _least_zoom(undistortion: Undistortion) -> float | None:
    """The focal length grows until no pixel is blank, since a blank one would be trained on and scored."""
    width, height = undistortion.size
    x, y = np.meshgrid(np.linspace(0.5, width - 0.5, 65), np.linspace(0.5, height - 0.5, 65))
    pixels = np.column_stack([x.ravel(), y.ravel()])
    zoom = 1.0
    while zoom < _MOST_ZOOM:
        seen = undistortion.source_pixels(pixels, zoom).reshape(*x.shape, 2)
        # Beyond the range that it was fitted on, a polynomial may fold back into the image.
        unfolded = (np.diff(seen[..., 0], axis=1) >= 0).all() and (np.diff(seen[..., 1], axis=0) >= 0).all()
        if unfolded and ((seen >= 0) & (seen <= (width, height))).all():
            return zoom
        zoom *= _ZOOM_STEP
    return None


@lru_cache(4)
def source_indices(undistortion: Undistortion) -> np.ndarray:
    """(H, W, 2) float32 for `cv2.remap`, which puts pixel centres at whole numbers."""
    width, height = undistortion.size
    pixels = Camera(np.eye(3), np.eye(4), width, height).pixel_centres().reshape(-1, 2)
    seen = undistortion.source_pixels(pixels, _least_zoom(undistortion) or 1.0)
    return (seen - 0.5).reshape(height, width, 2).astype(np.float32)
