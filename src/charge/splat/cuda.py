"""The rasteriser's two stages on a GPU, through gsplat's kernels."""

import numpy as np
import torch
from torch import Tensor

from charge.geometry.camera import Camera
from charge.splat.conventions import MAX_RADIUS_PX
from charge.splat.gaussians import Footprints, Gaussians

_CHANNELS_PER_PASS = 32  # more may not fit in a thread block's shared memory
_TILE_PX = 16
_SMALLEST_Z = 1e-30  # gsplat keeps a Gaussian that lies exactly on the near plane


def project(
    gaussians: Gaussians, camera: Camera, degree: int, near_z: float, blur_px2: float, compensate_blur: bool
) -> tuple[Footprints, Tensor | None]:
    """The footprints, and the harmonics' colours if there are any."""
    import gsplat

    if not len(gaussians.means):  # gsplat would divide by their number, and kill the process
        none = gaussians.scales + sum(tensor.sum() for tensor in gaussians.tensors().values())
        empty = Footprints(none[:, :2], none, none[:, 0], none[:, 0], none[:, :2].int())
        return empty, None if gaussians.harmonics is None else none
    # gsplat is all float32, so it is given a world whose origin is the camera.
    camera_from_offset = np.eye(4)
    camera_from_offset[:3, :3] = camera.camera_from_world[:3, :3]
    packed = np.concatenate([camera_from_offset.ravel(), camera.K.ravel(), camera.position])
    # A blocking copy would wait for all the work that is queued.
    uploaded = torch.from_numpy(packed).to(gaussians.means.device, non_blocking=True)
    offsets = (gaussians.means - uploaded[25:]).float()
    matrices = uploaded.float()

    radii_px, positions_px, depths_z, conics, compensations = (
        torch.empty(0) if output is None else output.squeeze(0)
        for output in gsplat.fully_fused_projection(
            offsets,
            None,
            gaussians.quaternions,
            gaussians.scales,
            matrices[:16].view(1, 4, 4),
            matrices[16:25].view(1, 3, 3),
            camera.width,
            camera.height,
            eps2d=blur_px2,
            near_plane=float(np.nextafter(np.float32(max(near_z, _SMALLEST_Z)), np.float32(np.inf))),
            far_plane=np.inf,
            calc_compensations=compensate_blur,
            opacities=gaussians.opacities.detach(),
        )
    )
    # In place and unseen by autograd, so that gsplat's backward pass skips these Gaussians too.
    radii_px.data.mul_(radii_px.amax(dim=1, keepdim=True) <= MAX_RADIUS_PX)
    opacities = gaussians.opacities * compensations if compensate_blur else gaussians.opacities
    footprints = Footprints(positions_px, conics, opacities, depths_z, radii_px)
    if gaussians.harmonics is None:
        return footprints, None
    sums = gsplat.spherical_harmonics(degree, offsets, gaussians.harmonics, masks=radii_px[:, 0] > 0)
    return footprints, (sums + 0.5).clamp_min(0)


@torch.no_grad()
def looks_valid(gaussians: Gaussians, footprints: Footprints) -> bool:
    return bool(
        torch.stack([tensor.sum() for tensor in gaussians.finite_if_valid().values()]).sum().isfinite()
    )


def blend(
    footprints: Footprints, features: Tensor, background: Tensor | None, camera: Camera
) -> tuple[Tensor, Tensor]:
    """The (H, W, C) image, and (H, W) alpha."""
    import gsplat

    # Without a leading dimension for the camera, gsplat takes its inputs to be packed.
    positions_px, conics, opacities, depths_z, radii_px = (tensor[None] for tensor in footprints)
    if not len(features):
        zero = (positions_px.sum() + features.sum()).expand(camera.height, camera.width)
        return zero[..., None] + (features.sum(0) if background is None else background), zero
    tiles = -(-camera.width // _TILE_PX), -(-camera.height // _TILE_PX)
    _, keys, members = gsplat.isect_tiles(positions_px, radii_px, depths_z, _TILE_PX, *tiles)
    starts = gsplat.isect_offset_encode(keys, 1, *tiles)
    images = []
    for first in range(0, features.shape[1], _CHANNELS_PER_PASS):
        part = slice(first, first + _CHANNELS_PER_PASS)
        image, alpha = gsplat.rasterize_to_pixels(
            positions_px,
            conics,
            features[None, :, part],
            opacities,
            camera.width,
            camera.height,
            _TILE_PX,
            starts,
            members,
            backgrounds=None if background is None else background[None, part],
        )
        images.append(image.squeeze(0))
    image = torch.cat(images, dim=-1) if len(images) > 1 else images[0]
    return image, alpha.view(camera.height, camera.width)
