"""Gaussians in the world to footprints in an image, and back for gradients; eight at a time, in float64.

A footprint's shape is (sigma_x, shear, sigma_y): it is a unit Gaussian in p = (dx - shear dy) / sigma_x and
q = dy / sigma_y. Unlike an inverse covariance, that loses nothing in float32 however thin the footprint.
"""

from typing import Any, NamedTuple

import numpy as np

from charge.geometry.camera import Camera
from charge.runtime.lane_memory import ROWS, load_column, store_column
from charge.runtime.lanes import ceil, inlined, log, maximum, minimum, sqrt, where
from charge.splat.conventions import JACOBIAN_MARGIN, MAX_RADIUS_PX, MAX_RADIUS_SIGMAS, MIN_ALPHA
from charge.splat.cpu.threads import ROWS_PER_TASK, Arrays, shared_range, team_kernel
from charge.splat.cpu.vectors import Vector, apply, cross, dot, mix, rotation_of, times, transposed


class Optics(NamedTuple):
    position: Vector
    camera_from_world: Any  # the rotation alone
    x: Vector  # focal length, principal point and size, in pixels
    y: Vector
    near_z: float
    blur_px2: float
    compensate_blur: bool

    @classmethod
    def of(cls, camera: Camera, near_z: float, blur_px2: float, compensate_blur: bool) -> "Optics":
        (fx, _, cx), (_, fy, cy), _ = camera.K.astype(float).tolist()
        position = tuple(camera.position.astype(float).tolist())
        rotation = tuple(map(tuple, camera.camera_from_world[:3, :3].tolist()))
        axes = (fx, cx, float(camera.width)), (fy, cy, float(camera.height))
        return cls(position, rotation, *axes, float(near_z), float(blur_px2), bool(compensate_blur))


@inlined
def _load3(array: np.ndarray, row: int) -> Vector:
    return load_column(array, row, 0), load_column(array, row, 1), load_column(array, row, 2)


@inlined
def _store3(array: np.ndarray, row: int, keep: Any, values: Vector) -> None:
    store_column(array, row, 0, where(keep, values[0], 0.0))
    store_column(array, row, 1, where(keep, values[1], 0.0))
    store_column(array, row, 2, where(keep, values[2], 0.0))


@inlined
def _linearise(tangent: Any, inverse_z: Any, axis: Vector, across: Vector, ahead: Vector, turn: Any) -> Any:
    """For one image axis: the tangent as limited, and pixels per unit along each of the Gaussian's axes."""
    focal, principal, size = axis
    margin = JACOBIAN_MARGIN * size
    limited = minimum(maximum(tangent, (-margin - principal) / focal), (size + margin - principal) / focal)
    zoom = focal * inverse_z
    return limited, apply(transposed(turn), mix(zoom, across, -zoom * limited, ahead))


@inlined
def _geometry(optics: Optics, gaussians: Arrays, row: int) -> Any:
    means, quaternions, scales, _ = gaussians
    right, down, ahead = optics.camera_from_world
    x, y, z = apply(optics.camera_from_world, mix(1.0, _load3(means, row), -1.0, optics.position))
    quaternion = (*_load3(quaternions, row), load_column(quaternions, row, 3))
    turn, turn_gain = rotation_of(quaternion)
    scale = _load3(scales, row)
    inverse_z = 1.0 / z
    tan_x, tan_y = x * inverse_z, y * inverse_z
    limited_x, unit_u = _linearise(tan_x, inverse_z, optics.x, right, ahead, turn)
    limited_y, unit_v = _linearise(tan_y, inverse_z, optics.y, down, ahead, turn)
    u, v = times(unit_u, scale), times(unit_v, scale)
    xx, xy, yy, blur = dot(u, u), dot(u, v), dot(v, v), optics.blur_px2
    normal = cross(u, v)
    sharp_det = dot(normal, normal)
    det = sharp_det + blur * (xx + yy + blur)
    return (
        (tan_x, tan_y, limited_x, limited_y, z, inverse_z),
        (quaternion, turn, turn_gain, scale, unit_u, unit_v, u, v),
        (xx + blur, xy, yy + blur, det, sharp_det / det),
    )


@inlined
def _place(tangent: Any, radius: Any, axis: Vector) -> Any:
    """The centre along one image axis, and whether the footprint reaches the image along it."""
    centre = axis[0] * tangent + axis[1]
    reaches = (centre + radius > 0.0) & (centre - radius < axis[2])
    return centre, reaches & (radius > 0.0) & (radius <= MAX_RADIUS_PX)


@team_kernel
def project(counter: np.ndarray, optics: Optics, gaussians: Arrays, footprints: Arrays) -> None:
    positions_px, shapes, opacities, depths_z, radii_px = footprints
    for row in shared_range(counter, len(radii_px), ROWS, ROWS_PER_TASK):
        (tan_x, tan_y, _, _, z, _), axes, (xx, xy, yy, det, sharpness) = _geometry(optics, gaussians, row)
        opacity, (_, turn, _, scale, _, _, _, _) = load_column(gaussians[3], row, 0), axes
        is_finite = (z + opacity + dot(scale, turn[0])) * 0.0 == 0.0
        if optics.compensate_blur:
            opacity *= sqrt(sharpness)
        sigmas = minimum(sqrt(2.0 * log(maximum(opacity * (1 / MIN_ALPHA), 1.0))), MAX_RADIUS_SIGMAS)
        sigma_y, inverse_yy = sqrt(yy), 1.0 / yy
        radius_x, radius_y = ceil(sigmas * sqrt(xx)), ceil(sigmas * sigma_y)
        x, within_x = _place(tan_x, radius_x, optics.x)
        y, within_y = _place(tan_y, radius_y, optics.y)
        visible = (z > optics.near_z) & within_x & within_y  # false for NaN

        _store3(shapes, row, visible, (sqrt(det * inverse_yy), xy * inverse_yy, sigma_y))
        store_column(positions_px, row, 0, where(visible, x, 0.0))
        store_column(positions_px, row, 1, where(visible, y, 0.0))
        store_column(radii_px, row, 0, where(is_finite, where(visible, radius_x, 0.0), -1.0))
        store_column(radii_px, row, 1, where(visible, radius_y, 0.0))
        store_column(opacities, row, 0, where(visible, opacity, 0.0))
        store_column(depths_z, row, 0, where(visible, z, 0.0))


@team_kernel
def project_backward(
    counter: np.ndarray, optics: Optics, gaussians: Arrays, radii_px: np.ndarray, given: Arrays, out: Arrays
) -> None:
    """From the gradients `given` for the footprints to those of the Gaussians. `d_x` is dloss/dx."""
    d_positions, d_shapes, d_opacities, d_depths = given
    for row in shared_range(counter, len(radii_px), ROWS, ROWS_PER_TASK):
        centre, axes, (xx, xy, yy, det, sharpness) = _geometry(optics, gaussians, row)
        tan_x, tan_y, limited_x, limited_y, _, inverse_z = centre
        quaternion, turn, turn_gain, scale, unit_u, unit_v, u, v = axes
        visible = load_column(radii_px, row, 0) > 0.0

        d_sigma_x, d_shear, d_sigma_y = _load3(d_shapes, row)
        inverse_yy = 1.0 / yy
        shear = xy * inverse_yy
        d_xx = 0.5 * d_sigma_x / sqrt(det * inverse_yy)
        d_xy = d_shear * inverse_yy - 2.0 * shear * d_xx
        d_yy = shear * (shear * d_xx - d_shear * inverse_yy) + 0.5 * d_sigma_y * sqrt(inverse_yy)
        d_opacity = load_column(d_opacities, row, 0)
        if optics.compensate_blur:
            dimming = sqrt(sharpness)
            d_sharp_det = 0.5 * d_opacity * load_column(gaussians[3], row, 0) / (dimming * det)
            d_xx += d_sharp_det * (yy * (1.0 - sharpness) - optics.blur_px2)
            d_yy += d_sharp_det * (xx * (1.0 - sharpness) - optics.blur_px2)
            d_xy -= d_sharp_det * 2.0 * xy * (1.0 - sharpness)
            d_opacity *= dimming
        store_column(out[3], row, 0, where(visible, d_opacity, 0.0))

        d_u, d_v = mix(2.0 * d_xx, u, d_xy, v), mix(d_xy, u, 2.0 * d_yy, v)
        _store3(out[2], row, visible, mix(1.0, times(d_u, unit_u), 1.0, times(d_v, unit_v)))

        # The torque about the Gaussian's own axes, carried to the quaternion by a product with it.
        d_unit_u, d_unit_v = times(d_u, scale), times(d_v, scale)
        torque = mix(turn_gain, cross(d_unit_u, unit_u), turn_gain, cross(d_unit_v, unit_v))
        imaginary = quaternion[1], quaternion[2], quaternion[3]
        d_i, d_j, d_k = mix(quaternion[0], torque, 1.0, cross(imaginary, torque))
        _store3(out[1], row, visible, (-dot(imaginary, torque), d_i, d_j))
        store_column(out[1], row, 3, where(visible, d_k, 0.0))

        # The mean moves the centre, and the Jacobian through both its zoom and its tangents.
        ahead = apply(transposed(turn), optics.camera_from_world[2])
        skew_x = where(limited_x == tan_x, dot(d_unit_u, ahead) * inverse_z, 0.0)
        skew_y = where(limited_y == tan_y, dot(d_unit_v, ahead) * inverse_z, 0.0)
        d_x = (load_column(d_positions, row, 0) - skew_x) * optics.x[0] * inverse_z
        d_y = (load_column(d_positions, row, 1) - skew_y) * optics.y[0] * inverse_z
        d_zoom = (dot(d_u, u) + dot(d_v, v)) * inverse_z
        d_z = load_column(d_depths, row, 0) - d_zoom - d_x * tan_x - d_y * tan_y
        _store3(out[0], row, visible, apply(transposed(optics.camera_from_world), (d_x, d_y, d_z)))
