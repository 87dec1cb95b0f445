"""`charge report`, on real scenes and renders with random scores."""

from pathlib import Path

import numpy as np

import charge
from benchmarks.inputs import LONG, SMALL
from benchmarks.measuring import Bench, Job
from charge.data.files import write_json
from charge.data.results import MethodRun
from charge.scoring.protocol import METRICS, Settings
from charge.scoring.scorer import Scorer
from charge.scoring.slices import SliceScores

# Each key's usual value, and its change for a dB of PSNR.
_SCORES = {
    "psnr": (26, 1),
    "psnr_d": (24, 1),
    "psnr_s": (28, 1),
    "ssim": (0.85, 0.01),
    "ssim_d": (0.8, 0.01),
    "lpips": (0.25, -0.015),
    "lpips_d": (0.3, -0.015),
    "fov_overlap": (0.6, 0),
}


def time_report(bench: Bench) -> None:
    def job(scene: Path, methods: int) -> Job:
        renders = bench.inputs.renders(scene)
        runs = bench.inputs.kept(
            f"{scene.name}-results", lambda out: _write_results(scene, renders, methods, out)
        )
        return Job({"runs": runs}, "report runs --out site", "charge.write_report(['runs'], 'site')")

    bench.time("`report`", "Small, 2 results", job(bench.inputs.scene(SMALL, 12), 2))
    release, tenth = (job(bench.inputs.release(frames), 8) for frames in (LONG, LONG // 10))
    bench.time("`report`", f"Full, {LONG} frames, 8 tasks × 8 methods", release, tenth)


def _write_results(scene: Path, renders: Path, methods: int, out: Path) -> None:
    opened, rng = charge.open_scene(scene), np.random.default_rng(0)
    for task in map(opened.task, opened.task_names):
        scorer = Scorer(task, Settings.checked(METRICS, "standard", "vgg"), None, None)
        names = [{"name": view.name, "camera": view.camera_name, "frame": view.frame} for view in task.test]
        for method in range(methods):
            gains_db = rng.normal(0.4 * method, 1, len(names)).tolist()
            views = [
                name | {key: usual + slope * gain_db for key, (usual, slope) in _SCORES.items()}
                for name, gain_db in zip(names, gains_db, strict=True)
            ]
            result = scorer.combine([SliceScores(range(len(views)), [], views)], renders, 1)
            result.method = MethodRun(
                name=f"method-{method}", preset="paper", settings={}, seed=0, side_inputs=[]
            )
            write_json(out / task.name / result.method.name / "result.json", result)
