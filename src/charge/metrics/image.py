"""PSNR and SSIM, with their forms for the dynamic (-D) and static (-S) parts of an image."""

import math

import numpy as np

from charge.errors import ChargeError
from charge.metrics.image_kernel import RADIUS_PX, WINDOW_PX, image_sums

MAX_PSNR_DB = 100.0
MIN_BOX_SIDE_PX = 32


def to_uint8(image: np.ndarray) -> np.ndarray:
    """The image as its PNG would hold it: floats are clipped to [0, 1] and rounded to 8 bits."""
    image = np.asarray(image)
    if image.dtype == np.uint8:
        return image
    if image.dtype.kind != "f":
        raise ChargeError(f"The image's type is {image.dtype}. Give uint8, or floats from 0 to 1.")
    if not np.isfinite(image).all():
        raise ChargeError("The image holds NaN or infinite values. Give finite floats from 0 to 1.")
    # A float16 product would itself be rounded, to the wrong side of a half.
    levels = np.multiply(np.clip(image, 0, 1), 255, dtype=np.promote_types(image.dtype, np.float32))
    return np.rint(levels, out=levels).astype(np.uint8)


def require_image_pair(truth: np.ndarray, render: np.ndarray, metric: str, min_side_px: int) -> None:
    """Refuse anything but two 8-bit RGB images of one size, on which `metric` is defined."""
    for role, image in (("true image", truth), ("render", render)):
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
            raise ChargeError(f"The {role} is {image.dtype} of shape {image.shape}. Give uint8, (H, W, 3).")
    height, width = truth.shape[:2]
    if render.shape != truth.shape:
        raise ChargeError(
            f"The render is {render.shape[1]}x{render.shape[0]}, but the true image is {width}x{height}. "
            "Render at the true size."
        )
    if min(height, width) < min_side_px:
        raise ChargeError(
            f"{metric} needs at least {min_side_px} pixels a side, but the image is {width}x{height}. "
            "Score larger images, or leave this metric out."
        )


def mask_box(mask: np.ndarray) -> tuple[slice, slice] | None:
    """The rows and columns of a mask's bounding box, grown to 32 px where the image allows. None if empty."""
    rows, columns = (np.asarray(mask.any(axis)) for axis in (1, 0))
    return (_grown_span(rows), _grown_span(columns)) if rows.any() else None


def _grown_span(occupied: np.ndarray) -> slice:
    first, last = np.flatnonzero(occupied)[[0, -1]].tolist()
    tight = last + 1 - first
    side = max(tight, min(MIN_BOX_SIDE_PX, occupied.size))
    start = min(max(first - (side - tight) // 2, 0), occupied.size - side)
    return slice(start, start + side)


def compare_images(
    truth: np.ndarray,
    render: np.ndarray,
    mask: np.ndarray | None = None,
    *,
    ssim: bool = True,
    zero_padded: bool = False,
) -> dict[str, float | None]:
    """`psnr` and `ssim` of two uint8 images; with a boolean mask also `psnr_d`, `psnr_s` and `ssim_d`.

    A metric of an empty region is None. `zero_padded` takes SSIM as the 3D Gaussian Splatting code does,
    with a window on every pixel and black beyond the border.
    """
    whole_windows = ssim and not zero_padded
    require_image_pair(truth, render, "SSIM" if ssim else "PSNR", WINDOW_PX if whole_windows else 1)
    height, width = truth.shape[:2]
    dynamic = np.zeros((height, width), bool) if mask is None else mask
    if dynamic.dtype != bool or dynamic.shape != (height, width):
        raise ChargeError(
            f"The mask is {dynamic.dtype} of shape {dynamic.shape}. Give booleans, ({height}, {width})."
        )
    box = mask_box(dynamic)
    rows, columns = box or (slice(0, 0), slice(0, 0))
    error, dynamic_error, ssim_sum, box_ssim_sum = image_sums(
        _read_only_rows(truth),
        _read_only_rows(render),
        _read_only_rows(dynamic),
        (rows.start, rows.stop, columns.start, columns.stop),
        whole_windows,
    )

    scores = {"psnr": _psnr_db(error, dynamic.size)}
    if mask is not None:
        dynamic_pixels = int(np.count_nonzero(dynamic))
        scores["psnr_d"] = _psnr_db(dynamic_error, dynamic_pixels)
        scores["psnr_s"] = _psnr_db(error - dynamic_error, dynamic.size - dynamic_pixels)
    if ssim:

        def mean_ssim(region: tuple[slice, slice], window_sum: float) -> float | None:
            if zero_padded:
                return compare_images(_pad(truth[region]), _pad(render[region]))["ssim"]
            return window_sum / (3 * math.prod(side - 2 * RADIUS_PX for side in dynamic[region].shape))

        scores["ssim"] = mean_ssim(np.s_[:, :], ssim_sum)
        if mask is not None:
            scores["ssim_d"] = mean_ssim(box, box_ssim_sum) if box else None
    return scores


def masked_psnr(truth: np.ndarray, render: np.ndarray, mask: np.ndarray) -> float | None:
    """With the mean taken over the mask's pixels only. None for an empty mask."""
    return compare_images(truth, render, mask, ssim=False)["psnr_d"]


def _read_only_rows(image: np.ndarray) -> np.ndarray:
    """Numba compiles once for each layout and for each of writable and read-only, so always give it one."""
    rows = np.ascontiguousarray(image).reshape(len(image), -1)
    rows.flags.writeable = False
    return rows


def _pad(image: np.ndarray) -> np.ndarray:
    return np.pad(image, ((RADIUS_PX, RADIUS_PX), (RADIUS_PX, RADIUS_PX), (0, 0)))


def _psnr_db(squared_error: int, pixels: int) -> float | None:
    if pixels == 0:
        return None
    if squared_error == 0:
        return MAX_PSNR_DB
    return min(10 * math.log10(3 * pixels * 255**2 / squared_error), MAX_PSNR_DB)
