"""All that LPIPS does to rows of features on a CPU but convolve them. `winograd` describes the windows."""

from typing import Any

import numpy as np

from charge.metrics.compiled import borrowing_kernel
from charge.metrics.lpips.weights import NORM_EPSILON
from charge.metrics.lpips.winograd import LANES, row_start
from charge.runtime.lane_memory import fill, load, store
from charge.runtime.lanes import inlined, maximum, total


@borrowing_kernel
def read_pixels(images: Any, gain: Any, offset: Any, target: Any, top: int, bottom: int) -> None:
    for image in range(len(images)):
        for y in range(top, bottom):
            pixels, features = images[image, y], target[image, y % target.shape[1]]
            for x in range(len(pixels)):
                for channel in range(3):
                    features[x, channel] = pixels[x, channel] * gain[channel] + offset[channel]


@borrowing_kernel
def max_pool(source: Any, target: Any, top: int, bottom: int) -> None:
    images, _, width, channels = target.shape
    for image in range(images):
        for y in range(top, bottom):
            upper, lower = row_start(source, image, 2 * y), row_start(source, image, 2 * y + 1)
            pooled = row_start(target, image, y)
            for x in range(width):
                for channel in range(0, channels, LANES):
                    at = 2 * x * channels + channel
                    left = maximum(load(source, upper + at, LANES), load(source, lower + at, LANES))
                    at += channels
                    right = maximum(load(source, upper + at, LANES), load(source, lower + at, LANES))
                    store(target, pooled + x * channels + channel, maximum(left, right))


@borrowing_kernel
def sum_distances(features: Any, channel_weights: Any, row_sums: Any, top: int, bottom: int) -> None:
    """Add to (renders, height) `row_sums` each pixel's distance from the same pixel of the first image."""
    images, _, width, channels = features.shape
    for y in range(top, bottom):
        truth = row_start(features, 0, y)
        for image in range(1, images):
            render = row_start(features, image, y)
            for at in range(0, width * channels, channels):
                row_sums[image - 1, y] += _distance(features, truth + at, render + at, channel_weights)


@inlined
def _distance(features: Any, truth: int, render: int, channel_weights: Any) -> float:
    """The weighted squared distance between two feature vectors, each scaled to unit length."""
    channels = len(channel_weights)
    truth_scale, render_scale = (
        _unit_scale(features, truth, channels),
        _unit_scale(features, render, channels),
    )
    sums = fill(0, LANES)
    for channel in range(0, channels, LANES):
        a, b = load(features, truth + channel, LANES), load(features, render + channel, LANES)
        # No feature is negative. `maximum` keeps a product from fusing with the difference, so equals give 0.
        gap = maximum(a * truth_scale, 0) - maximum(b * render_scale, 0)
        sums += gap * gap * load(channel_weights, channel, LANES)
    return total(sums)


@inlined
def _unit_scale(features: Any, at: int, channels: int) -> float:
    squares = fill(0, LANES)
    for channel in range(0, channels, LANES):
        values = load(features, at + channel, LANES)
        squares += values * values
    return np.float32(1) / (np.sqrt(total(squares)) + np.float32(NORM_EPSILON))
