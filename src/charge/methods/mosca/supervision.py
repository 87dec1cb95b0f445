"""How far a drawn view is from the priors. They are kept among the model's tensors while it trains."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from charge.data.view import View
from charge.methods.mosca.priors import Priors
from charge.methods.tables import gathered
from charge.splat.model import Model
from charge.splat.rasteriser import Rendering

PREFIX = "prior_"
_MAX_TRACK_ERROR = 0.1  # in widths of the image


def prior_tensors(model: Model, priors: Priors, views: Sequence[View], with_depth: bool) -> dict[str, Tensor]:
    """Each has a row for every frame, but for the size. Pixels are those of the training images."""
    factor, clip = priors.pictures[0].factor, model.clip
    _, height, width = priors.moving.shape
    projections = [view.camera.K @ clip.camera(view.camera).camera_from_world[:3] for view in views]
    tensors = {
        "prior_size": model.tensor([width, height]) * factor,
        "prior_tracks": model.tensor(priors.tracks.pixels.swapaxes(0, 1) * factor),
        "prior_visible": torch.tensor(priors.tracks.visible.T.copy(), device=model.device),
        "prior_projections": model.tensor(projections),
    }
    if with_depth and priors.is_depth_measured:
        tensors["prior_depth"] = model.tensor(priors.inverse_depth * clip.extent).half()
    return tensors


def depth_error(tensors: Mapping[str, Tensor], rendering: Rendering, frame: int) -> Tensor:
    """Of inverse depth, after each map is brought to a median of 0 and a mean deviation of 1."""
    prior = tensors["prior_depth"][frame].float()
    height, width = prior.shape
    factor = int(tensors["prior_size"][0]) // width
    middles = slice(factor // 2, None, factor)
    drawn = rendering.depth_z.reciprocal()[middles, middles][:height, :width]
    return (_standardised(drawn) - _standardised(prior)).abs().mean()


def _standardised(values: Tensor) -> Tensor:
    centred = values - values.median()
    return centred / (centred.abs().mean() + 1e-6)


def track_error(tensors: Mapping[str, Tensor], rendering: Rendering, frame: int, target: int) -> Tensor:
    """In widths of the image. After its colour, `rendering` has each Gaussian's place at `target`."""
    height, width = rendering.alpha.shape
    rows = (tensors["prior_visible"][frame] & tensors["prior_visible"][target]).nonzero()[:, 0]
    starts, ends = tensors["prior_tracks"][frame, rows], tensors["prior_tracks"][target, rows]
    x, y = starts.long().unbind(1)
    places = torch.cat([rendering.image[..., 3:], rendering.alpha[..., None]], dim=2)  # homogeneous
    at_starts = gathered(places.flatten(0, 1), y.clamp(0, height - 1) * width + x.clamp(0, width - 1))
    scaled = at_starts @ tensors["prior_projections"][target].T
    # A pixel's centre is what was drawn, and the track starts a little beside it.
    expected = ends - starts % 1 + 0.5
    errors = (scaled[:, :2] / scaled[:, 2:].clamp_min(1e-2) - expected).abs().sum(dim=1) / width
    return errors.clamp_max(_MAX_TRACK_ERROR).sum() / max(len(rows), 1)
