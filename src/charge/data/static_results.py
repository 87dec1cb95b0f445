"""The static benchmark's result file."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from charge.data.files import read_versioned_json
from charge.data.results import Coverage, MethodRun, Provenance

STATIC_RESULT_FORMAT_VERSION = 1

# Table 5's columns, in its order.
POSE_KEYS = "auc_5", "auc_15", "auc_30"
DEPTH_KEYS = "abs_rel", "delta_1_25"
UMEYAMA_KEYS = "nvs_umeyama_psnr", "nvs_umeyama_ssim", "nvs_umeyama_lpips"
TARGETS_KEYS = "nvs_targets_psnr", "nvs_targets_ssim", "nvs_targets_lpips"
STATIC_KEYS = (*POSE_KEYS, *DEPTH_KEYS, *UMEYAMA_KEYS, *TARGETS_KEYS)


class StaticProtocol(msgspec.Struct, kw_only=True):
    """Results are comparable only if `id`, `image_sizes` and `view_set` all agree."""

    id: str
    version: int
    name: str
    downscale: int
    rules: dict[str, Any]  # every choice that changes a number
    image_sizes: list[tuple[int, int]]  # (width, height), as scored
    view_set: str  # a hash of the source and test views' names, frames and cameras
    lpips_network: dict[str, Any] | None = None


class StaticResult(msgspec.Struct, kw_only=True):
    format_version: int = STATIC_RESULT_FORMAT_VERSION
    benchmark: Literal["static"] = "static"  # a dynamic result has no such field
    scene: str
    task: str
    data_set: str = ""  # the format that an imported scene came from
    method: MethodRun | None = None  # None for predictions that were made elsewhere
    summary: dict[str, float | None]  # means over the instants. What was not predicted has no key
    failures: dict[str, int]  # each kind of failure, all of which count against the means
    protocol: StaticProtocol
    coverage: Coverage  # its frames are instants
    notes: list[str]
    provenance: Provenance  # its renders_path is the predictions' folder
    instants: list[dict[str, Any]]  # frame, and each key of the summary
    views: list[dict[str, Any]]  # each test view's name, camera, frame and novel view scores


def read_static_result(path: Path) -> StaticResult:
    return read_versioned_json(path, StaticResult, STATIC_RESULT_FORMAT_VERSION)
