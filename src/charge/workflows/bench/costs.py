"""What each job should take in time and disk. docs/reference/suites.md says which rates are only assumed."""

import math
from dataclasses import dataclass

from charge.methods.cost import training_view_s
from charge.scoring.cost import scoring_s
from charge.scoring.static.rules import Rules
from charge.workflows.bench.jobs import DownloadJob, RunJob
from charge.workflows.bench.scenes import Extent, Source
from charge.workflows.cluster.capacity import Grant

# (steps, views a step) of each `paper` preset. Reading them from the methods would load torch.
PAPER_SCHEDULES = {
    "3dgs": (30_000, 1),
    "4dgs": (17_000, 4),
    "4dgs/mono": (17_000, 2),
    "stg": (25_000, 2),
    "ex4dgs": (40_000, 1),
    "d-3dgs": (20_000, 1),
    "sc-gs": (90_000, 1),
    "mosca": (8000, 1),
    "spark": (30_000, 1),
    "spark/sparse": (15_000, 1),
    "spark/mono": (15_000, 1),
}
STG_CHUNK_FRAMES = 50
_QUICK_SCHEDULE, _OTHER_SCHEDULE = (6000, 1), (30_000, 1)
_STARTING_S = 3.0
_STATIC_VIEW_CORE_S, _STATIC_VIEW_GPU_S = 20.0, 0.5
_DOWNLOAD_BYTES_PER_S = 50e6
_MODEL_BYTES = {"quick": 10e6, "paper": 300e6}
# A pixel. The release's own figures, where they are known.
_RENDER_BYTES = 2.0
_RELEASE_BYTES = {"rgb": 0.62, "dynamic_mask": 0.02, "depth": 4.0, "segmentation": 0.1}
_OTHER_RELEASE_BYTES = 8.0


@dataclass(frozen=True)
class Cost:
    seconds: float
    size_bytes: int


def run_cost(job: RunJob, extent: Extent, grant: Grant) -> Cost:
    options, gpu = job.options, bool(grant.gpu)
    frames = len(range(extent.frames)[options["frames"]])
    megapixels = extent.size[0] * extent.size[1] / options["downscale"] ** 2 / 1e6
    step_s = training_view_s(megapixels, grant.cores, gpu)
    model_bytes = _MODEL_BYTES.get(options["preset"], _MODEL_BYTES["paper"])
    if job.static:
        instants = len(Rules().positions(frames))
        test_views = 2 * instants * extent.test_cameras  # NVS and NVS†
        view_s = _STATIC_VIEW_GPU_S if gpu else _STATIC_VIEW_CORE_S / grant.cores
        own_s = instants * (2 * extent.train_cameras + extent.test_cameras) * view_s
        size_bytes = instants * extent.train_cameras * 10e6
    else:
        test_views = frames * extent.test_cameras
        own_s = 0 if job.method == "nearest" else (_views_drawn(job, frames) + test_views) * step_s
        size_bytes = test_views * megapixels * 1e6 * _RENDER_BYTES + model_bytes * bool(own_s)
    score_s = scoring_s(test_views * megapixels, options["downscale"], options["metrics"], grant.cores, gpu)
    return Cost(_STARTING_S + own_s + score_s, round(size_bytes))


def download_cost(job: DownloadJob, source: Source) -> Cost:
    # The Sparse tasks share their cameras, and the Mono tasks' fixed ones are Dense's.
    sparse = [task for task in job.tasks if task.startswith("sparse")]
    size_bytes = 0.0
    for task in set(job.tasks) - set(sparse[:-1]):
        extent = source.extent(task)
        own_test = extent.test_cameras / 2 if task.startswith("mono") else extent.test_cameras
        pixels = len(range(extent.frames)[job.frames]) * extent.size[0] * extent.size[1]
        for side, cameras in (("train", extent.train_cameras), ("test", own_test)):
            pixel_bytes = sum(_RELEASE_BYTES.get(name, _OTHER_RELEASE_BYTES) for name in job.modalities[side])
            size_bytes += pixels * cameras * pixel_bytes
    return Cost(_STARTING_S + size_bytes / _DOWNLOAD_BYTES_PER_S, round(size_bytes))


def _views_drawn(job: RunJob, frames: int) -> int:
    """In training."""
    (steps, batch), models = _QUICK_SCHEDULE, 1
    if job.options["preset"] != "quick":
        usual = PAPER_SCHEDULES.get(job.method, _OTHER_SCHEDULE)
        steps, batch = PAPER_SCHEDULES.get(f"{job.method}/{job.task.partition('-')[0]}", usual)
        models = math.ceil(frames / STG_CHUNK_FRAMES) if job.method == "stg" else 1
    given = {name: int(text) for name, text in job.options["settings"].items() if text.isdecimal()}
    return given.get("steps", steps) * given.get("batch", batch) * models
