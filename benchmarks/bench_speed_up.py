"""Two single-threaded Dask workers against one, on whole `charge render` and `charge score` commands.

    python benchmarks/bench_speed_up.py WORK [render|score]

It needs two idle cores. "Busy" is the machine's own count: near 1 and 2 cores, if nothing else ran.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from loopback_cluster import LoopbackCluster

RENDER = "banner", "--setup", "sparse", "--size", "256x108", "--samples", "8", "--frames", "0:12"
SCORED_VIEWS = 1000


def charge(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "charge", *map(str, arguments)], check=True, capture_output=True)


def full_size_scene(work: Path) -> None:
    """Two real views at 2048×858, linked under many frames' names. One is the render of the other."""
    cameras = "Sparse_Train_00", "Sparse_Test_00"
    options = "--setup", "sparse", "--samples", 1, "--frames", "0:1", "--cameras", ",".join(cameras)
    charge("render", "banner", "--out", work / "scene", *options)
    sparse, renders = work / "scene/Sparse", work / "renders" / cameras[1]
    (record,) = json.loads((sparse / "transforms_test.json").read_text())[cameras[1]]
    renders.mkdir(parents=True)
    records = []
    for frame in range(1, SCORED_VIEWS + 1):
        name = f"frame_{frame:04d}"
        for suffix in (".png", "_dyn_mask.png"):
            os.link(sparse / cameras[1] / f"frame_0000{suffix}", sparse / cameras[1] / f"{name}{suffix}")
        os.link(sparse / cameras[0] / "frame_0000.png", renders / f"{name}.png")
        records.append(record | {"frame_id": frame, "image_path": f"{cameras[1]}/{name}.png"})
    (sparse / "transforms_test.json").write_text(json.dumps({cameras[1]: records}))


def compare(work: Path, *arguments: object) -> None:
    seconds = []
    for workers in (2, 1):
        shutil.rmtree(work / "out", ignore_errors=True)
        with LoopbackCluster(work / "dask", workers) as cluster:
            started, _ = time.monotonic(), psutil.cpu_percent()
            charge(*arguments, "--scheduler", cluster.address)
            seconds.append(time.monotonic() - started)
            busy = psutil.cpu_percent() / 100 * psutil.cpu_count()
        print(f"{arguments[0]} on {workers}: {seconds[-1]:.1f} s, with {busy:.2f} cores busy", flush=True)
    print(f"{seconds[1] / seconds[0]:.2f} times as fast")


if __name__ == "__main__":
    work, wanted = Path(sys.argv[1]).absolute(), sys.argv[2:] or ["render", "score"]
    if not (work / "renders").exists():
        full_size_scene(work)
    if "render" in wanted:
        compare(work, "render", *RENDER, "--out", work / "out")
    if "score" in wanted:
        compare(
            work, "score", work / "scene", work / "renders", "--task", "sparse-3", "--metrics", "psnr,ssim"
        )
