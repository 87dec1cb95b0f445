"""The rasteriser's two stages on a CPU: the kernels, their arrays and their place in autograd."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from charge.geometry.camera import Camera
from charge.runtime.memory import reuse_freed_memory
from charge.splat.cpu import bands, blending, harmonics, projection
from charge.splat.gaussians import Footprints, Gaussians

_MAX_BAND_MEMBERS = 2**24  # a pixel's stop is counted in float32


def project(
    gaussians: Gaussians, camera: Camera, degree: int, near_z: float, blur_px2: float, compensate_blur: bool
) -> tuple[Footprints, Tensor | None]:
    """The footprints, and the harmonics' colours if there are any."""
    reuse_freed_memory()
    optics = projection.Optics.of(camera, near_z, blur_px2, compensate_blur)
    geometry = gaussians.means, gaussians.quaternions, gaussians.scales, gaussians.opacities
    *footprints, colours = _Project.apply(optics, degree, gaussians.harmonics, *geometry)
    return Footprints(*footprints), colours


def looks_valid(gaussians: Gaussians, footprints: Footprints) -> bool:
    """The kernels mark what they cannot draw with a negative radius."""
    marked = footprints.radii_px.numpy().min(initial=0) < 0
    return not marked and (gaussians.channels is None or bool(gaussians.channels.detach().sum().isfinite()))


def blend(
    footprints: Footprints, features: Tensor, background: Tensor | None, camera: Camera
) -> tuple[Tensor, Tensor]:
    """The (H, W, C) image, and (H, W) alpha."""
    order = bands.front_to_back(*arrays(footprints.depths_z, footprints.radii_px))
    background = features.new_zeros(features.shape[1]) if background is None else background
    return _Blend.apply(camera, order, background, *footprints[:3], features)


def arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    return tuple(tensor.detach().contiguous().numpy() for tensor in tensors)


def _empty(*shapes: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    return tuple(np.empty(shape, np.float32) for shape in shapes)


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, optics: projection.Optics, degree: int, coefficients: Tensor | None, *geometry: Tensor
    ) -> tuple[Tensor | None, ...]:
        inputs, count = arrays(*geometry), len(geometry[0])
        out = (*_empty((count, 2), (count, 3), (count,), (count,)), np.empty((count, 2), np.int32))
        projection.project(optics, inputs, out)
        footprints = Footprints(*map(torch.from_numpy, out))
        colours = None
        if coefficients is not None:
            colours = coefficients.new_empty(count, 3)
            lit = inputs[0], *arrays(coefficients, footprints.radii_px)
            harmonics.shade(optics.position, degree, lit, colours.numpy())
        ctx.optics, ctx.degree = optics, degree
        ctx.mark_non_differentiable(footprints.radii_px)
        ctx.save_for_backward(coefficients, colours, footprints.radii_px, *geometry)
        return *footprints, colours

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *given: Tensor) -> tuple[Tensor | None, ...]:
        coefficients, colours, radii_px, *geometry = ctx.saved_tensors
        inputs = arrays(*geometry)
        out = tuple(map(np.empty_like, inputs))
        d_footprints = arrays(*given[:4])
        projection.project_backward(ctx.optics, inputs, radii_px.numpy(), d_footprints, out)
        d_coefficients = None
        if coefficients is not None:
            d_coefficients = torch.from_numpy(np.empty(coefficients.shape, np.float32))
            lit = inputs[0], *arrays(coefficients, radii_px)
            gradients = *arrays(colours, given[5]), out[0], d_coefficients.numpy()
            harmonics.shade_backward(ctx.optics.position, ctx.degree, lit, *gradients)
        return None, None, d_coefficients, *map(torch.from_numpy, out)


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, camera: Camera, order: np.ndarray, background: Tensor, *rows: Tensor
    ) -> tuple[Tensor, Tensor]:
        height, width, channels = int(camera.height), int(camera.width), len(background)
        band_count, tiles = -(-height // bands.BAND_ROWS), -(-width // blending.TILE_COLUMNS)
        splats = bands.lines(len(rows[0]), bands.FEATURES + channels)
        band_ranges = np.empty((len(splats), 2), np.int32)
        bands.pack(arrays(*rows), height, splats, band_ranges)
        starts, members, first_sums = bands.list_members(order, band_ranges, band_count)
        if len(members) > _MAX_BAND_MEMBERS and (
            np.diff(starts).max() > _MAX_BAND_MEMBERS or len(members) >> 32
        ):
            raise ValueError(f"A CPU draws at most {_MAX_BAND_MEMBERS} Gaussians in {bands.BAND_ROWS} rows")

        binned, pixels = (splats, starts, members), (band_count, tiles, blending.LANES)
        trace = np.empty((len(members), 2), np.int32), *_empty(pixels, pixels)
        out = _empty((height, width, channels), (height, width))
        blending.blend(binned, tuple(*arrays(background)), trace, out)
        image, alpha = map(torch.from_numpy, out)
        ctx.shapes = [tensor.shape for tensor in rows]
        # As tensors, so that autograd frees them after the backward pass.
        ctx.save_for_backward(alpha, background, *map(torch.from_numpy, (first_sums, *binned, *trace)))
        return image, alpha

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_image: Tensor, d_alpha: Tensor) -> tuple[Tensor | None, ...]:
        alpha, *saved = ctx.saved_tensors
        background, first_sums, splats, starts, members, *trace = arrays(*saved)
        binned, given = (splats, starts, members), arrays(d_image, d_alpha)
        sums = bands.lines(len(members), bands.SUM_FEATURES + len(background))
        blending.blend_backward(binned, tuple(background), tuple(trace), given, sums)
        out = _empty(*ctx.shapes)
        bands.gather_gradients(splats, first_sums, sums, out)
        d_background = (d_image * (1 - alpha[..., None])).sum((0, 1)) if ctx.needs_input_grad[2] else None
        return None, None, d_background, *map(torch.from_numpy, out)
