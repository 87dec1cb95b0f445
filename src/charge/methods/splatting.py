"""What makes a splatting model a method: fitting, rendering, saving and exporting."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch

from charge.data.files import read_json, write_json
from charge.data.view import View
from charge.errors import ChargeError
from charge.geometry.camera import Camera
from charge.methods.cost import training_view_s
from charge.runtime.parallel import usable_cores
from charge.runtime.progress import notify
from charge.splat.checkpoint import read_model, write_model
from charge.splat.device import choose_device
from charge.splat.gaussians import Gaussians
from charge.splat.model import Model
from charge.splat.rasteriser import rasterise
from charge.splat.settings import Count, Settings
from charge.splat.trainer import new_model, train

_INDEX_NAME = "parts.json"  # how many there are, so that a lost one is noticed

# What the `quick` presets start from.
QUICK: dict[str, Any] = {
    "steps": 7000,
    "initial_points": 40_000,
    "initial_opacity": 0.5,
    "degree_every": 200,
    "densify_from": 300,
    "densify_until": 4500,
    "max_gaussians": 60_000,
    "reset_every": 0,
    "backdrop": True,
    "prune_size": 0.6,
    "regularise_every": 8,
    "position_rate": 1e-3,
    "final_position_rate": 7e-5,
    "colour_rate": 0.01,
    "harmonics_rate": 4e-3,
    "scale_rate": 0.015,
    "rotation_rate": 0.004,
    "split_size": 0.005,
    "final_rate_factor": 0.05,
}
# With few views, more steps and view-dependent colour fit only the training images better.
QUICK_SPARSE: dict[str, Any] = {"steps": 4000, "densify_until": 2800, "degree": 0}
QUICK_MONO: dict[str, Any] = (
    QUICK
    | QUICK_SPARSE
    | {"initial_points": 10_000, "max_gaussians": 16_000, "position_rate": 6e-4, "final_position_rate": 4e-5}
)


@dataclass(kw_only=True)
class Splatting(Settings):
    """A subclass adds its own settings as fields, and names its model."""

    model_type: ClassVar[type[Model]] = Model
    reimplementation: ClassVar[bool] = True
    presets: ClassVar[dict[str, dict[str, Any]]]

    device: str = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._device = choose_device(self.device)
        self._checkpoint_folder: Path | None = None
        self._checkpoint_written: Callable[[], None] = lambda: None
        self.models: list[Model] = []

    def clips(self, times_s: Sequence[float]) -> list[Sequence[float]]:
        """The instants of each model, in order."""
        return [times_s]

    def checkpoint_to(self, folder: Path, written: Callable[[], None]) -> None:
        self._checkpoint_folder, self._checkpoint_written = folder, written

    def expected_fit_s(self, train: Sequence[View]) -> float:
        camera, clips = train[0].camera, self.clips(sorted({view.time for view in train}))
        megapixels, on_gpu = camera.width * camera.height / 1e6, self._device.type == "cuda"
        return len(clips) * self.steps * self.batch * training_view_s(megapixels, usable_cores(), on_gpu)

    def fit(self, train: Sequence[View]) -> None:
        times_s = np.array([view.time for view in train])
        clips = self.clips(np.unique(times_s).tolist())
        self.models = []
        for index, clip in enumerate(clips):
            views = (
                train
                if len(clips) == 1
                else [train[i] for i in np.flatnonzero(np.isin(times_s, clip)).tolist()]
            )
            title = "Training" if len(clips) == 1 else f"Training part {index + 1} of {len(clips)}"
            self.models.append(self._fitted(views, _file_name(index), title))

    def _fitted(self, views: Sequence[View], name: str, title: str) -> Model:
        path = self._checkpoint_folder and self._checkpoint_folder / name

        def checkpoint() -> None:
            if path:
                write_model(path, model, with_optimiser=model.step < self.steps)
                self._checkpoint_written()

        if path and path.exists():
            model = read_model(path, self.model_type, self, self._device)
            notify(f"{title}: resuming after step {model.step} of {self.steps}")
        else:
            model = new_model(self.model_type, self, views, self._device)
            checkpoint()
        train(model, views, checkpoint, title)
        for group in model.groups.values():
            group.forget_momentum()
        return model

    @torch.no_grad()
    def render(self, camera: Camera, time: float) -> np.ndarray:
        model = self._model_at(time)
        image, _ = model.draw(model.clip.camera(camera), model.clip.time(time))
        return image.clamp(0, 1).cpu().numpy()

    @torch.no_grad()
    def render_depth(self, camera: Camera, time: float) -> np.ndarray:
        """The harmonic mean of what each pixel shows. In a plain one, a trace of sky outweighs all else."""
        gaussians = self.gaussians(time)
        axis, position = (
            gaussians.means.new_tensor(camera.world_from_camera[:3, column]) for column in (2, 3)
        )
        nearness = ((gaussians.means - position) @ axis).clamp_min(1e-30).reciprocal().float()[:, None]
        gaussians = replace(gaussians, harmonics=None, channels=nearness)
        drawn = rasterise(gaussians, camera, with_depth=False, **self._model_at(time).blur)
        return torch.where(drawn.alpha > 0, drawn.alpha / drawn.image[..., 0], torch.inf).cpu().numpy()

    @torch.no_grad()
    def gaussians(self, time: float) -> Gaussians:
        """The Gaussians at `time` seconds, in the scene's own world."""
        model = self._model_at(time)
        return model.clip.in_world(model.exported(model.clip.time(time)))

    def export_ply(self, path: str | os.PathLike[str], time: float) -> None:
        from charge.splat.ply import write_ply  # training needs no PLY library

        options = self._model_at(time).blur
        write_ply(Path(path), self.gaussians(time), [f"{key} {value}" for key, value in options.items()])

    def save(self, folder: Path) -> None:
        for index, model in enumerate(self.models):
            write_model(folder / _file_name(index), model, with_optimiser=False)
        write_json(folder / _INDEX_NAME, len(self.models))

    def load(self, folder: Path) -> None:
        paths = [folder / _file_name(index) for index in range(read_json(folder / _INDEX_NAME, Count))]
        self.models = [read_model(path, self.model_type, self, self._device) for path in paths]

    def _model_at(self, time_s: float) -> Model:
        if not self.models:
            raise ChargeError("This method has no model yet. Call fit or load first.")
        if not np.isfinite(time_s):
            raise ChargeError(f"The time is {time_s}. Give a number of seconds.")
        return min(
            self.models, key=lambda model: max(model.clip.first_s - time_s, time_s - model.clip.last_s)
        )


def _file_name(index: int) -> str:
    return f"part_{index:03d}.safetensors"
