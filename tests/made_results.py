"""Result files with chosen scores, written with json alone."""

import csv
import json
from pathlib import Path

AWKWARD_NAMES = [
    "<img src=x onerror=alert(1)>",
    "a&b_c 100%",
    "=1+1",
    "</script><b>x",
    r"$\frac{ #{~^ \input x",
    "[1] *a* | `b`--c",
    "_café π 猫",
]


def write_result(folder, method="a", scene="s1", task="dense", psnr=20.0, *, seed=0, frames=3, **changes):
    """`changes` may hold a part's fields, as in protocol={"id": "other"}, or replace a whole value."""
    scores = {"psnr": psnr, "lpips": None if psnr is None else 1 / psnr, "fov_overlap": 0.6}
    scores = changes.pop("scores", scores)
    rows = [
        {"name": f"{camera}/frame_{frame:04d}.png", "camera": camera, "frame": frame} | scores
        for camera in ("c0", "c1")
        for frame in range(frames)
    ]
    static = changes.pop("static", False)
    result = {
        "format_version": 1,
        "scene": scene,
        "task": task,
        "method": method
        and {"name": method, "preset": "quick", "settings": {"seed": seed}, "seed": seed, "side_inputs": []}
        | {"fit_s": 30.0, "peak_memory_mb": 1500.0, "model_size_mb": 12.0},
        "summary": scores,
        "protocol": {"id": "p1", "version": 1, "downscale": 1, "image_sizes": [[64, 40]], "view_set": scene},
        "coverage": {"complete": True, "views": len(rows), "frames": [frames, frames]}
        | {"train_cameras": [1, 1], "test_cameras": [2, 2], "first_frame": 0, "last_frame": frames - 1},
        "notes": [],
        "provenance": {"created": "2026-01-01", "versions": {}, "scene_path": "/gone/scene", "device": "cpu"}
        | {"renders_path": "/gone/renders", "threads": 1, "score_s": 1.0, "peak_memory_mb": None},
        "views": rows,
    }
    if static:
        result |= {"benchmark": "static", "failures": {}, "instants": rows[:frames]}
        result["protocol"] |= {"name": "charge", "rules": {}}
    else:
        result |= {"null_views": {}, "by_camera_kind": {}}
        result["protocol"] |= {"ssim": "standard", "lpips": "vgg", "metrics": [], "train_view_set": "t"}
    path = Path(folder, changes.pop("file", f"{len(list(Path(folder).glob('*')))}/result.json"))
    result["method"] = result["method"] and result["method"] | changes.pop("run", {})
    for part, change in changes.items():
        result[part] = result[part] | change if isinstance(change, dict) else change
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(result))
    return path


def read_table(site, name="table3"):
    with Path(site, "tables", f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
