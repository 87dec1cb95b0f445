"""oppo-us-research/SpacetimeGaussians, through its Technicolor reader, which honours the principal point."""

import math
from functools import partial

import numpy as np

from charge.convert.exporting.colmap_files import cameras_bin, images_bin, points_bin, with_cx_honoured
from charge.convert.exporting.job import (
    NUMBERED_RENDERS,
    Content,
    Job,
    Plan,
    by_camera,
    config_command,
    numbered,
)
from charge.convert.exporting.requirements import require_fixed_rig
from charge.data.view import View

_CHUNK_FRAMES = 50  # It trains one model on this many, all held on the GPU.


def plan(job: Job) -> Plan:
    require_fixed_rig(job)
    train, test = by_camera(job.train), by_camera(job.test)
    # With no cam10, it tests on every camera whose name contains the first name in alphabetical order.
    cameras = {f"test{number:02d}.png" if number else "test.png": views for number, views in enumerate(test)}
    cameras |= {f"train{number:02d}.png": views for number, views in enumerate(train)}
    count = len(train[0])
    chunks = [part.tolist() for part in np.array_split(range(count), math.ceil(count / _CHUNK_FRAMES))]
    return Plan(
        {path: content for chunk in chunks for path, content in _files(job, cameras, chunk).items()},
        [command for chunk in chunks for command in _commands(job, chunk)],
        [
            numbered([views[i] for views in test for i in chunk], f"colmap_{chunk[0]}/{NUMBERED_RENDERS}")
            for chunk in chunks
        ],
    )


def _files(job: Job, cameras: dict[str, list[View]], chunk: list[int]) -> dict[str, Content]:
    times_s = [job.train[i].time for i in chunk]

    def points(instant: int) -> bytes:
        return points_bin(job.clouds.by_instant(times_s)[instant])

    lenses = cameras_bin([with_cx_honoured(views[0].camera) for views in cameras.values()])
    poses = images_bin([(name, own[0].camera, id_) for id_, (name, own) in enumerate(cameras.items(), 1)])
    files: dict[str, Content] = {}
    for instant, i in enumerate(chunk):
        files[f"colmap_{i}/sparse/0/points3D.bin"] = partial(points, instant)
        files[f"colmap_{i}/sparse/0/cameras.bin"] = lenses
        files[f"colmap_{i}/sparse/0/images.bin"] = poses
        files |= {f"colmap_{i}/images/{name}": views[i] for name, views in cameras.items()}
    return files


def _commands(job: Job, chunk: list[int]) -> list[str]:
    start, config = f"colmap_{chunk[0]}", f"config_{chunk[0]}.json"
    common = (
        f"--eval --configpath {job.quoted(config)} -s {job.quoted(start)} -m {job.quoted(f'model/{start}')}"
    )
    return [
        config_command(
            "configs/techni_full/Birthday.json", job.out / config, duration=len(chunk), preprocesspoints=0
        ),
        f"python train.py {common}",
        f"python test.py {common} --skip_train --valloader technicolorvalid",
    ]
