"""Two sets of Gaussians, from two opinions on depth. A row's rival is -1 or 1, or 0 for both."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from charge.geometry.camera import Camera
from charge.splat.gaussians import Gaussians

_SHARED_OPACITY = 0.6  # of each, when both are drawn
_TURN_RADIANS = 0.35
_SAMPLE = 1000


def showing(gaussians: Gaussians, rivals: Tensor, alone: int) -> Gaussians:
    """One rival `alone`, or with 0 both, each partly transparent."""
    weights = rivals != -alone if alone else torch.where(rivals != 0, _SHARED_OPACITY, 1)
    return replace(gaussians, opacities=gaussians.opacities * weights)


def unseen_camera(camera: Camera, means: Tensor, rng: np.random.Generator) -> Camera:
    """The camera, turned at random about a point on its axis that is amid the Gaussians."""
    sample = means.detach()[:: len(means) // _SAMPLE + 1].double().cpu().numpy()
    axes, depth_z = camera.world_from_camera[:3, :3], np.median(camera.project(sample)[1])
    turn = Rotation.from_rotvec(axes[:, :2] @ rng.normal(0, _TURN_RADIANS, 2)).as_matrix()
    world_from_camera = np.eye(4)
    world_from_camera[:3, :3] = turn @ axes
    world_from_camera[:3, 3] = camera.position + depth_z * (axes[:, 2] - turn @ axes[:, 2])
    return replace(camera, world_from_camera=world_from_camera)
