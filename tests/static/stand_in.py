"""The four makers' interfaces, answering with a scene's truth in each one's own conventions.

A test copies this into a folder that is laid out as a checkout. It imports nothing of Charge.
"""

import json
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from huggingface_hub import errors
from PIL import Image
from scipy.spatial.transform import Rotation

print("a model that prints when imported")


def read(paths, size=(154, 56)):
    """Stretched by another factor on each side."""
    images = np.array([Image.open(path).resize(size, Image.Resampling.BICUBIC) for path in paths])
    return torch.tensor(images / 255).float().permute(0, 3, 1, 2)


load_and_preprocess_images = read


def load_images_as_tensor(path, interval):
    return read(sorted(Path(path).glob("*.png"))[::interval])


def prepare_images_to_tensor(paths):
    return read(paths)[None]


def pose_encoding_to_extri_intri(encoding, size):
    extrinsic, intrinsic = np.zeros((len(encoding[0]), 3, 4)), []
    extrinsic[..., :3], extrinsic[..., 3] = (
        Rotation.from_quat(encoding[0, :, 3:7]).as_matrix(),
        encoding[0, :, :3],
    )
    for fy, fx in np.array(size) / 2 / np.tan(encoding[0, :, 7:].numpy() / 2):
        intrinsic.append([[fx, 0, size[1] / 2], [0, fy, size[0] / 2], [0, 0, 1]])
    return batch(extrinsic), batch(intrinsic)


def batch(values):
    return torch.tensor(np.array(values))[None].float()


class Truthful(torch.nn.Module):
    @classmethod
    def from_pretrained(cls, folder):
        with (Path(folder) / "loads").open("a") as file:
            file.write("x")
        model, config = cls(), json.loads((Path(folder) / "config.json").read_text())
        model.weight = torch.nn.Parameter(torch.zeros(1))
        model.truth, model.fault = dict(np.load(Path(folder) / "truth.npz")), config.get("fault")
        return model

    def look(self, images):
        """Poses as world from camera, K as shares of the image, and depth."""
        print("and on every call")
        if self.fault == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.fault:
            raise {
                "gpu": torch.OutOfMemoryError("CUDA out of memory"),
                "offline": errors.OfflineModeIsEnabled(),
            }[self.fault]
        assert images.ndim == 5 and images.min() >= 0 and images.max() <= 1
        height, width = images.shape[-2:]
        known = read(self.truth["paths"], (width, height))
        rows = [int((known - image).abs().mean((1, 2, 3)).argmin()) for image in images[0]]
        poses = self.truth["poses"][rows]
        if self.truth["is_target"][rows].any():
            poses[:, :3, 3] = 0.6 * poses[:, :3, 3] + 1
        x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
        depth = np.array([2 + 0.3 * row + 3 * x + y for row in rows]) * self.truth["scale"]
        return poses, self.truth["unit_K"][rows], depth[..., None]


class VGGT(Truthful):
    def forward(self, images):
        poses, unit_K, depth = self.look(images)
        inverse, angles = np.linalg.inv(poses), 2 * np.arctan(0.5 / unit_K[:, [1, 0], [1, 0]])
        encoding = np.hstack([inverse[:, :3, 3], Rotation.from_matrix(inverse[:, :3, :3]).as_quat(), angles])
        return {"pose_enc": batch(encoding), "depth": batch(depth)}


class Pi3(Truthful):
    def forward(self, images):
        poses, _, depth = self.look(images)
        return {
            "camera_poses": batch(poses),
            "local_points": batch(np.concatenate([-(depth**2), 0 * depth, depth], -1)),
        }


class Encoder:
    def __init__(self, model):
        self.model, self.distill, self.aggregator = model, True, torch.nn.Identity()

    def __call__(self, images, global_step):
        assert not self.distill
        (poses, unit_K, depth), truth = self.model.look(images), self.model.truth
        gaussians = SimpleNamespace(
            **{name: batch(truth[name]) for name in ("means", "scales", "opacities")},
            rotations=batch(truth["quaternions"][:, [1, 2, 3, 0]]),
            harmonics=batch(truth["harmonics"].transpose(0, 2, 1)),
        )
        cameras = {"extrinsic": batch(poses), "intrinsic": batch(unit_K)}
        return SimpleNamespace(
            gaussians=gaussians, pred_context_pose=cameras, depth_dict={"depth": batch(depth)}
        )


class AnySplat(Truthful):
    def __init__(self):
        super().__init__()
        self.encoder = Encoder(self)


class WorldMirror(Truthful):
    def forward(self, views, cond_flags):
        assert not any(cond_flags)
        poses, unit_K, depth = self.look(views["img"])
        height, width = views["img"].shape[-2:]
        names = {
            "means": "means",
            "quats": "quaternions",
            "scales": "scales",
            "opacities": "opacities",
            "sh": "harmonics",
        }
        return {
            "camera_poses": batch(poses),
            "camera_intrs": batch(unit_K * [[width], [height], [1]]),
            "depth": batch(depth),
            "splats": {name: [batch(self.truth[ours])[0]] for name, ours in names.items()},
        }
