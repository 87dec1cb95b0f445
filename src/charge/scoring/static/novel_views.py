"""Drawing predicted Gaussians from the test cameras, and comparing those images with the truth."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from charge.data.modalities import write_modality
from charge.data.splats import read_splats
from charge.data.view import View
from charge.errors import ChargeError
from charge.geometry.camera import Camera
from charge.metrics.float_image import compare_float_images
from charge.metrics.image import compare_images, to_uint8
from charge.metrics.lpips import Distances, Lpips
from charge.scoring.lpips_cache import CachedLpips
from charge.scoring.static.depth import resampled
from charge.scoring.static.rules import Rules
from charge.splat.device import choose_device
from charge.splat.drawing import Drawing
from charge.splat.gaussians import InvalidGaussiansError


class NovelViews:
    def __init__(
        self, rules: Rules, metrics: Sequence[str], lpips_weights: Path | None, device: str | None
    ) -> None:
        self._rules, self._metrics = rules, metrics
        self.device = choose_device(device or "auto")
        self.lpips = Lpips(rules.lpips, lpips_weights, str(self.device)) if "lpips" in metrics else None
        self._distance: Distances | None = None
        self.keep_lpips_in(None)

    def keep_lpips_in(self, path: Path | None) -> None:
        if self.lpips:
            distance = self.lpips.of_each if self._rules.images == "8-bit" else self.lpips.of_floats
            self._distance = CachedLpips(distance, str(self.lpips.description), path) if path else distance

    def scores(
        self,
        ply: Path,
        views: Sequence[View],
        cameras: dict[str, list[Camera | None]],
        renders: Path | None,
        failures: Counter[str],
    ) -> list[dict[str, Any]]:
        """A row for each view. `cameras` has its camera under each alignment, by the prefix of the keys."""
        splats = read_splats(ply)
        valid = splats.is_valid()
        failures["invalid_gaussians"] += int(np.count_nonzero(~valid))
        drawing = Drawing(splats if valid.all() else splats.select(valid), self.device)
        rows = []
        for index, view in enumerate(views):
            truth = self._truth(view)
            try:
                images = [self._render(drawing, own[index], truth) for own in cameras.values()]
            except InvalidGaussiansError:
                raise ChargeError(
                    f"{ply} has Gaussians too large to draw. Store the scales' logarithms."
                ) from None
            row: dict[str, Any] = {"name": view.name, "camera": view.camera_name, "frame": view.frame}
            for prefix, image, scores in zip(cameras, images, self._compare(truth, images), strict=True):
                row |= {f"{prefix}_{metric}": scores[metric] for metric in self._metrics}
                if renders:
                    write_modality(renders / prefix / view.name, "rgb", to_uint8(image))
            rows.append(row)
        return rows

    def _truth(self, view: View) -> np.ndarray:
        if self._rules.images == "8-bit":
            return view.rgb()
        size = self._rules.scored_size(view.camera.width, view.camera.height)
        return resampled(view.rgb() / np.float32(255), size)

    def _render(self, drawing: Drawing, camera: Camera | None, truth: np.ndarray) -> np.ndarray:
        background, (height, width) = self._rules.background, truth.shape[:2]
        image = np.zeros(truth.shape, np.float32)
        if camera:
            image = drawing.draw(camera.resized(width, height), background)
        if background:
            image[~image.any(axis=2)] = background
        return to_uint8(image) if self._rules.images == "8-bit" else image

    def _compare(self, truth: np.ndarray, renders: list[np.ndarray]) -> list[dict[str, float | None]]:
        if self._rules.images == "8-bit":
            scores = [compare_images(truth, render, ssim="ssim" in self._metrics) for render in renders]
        else:
            scores = [compare_float_images(truth, render) for render in renders]
        if self._distance and renders:
            for own, lpips in zip(scores, self._distance(truth, renders), strict=True):
                own["lpips"] = lpips
        return scores
