"""Models in the hand, for tests that look inside them."""

import torch

import charge
from charge.splat.frames import Frames
from charge.splat.trainer import new_model, take_step


def fresh(method, scene, side_inputs=(), **settings):
    """An untrained model, with the published settings but for those given, and its training views."""
    views = charge.open_scene(scene).task("dense").train.for_method(side_inputs)
    settings = method(device="cpu", **settings)
    return new_model(method.model_type, settings, views, torch.device("cpu")), views


def frames_of(model, views):
    return Frames(views, model.clip, model.device, 1 << 30)


def run_steps(model, views, until):
    frames = frames_of(model, views)
    while model.step < until:
        take_step(model, [frames.read(row) for row in model.batch(model.step + 1, frames.times)], frames)
