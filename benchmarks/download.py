"""The time, memory and requests that `charge download` itself costs, against the tests' local hub.

    python benchmarks/download.py [--frames 653] [--fetch 65]

The scene has Dense's 41 cameras and 7 files a view. Its files are 1 kB, so the network's share is left out.
The command runs twice, to fetch and then to verify. Times are its own CPU time, without the server's.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from local_hub import LocalHub

SUFFIXES = ".png", "_dyn_mask.png", "_depth.npy", "_segmentation.png", "_normal.png", "_fw.npy", "_bw.npy"
TOP = "Charge_v1_0/scene/Dense"
CAMERA = {
    "resolution_x": 2048,
    "resolution_y": 858,
    "K": [[2000, 0, 1024], [0, 2000, 429], [0, 0, 1]],
    "transformation_matrix": np.eye(4).tolist(),
}
# A child's peak memory would include that of the server, which started it.
MEASURED = """
import atexit, re, time
from charge.cli.main import main
peak_mb = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
atexit.register(lambda: print(f"{time.process_time():.1f} s, {peak_mb():.0f} MB"))
main()
"""


def release(frames: int) -> dict[str, bytes]:
    files, content = {}, bytes(1000)
    for side, count in (("train", 25), ("test", 16)):
        cameras = {}
        for name in (f"{side}_{number}" for number in range(count)):
            stems = [f"{name}/frame_{frame:04d}" for frame in range(frames)]
            cameras[name] = [CAMERA | {"frame_id": i, "image_path": f"{s}.png"} for i, s in enumerate(stems)]
            files |= {f"{TOP}/{stem}{suffix}": content for stem in stems for suffix in SUFFIXES}
        files[f"{TOP}/transforms_{side}.json"] = json.dumps(cameras).encode()
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=653, help="in the scene")
    parser.add_argument("--fetch", type=int, default=65, help="frames to download")
    arguments = parser.parse_args()
    hub = LocalHub(page_size=1000)
    hub.upload("shard", release(arguments.frames))
    part = "--frames", f"0:{arguments.fetch}"
    with tempfile.TemporaryDirectory() as folder:
        settings = {"HF_ENDPOINT": hub.url, "HF_HOME": folder, "HF_HUB_CACHE": folder, "HF_TOKEN": ""}
        for title, options in (("plan all", ["--dry-run"]), ("fetch", part), ("verify", part)):
            hub.requests.clear()
            line = [sys.executable, "-c", MEASURED, "download", "scene", "--task", "dense", "--yes", *options]
            cost = subprocess.run(
                line, cwd=folder, env=os.environ | settings, stdout=subprocess.PIPE, text=True, check=True
            ).stdout.splitlines()[-1]
            listings = sum("/api/" in request for request in hub.requests)
            print(f"{title}: {cost}, {listings} API requests, {len(hub.fetched())} files", flush=True)


if __name__ == "__main__":
    main()
