"""Spacetime Gaussians' guided sampling: new points along the rays of a view's largest errors."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from charge.splat.frames import Frame, Frames
from charge.splat.initial.points import Points
from charge.splat.loss import ssim_map
from charge.splat.model import Model

_CAMERAS = 2
_ERROR_QUANTILE, _PATCH_SHARE, _BORDER = 0.6, 0.85, 0.1
_PATCH_PER_WIDTH = 16 / 1352  # 16 pixels in Neural 3D Video
_DEPTH_FACTORS, _JITTER = (0.7, 7.5), 0.05


@torch.no_grad()
def guided_points(model: Model, frames: Frames, ssim_below: float) -> Points:
    """From the two worst cameras, each judged at a random time, if their SSIM is below the given one."""
    rng, scores = model.rng("guided"), []
    for name in np.unique(frames.camera_names):
        row = int(rng.choice(np.flatnonzero(frames.camera_names == name)))
        frame = frames.read(row)
        scores.append((float(ssim_map(model.draw(frame.camera, frame.time)[0], frame.rgb).mean()), row))
    worst = [frames.read(row) for ssim, row in sorted(scores)[:_CAMERAS] if ssim < ssim_below]
    return Points.joined([_along_rays(model, frame, rng) for frame in worst])


def error_pixels(image: Tensor, truth: Tensor) -> np.ndarray:
    """(N, 2) the centres of the patches that are nearly all among the larger errors, away from the border."""
    height, width, _ = image.shape
    side = min(max(round(_PATCH_PER_WIDTH * width), 4), height, width)
    error = (image / (image.mean() + 0.01) - truth / (truth.mean() + 0.01)).abs().sum(dim=2)
    marked = error > error.flatten().kthvalue(max(int(_ERROR_QUANTILE * error.numel()), 1)).values
    patches = (avg_pool2d(marked[None].float(), side)[0] > _PATCH_SHARE).nonzero().cpu().numpy()
    pixels = (patches[:, ::-1] * side + side // 2) + 0.5
    return pixels[(np.abs(pixels / (width, height) - 0.5) < 0.5 - _BORDER).all(axis=1)]


def _along_rays(model: Model, frame: Frame, rng: np.random.Generator) -> Points:
    pixels = np.tile(error_pixels(model.draw(frame.camera, frame.time)[0], frame.rgb / 255), (2, 1))
    farthest_z = float(model.rasterise(frame.camera, frame.time, with_depth=True).weighted_depth_z.max())
    depths_z = np.repeat(_DEPTH_FACTORS, len(pixels) // 2) * (farthest_z or 1)
    depths_z *= 1 + rng.uniform(-_JITTER, _JITTER, len(pixels))
    points, clip = frame.camera.lift(pixels, depths_z), model.clip
    columns, rows = pixels.astype(int).T
    return Points(
        positions=points[:, :3] / points[:, 3:] * clip.extent + clip.origin,
        colours=frame.rgb.cpu().numpy()[rows, columns] / 255,
        depths_z=depths_z * clip.extent,
        times_s=rng.uniform(clip.first_s, clip.last_s, len(pixels)),
        changing=np.zeros(len(pixels), bool),
    )
