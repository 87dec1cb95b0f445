"""VGG-16 on a CPU. All layers advance down the images together, and each keeps only its last few rows."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import Condition
from typing import NamedTuple

import numpy as np

from charge.metrics.lpips import row_kernels, winograd
from charge.metrics.lpips.weights import Network
from charge.metrics.lpips.winograd import LANES, TILE_PX
from charge.runtime.parallel import usable_cores

_TILES_A_STEP, _FEWEST_TILES_A_THREAD = 128, 24
_INPUT_ROWS_A_STEP = 2
# Comparisons run at once while their images are together no wider than this. A column takes 27 kB.
_COLUMNS_A_CORE, _FEWEST_COLUMNS = 1024, 8 * 2048


class _Filters(NamedTuple):
    transformed: np.ndarray
    bias: np.ndarray


class _Features:
    """One layer's output for all the images, computed from the top in steps, as far as it is asked for."""

    def __init__(self, shape: tuple[int, int, int, int], step: int, reach: int) -> None:
        """`reach` is how many rows its reader needs beyond one step's."""
        self.images, self.height, self.width, self.channels = shape
        self.step, self._done = step, 0
        rows = min(step + reach, self.height + TILE_PX)
        self.window = winograd.aligned_zeros(self.images, rows, self.width, self.channels)
        self.actions: list[Callable[[int, int], None]] = []  # each is called with a step's top and bottom

    def extend_to(self, bottom: int) -> None:
        while self._done < min(bottom, self.height):
            top, self._done = self._done, min(self._done + self.step, self.height)
            for action in self.actions:
                action(top, self._done)


class CpuVgg:
    """Threads may share one. A comparison uses the cores that the others leave idle."""

    device = "cpu"

    def __init__(self, network: Network) -> None:
        self._gain, self._offset = network.input_gain, network.input_offset
        self._channel_weights = network.channel_weights
        self._stages = [
            [_Filters(winograd.transform_filters(layer.weight), layer.bias) for layer in layers]
            for layers in network.stages
        ]
        self._cores = usable_cores()
        self._helpers = ThreadPoolExecutor(self._cores)
        self._turn = Condition()
        self._running_columns: list[int] = []

    def distances(self, images: np.ndarray) -> list[float]:
        """From the first of (N, H, W, 3) images, with levels from 0 to 255, to each of the others."""
        with self._room_for(len(images) * images.shape[2]):
            scratches: list[np.ndarray] = []
            outputs: list[_Features] = []
            row_sums = []
            for layers, channel_weights in zip(self._stages, self._channel_weights, strict=True):
                features = _pooled(outputs[-1]) if outputs else self._pixels(images)
                for filters in layers:
                    features = self._convolved(features, filters, scratches, is_last=filters is layers[-1])
                outputs.append(features)
                row_sums.append(_compare(features, channel_weights))
            # The deepest pulls the others along, all but a last odd row that pooling drops.
            for features in reversed(outputs):
                features.extend_to(features.height)
        means = (sums.mean(axis=1) / each.width for sums, each in zip(row_sums, outputs, strict=True))
        return np.sum(list(means), axis=0).tolist()

    @contextmanager
    def _room_for(self, columns: int) -> Iterator[None]:
        running, most = self._running_columns, max(_COLUMNS_A_CORE * self._cores, _FEWEST_COLUMNS)
        with self._turn:
            self._turn.wait_for(lambda: not running or sum(running) + columns <= most)
            running.append(columns)
        try:
            yield
        finally:
            with self._turn:
                running.remove(columns)
                self._turn.notify_all()

    def _pixels(self, images: np.ndarray) -> _Features:
        count, height, width, _ = images.shape
        pixels = _stage_input((count, height, width, LANES))
        pixels.actions = [partial(row_kernels.read_pixels, images, self._gain, self._offset, pixels.window)]
        return pixels

    def _convolved(
        self, source: _Features, filters: _Filters, scratches: list[np.ndarray], is_last: bool
    ) -> _Features:
        step = _convolution_step(source.images, source.width)
        shape = source.images, source.height, source.width, len(filters.bias)
        result = _Features(shape, step, reach=0 if is_last else step + 1)
        tiles_across = source.images * math.ceil(source.width / TILE_PX)
        kernel = partial(winograd.convolve, source.window, result.window, source.height, *filters)

        def convolve(top: int, bottom: int) -> None:
            source.extend_to(bottom + 1)
            first, stop = (math.ceil(y / TILE_PX) * tiles_across for y in (top, bottom))
            self._share_out(kernel, first, stop, scratches)

        result.actions = [convolve]
        return result

    def _share_out(
        self, kernel: Callable[..., None], first: int, stop: int, scratches: list[np.ndarray]
    ) -> None:
        threads = max(
            min(self._cores // len(self._running_columns), (stop - first) // _FEWEST_TILES_A_THREAD), 1
        )
        while len(scratches) < threads:
            scratches.append(winograd.new_scratch(len(self._channel_weights[-1])))
        cuts = [first + (stop - first) * index // threads for index in range(threads + 1)]
        own, *others = zip(cuts, cuts[1:], scratches, strict=False)
        helped = [self._helpers.submit(kernel, *share) for share in others]
        kernel(*own)
        for share in helped:
            share.result()


def _convolution_step(images: int, width: int) -> int:
    return TILE_PX * math.ceil(_TILES_A_STEP / (images * math.ceil(width / TILE_PX)))


def _stage_input(shape: tuple[int, int, int, int]) -> _Features:
    return _Features(shape, _INPUT_ROWS_A_STEP, reach=_convolution_step(shape[0], shape[2]) + 1)


def _pooled(source: _Features) -> _Features:
    result = _stage_input((source.images, source.height // 2, source.width // 2, source.channels))
    result.actions = [
        lambda _, bottom: source.extend_to(2 * bottom),
        partial(row_kernels.max_pool, source.window, result.window),
    ]
    return result


def _compare(features: _Features, channel_weights: np.ndarray) -> np.ndarray:
    """(renders, height) sums of distances, which fill as the features are computed."""
    row_sums = np.zeros((features.images - 1, features.height))
    features.actions.append(partial(row_kernels.sum_distances, features.window, channel_weights, row_sums))
    return row_sums
