"""`download`, `import` and `export`."""

import sys
from itertools import cycle, islice
from pathlib import Path

import numpy as np

import charge
from benchmarks.inputs import FULL, LONG, SMALL, TASK
from benchmarks.measuring import PEERS, Bench, Job
from charge.data.video import write_mp4

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from local_hub import LocalHub


def time_download(bench: Bench) -> None:
    """From the tests' hub on the loopback address, which shares the cores. No network is timed."""
    hub = LocalHub(page_size=1000)
    environment = {"HF_ENDPOINT": hub.url, "HF_HOME": "hub", "HF_HUB_CACHE": "hub", "HF_TOKEN": ""}

    def job(*shape: object) -> Job:
        scene, contents, files = bench.inputs.scene(*shape), {}, {}
        for path in scene.glob("Sparse/**/*.*"):
            if (inode := path.stat().st_ino) not in contents:
                contents[inode] = path.read_bytes()
            files[f"Charge_v1_0/{scene.name}/{path.relative_to(scene)}"] = contents[inode]
        hub.upload(scene.name, files)
        python = f"charge.download('{scene.name}', 'data', tasks='{TASK}')"
        return Job({}, f"download {scene.name} --task {TASK} --yes", python, environment)

    try:
        bench.time("`download`", "Small, 26 views", job(SMALL, 2))
        bench.time(
            "`download`", f"Small, {LONG} frames of 4 cameras", job(SMALL, LONG, 1), job(SMALL, LONG // 10, 1)
        )
        bench.time("`download`", "Full, 120 views", job(FULL, 30, 1))
    finally:
        hub.shutdown()


def time_import(bench: Bench) -> None:
    def job(size: tuple[int, int], frames: int) -> Job:
        scene = bench.inputs.scene(size, 2)
        source = bench.inputs.kept(
            f"videos-{size[0]}-{frames}", lambda out: _write_videos(scene, frames, out)
        )
        python = "charge.import_scene('source', 'scene', downscale=1)"
        return Job({"source": source}, "import source --out scene --downscale 1", python)

    work = "`import` of Neural 3D Video"
    bench.time(work, f"Small, {LONG} frames of 2 cameras", job(SMALL, LONG), job(SMALL, LONG // 10))
    peers = {"OpenCV and Pillow": [PEERS / "video_loop.py"]}
    bench.time(work, "Full, 30 frames of 2 cameras", job(FULL, 30), job(FULL, 3), peers)


def time_export(bench: Bench) -> None:
    python = f"charge.export_task(charge.open_scene('scene').task('{TASK}'), '4dgs', 'export')"
    job = Job(command=f"export scene --task {TASK} --format 4dgs --out export", python=python)
    bench.time("`export` for 4DGS", "Small, 26 views", job.on(scene=bench.inputs.scene(SMALL, 2)))
    long, tenth = (job.on(scene=bench.inputs.scene(FULL, frames)) for frames in (LONG, LONG // 10))
    bench.time("`export` for 4DGS", f"Full, {LONG} frames", long, tenth)


def _write_videos(scene: Path, frames: int, out: Path) -> None:
    cameras = list(charge.open_scene(scene).task(TASK).train.by_camera().values())[:2]
    width, height = size = cameras[0][0].stored_size
    for number, views in enumerate(cameras):
        images = islice(cycle([view.rgb() for view in views]), frames)
        write_mp4(out / f"cam{number:02d}.mp4", images, size, 30, quick=True)
    rows = [[0, 1, 0, x, height, 1, 0, 0, 0, width, 0, 0, -1, 0, width, 1, 9] for x in (0.0, 1.0)]
    np.save(out / "poses_bounds.npy", rows)
