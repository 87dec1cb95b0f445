"""The one training loop."""

from collections.abc import Callable, Sequence
from contextlib import closing

import numpy as np
import torch
from torch import Tensor

from charge.data.view import View
from charge.errors import ChargeError
from charge.runtime.progress import progress
from charge.splat.clip import Clip
from charge.splat.frames import Frame, Frames
from charge.splat.gaussians import InvalidGaussiansError
from charge.splat.initial.backdrop import backdrop
from charge.splat.loss import photometric_loss
from charge.splat.model import Model
from charge.splat.settings import Settings

_CHECKPOINTS = 25


class DivergedError(ChargeError):
    def __init__(self, step: int, cause: str) -> None:
        super().__init__(
            f"Training stopped at step {step}: {cause}. The last good checkpoint is kept. "
            "Lower the learning rates with --set, in another --out."
        )


def new_model(kind: type[Model], settings: Settings, views: Sequence[View], device: torch.device) -> Model:
    points = kind.find_points(views, settings)
    model = kind(settings, Clip.of(views, points.near_depth_z), device)
    if settings.backdrop and model.clip.background is None:
        points = points.extended(backdrop(points, np.array(model.clip.origin)))
    model.initialise(points, views)
    return model


def train(
    model: Model, views: Sequence[View], checkpoint: Callable[[], None], title: str = "Training"
) -> None:
    """Take the model's remaining steps, and call `checkpoint` at moments from which they repeat exactly."""
    steps = model.settings.steps
    frames = Frames(views, model.clip, model.device, model.settings.cache_mb << 20)
    batches = (model.batch(step, frames.times) for step in range(model.step + 1, steps + 1))
    recent_loss = None
    with progress(title, steps, model.step) as advance, closing(frames.stream(batches)) as stream:
        for batch in stream:
            loss = take_step(model, batch, frames)
            recent_loss = loss if recent_loss is None else recent_loss + 0.02 * (loss - recent_loss)
            advance(f"loss {recent_loss:.4f}, {sum(map(len, model.clouds))} Gaussians")
            if model.step % max(steps // _CHECKPOINTS, 1) == 0 or model.step == steps:
                _require_sound(model)
                checkpoint()


@torch.enable_grad()
def take_step(model: Model, batch: Sequence[Frame], frames: Frames) -> float:
    model.step += 1
    settings = model.settings
    background = model.tensor(model.rng("background").random(3)) if settings.random_background else None
    try:
        drawn = [model.draw_to_train(frame, background) for frame in batch]
    except InvalidGaussiansError as error:
        raise DivergedError(model.step, str(error).partition(". ")[0].lower()) from None
    losses = [photometric_loss(view.image, view.frame.rgb, settings.ssim_weight) for view in drawn]
    loss = losses[0] if len(losses) == 1 else torch.stack(losses).mean()
    if model.step % settings.regularise_every == 0 and (penalty := model.penalty(drawn)) is not None:
        loss = loss + settings.regularise_every * penalty
    value = _fetch(loss)
    loss.backward()
    if not abs(result := value()) < torch.inf:
        raise DivergedError(model.step, f"the loss is {result}")
    with torch.no_grad():
        model.optimise()
        model.adapt(drawn, frames)
    return result


def _fetch(scalar: Tensor) -> Callable[[], float]:
    """Start reading a value. Reading it plainly would wait for all the work that a GPU is given meanwhile."""
    if not scalar.is_cuda:
        return scalar.item
    copy, copied = scalar.detach().to("cpu", non_blocking=True), torch.cuda.Event()
    copied.record(torch.cuda.current_stream(scalar.device))

    def value() -> float:
        copied.synchronize()
        return copy.item()

    return value


def _require_sound(model: Model) -> None:
    if not sum(map(len, model.clouds)):
        raise DivergedError(model.step, "every Gaussian has been pruned")
    for group in model.groups.values():
        for name, tensor in group.state(with_optimiser=True).items():
            if not tensor.sum(dtype=torch.float32).isfinite():
                raise DivergedError(model.step, f"the {name.partition('/')[0]} are no longer finite")
