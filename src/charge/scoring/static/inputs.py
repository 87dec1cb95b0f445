"""Finding and checking a folder of predictions, so that a bad file does not waste hours of LPIPS."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from charge.data.modalities import require_whole
from charge.data.predictions import InstantFiles, Prediction, read_prediction, stored_keys
from charge.data.splats import map_columns
from charge.errors import ChargeError
from charge.scoring.static.instants import Instant
from charge.scoring.static.targets import require_full_size_K
from charge.scoring.truth import has_modality


@dataclass(frozen=True, eq=False)
class Predicted:
    """One instant's cameras. Its depth and Gaussians are large, and stay in their files."""

    instant: Instant
    files: InstantFiles
    first: Prediction
    second: Prediction | None  # the pass that saw the test images


@dataclass(frozen=True, eq=False)
class Inputs:
    predicted: list[Predicted]
    scores_depth: bool
    scores_views: bool
    notes: list[str]


def read_inputs(folder: Path, instants: list[Instant], downscale: int, with_views: bool) -> Inputs:
    parts, notes = _predicted_parts(folder, instants), []
    sources = [view for instant in instants for view in instant.sources]
    scores_depth = "depth" in parts and has_modality(sources, "depth")
    if "depth" in parts and not scores_depth:
        notes.append("The task has no true depth, so the depth scores are left out.")
    scores_views = with_views and "gaussians" in parts
    if scores_views and "K" not in parts:
        notes.append("No K was predicted for the source cameras, so the true one stands in.")
    predicted = [
        _read(InstantFiles.of(folder, each.frame), each, downscale, scores_views) for each in instants
    ]
    return Inputs(predicted, scores_depth, scores_views, notes)


def _read(files: InstantFiles, instant: Instant, downscale: int, for_views: bool) -> Predicted:
    first, second = read_prediction(files.cameras, instant.names(), with_depth=False), None
    if for_views:  # Nothing else uses K, the Gaussians or the second pass.
        require_full_size_K(files.cameras, first, instant.sources, downscale)
        map_columns(files.gaussians)
        for view in instant.targets:
            require_whole(view.path("rgb"))
        if files.with_targets.exists():
            second = read_prediction(files.with_targets, instant.names(with_targets=True), with_depth=False)
            require_full_size_K(files.with_targets, second, instant.sources + instant.targets, downscale)
    return Predicted(instant, files, first, second)


def _predicted_parts(folder: Path, instants: list[Instant]) -> set[str]:
    """What every instant has. A part that only some have is an error, or its failures would drop out."""
    if not folder.is_dir():
        raise ChargeError(f"{folder} is not a folder. Name the one that holds frame_0416.npz files.")
    if not any(folder.glob("frame_*.npz")) and (below := min(folder.glob("*/frame_*.npz"), default=None)):
        raise ChargeError(f"{folder} is a folder above the predictions. Name one such as {below.parent}.")
    found: dict[str, dict[Path, bool]] = defaultdict(dict)
    for instant in instants:
        files = InstantFiles.of(folder, instant.frame)
        keys, has_second = stored_keys(files.cameras), files.with_targets.exists()
        if has_second and not files.gaussians.exists():
            raise ChargeError(
                f"{files.gaussians} is missing, and {files.with_targets.name} needs it. Write it."
            )
        for part, path, present in [
            ("depth", files.cameras, "depth" in keys),
            ("K", files.cameras, "K" in keys),
            ("gaussians", files.gaussians, files.gaussians.exists()),
            ("with_targets", files.with_targets, has_second),
            ("K for the targets", files.with_targets, has_second and "K" in stored_keys(files.with_targets)),
        ]:
            found[part][path] = present
    for part, present_in in found.items():
        if len(set(present_in.values())) > 1:
            path = next(path for path, present in present_in.items() if not present)
            raise ChargeError(
                f"{path} {f'has no {part}' if path.exists() else 'is missing'}, unlike other instants'. "
                "Give every instant the same parts: where the model failed, NaN or no Gaussians."
            )
    return {part for part, present_in in found.items() if all(present_in.values())}
