"""The paper's four feed-forward models: what each one's makers publish, and their conventions as ours."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from charge.data.predictions import Prediction
from charge.data.splats import Splats
from charge.errors import ChargeError
from charge.methods.static.installation import Release, find_installation
from charge.methods.static.process import ModelProcess
from charge.runtime.progress import notify

Outputs = dict[str, np.ndarray]  # `worker/networks.py` names them


class FeedForward:
    release: ClassVar[Release]
    crops_upright_images: ClassVar[bool] = True

    def __init__(
        self,
        python: str | None = None,
        checkout: str | None = None,
        weights: str | None = None,
        device: str = "auto",
    ) -> None:
        """The set-up is checked now. The network is loaded when it is first needed, and then stays."""
        release = self.release
        installation = find_installation(release, python, checkout, weights)
        commit = installation.commit()
        self.notes = [
            f"{release.name} is its makers' code at commit {commit[:7]}; the adapter was tested with "
            f"{release.tested_commit[:7]}. Licence: {release.licence}"
        ]
        notify(self.notes[0])
        self._process = ModelProcess(release, installation)
        try:
            found = self._process.call("check", weights=installation.weights, device=device)
        except BaseException:
            self.close()
            raise
        # Where it is installed changes no prediction, so a run may move to another machine.
        self.identity = {"commit": commit, "weights": found["weights"], "python": None, "checkout": None}
        self.worker_usage = found["device"], None

    def close(self) -> None:
        self._process.close()

    def predict(self, images: Sequence[np.ndarray]) -> Prediction:
        return self._predict(images, cameras_only=False)

    def predict_cameras(self, images: Sequence[np.ndarray]) -> Prediction:
        return self._predict(images, cameras_only=True)

    def _predict(self, images: Sequence[np.ndarray], cameras_only: bool) -> Prediction:
        height, width = images[0].shape[:2]
        if any(image.shape != images[0].shape for image in images) or (
            height > width and self.crops_upright_images
        ):
            raise ChargeError(
                f"{self.release.name}'s own loader would crop or pad these images, which are upright or "
                "differ in size. Choose a scene whose images have one size, no taller than it is wide."
            )
        outputs, usage = self._process.predict(images, cameras_only)
        self.worker_usage = self.worker_usage[0], usage["peak_memory_mb"]
        # Each side is rounded to whole patches on its own, so the two stretch by different factors.
        full_size, own_size = np.array([[width], [height], [1]]), np.append(outputs["size"], 1)[:, None]
        return self.converted(outputs, full_size, own_size)

    def converted(self, outputs: Outputs, full_size: np.ndarray, own_size: np.ndarray) -> Prediction:
        """Each size is the column (width, height, 1), which scales the rows of K."""
        raise NotImplementedError


class Vggt(FeedForward):
    release = Release(
        "vggt",
        "https://github.com/facebookresearch/vggt",
        "44b3afb",
        "the VGGT licence for the code; the default weights are for non-commercial use only.",
        "facebook/VGGT-1B",
        "vggt/models/vggt.py",
    )

    def converted(self, outputs: Outputs, full_size: np.ndarray, own_size: np.ndarray) -> Prediction:
        rotations, shifts = np.split(outputs["extrinsic"].astype(float), [3], axis=2)  # camera from world
        poses = np.tile(np.eye(4), (len(rotations), 1, 1))
        poses[:, :3] = np.concatenate([rotations.mT, -rotations.mT @ shifts], axis=2)
        return Prediction(poses, outputs["intrinsic"] * full_size / own_size, outputs.get("depth"))


class Pi3(FeedForward):
    release = Release(
        "pi3",
        "https://github.com/yyfz/Pi3",
        "9fa3ddb",
        "BSD-3-Clause for the code; the weights are CC BY-NC 4.0, for non-commercial use only.",
        "yyfz233/Pi3",
        "pi3/models/pi3.py",
    )
    crops_upright_images = False

    def converted(self, outputs: Outputs, full_size: np.ndarray, own_size: np.ndarray) -> Prediction:
        points = outputs.get("local_points")
        return Prediction(outputs["camera_poses"], depth=None if points is None else points[..., 2])


class AnySplat(FeedForward):
    release = Release(
        "anysplat",
        "https://github.com/InternRobotics/AnySplat",
        "57937e4",
        "MIT for the code; the weights derive from VGGT's, which are for non-commercial use only.",
        "lhjiang/anysplat",
        "src/model/model/anysplat.py",
    )

    def converted(self, outputs: Outputs, full_size: np.ndarray, own_size: np.ndarray) -> Prediction:
        """Its "extrinsic" is world from camera, its K is normalised, and its quaternions are xyzw."""
        gaussians = None
        if "means" in outputs:
            quaternions, harmonics = np.roll(outputs["rotations"], 1, axis=1), outputs["harmonics"].mT
            gaussians = Splats(
                outputs["means"], quaternions, outputs["scales"], outputs["opacities"], harmonics
            )
        return Prediction(
            outputs["extrinsic"], outputs["intrinsic"] * full_size, outputs.get("depth"), gaussians
        )


class WorldMirror(FeedForward):
    release = Release(
        "worldmirror",
        "https://github.com/Tencent-Hunyuan/HunyuanWorld-Mirror",
        "c61300e",
        "Tencent's community licence, which gives no rights in the EU, the UK or South Korea, to its outputs "
        "either, and forbids improving other models with them.",
        "tencent/HunyuanWorld-Mirror",
        "src/models/models/worldmirror.py",
    )

    def converted(self, outputs: Outputs, full_size: np.ndarray, own_size: np.ndarray) -> Prediction:
        parts = "means", "quats", "scales", "opacities", "sh"
        gaussians = Splats(*(outputs[name] for name in parts)) if "means" in outputs else None
        K = outputs["camera_intrs"] * full_size / own_size
        return Prediction(outputs["camera_poses"], K, outputs.get("depth"), gaussians)
