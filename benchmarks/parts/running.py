"""The commands that run methods, or use what those made. Training is cut to a few steps."""

from dataclasses import replace
from pathlib import Path

import charge
from benchmarks.inputs import FULL, LONG, SMALL, TASK
from benchmarks.measuring import Bench, Job

_PAPER_SUITE = Path(__file__).parents[2] / "suites/paper.toml"
_SUITE = """
folders = ["{scene}"]
metrics = ["psnr", "ssim"]

[[runs]]
tasks = ["{task}"]
methods = ["nearest"]
"""


def time_run(bench: Bench) -> None:
    def job(method: str, *shape: object, **settings: int) -> Job:
        options = "".join(f" --set {key}={value}" for key, value in settings.items())
        return Job(
            {"scene": bench.inputs.scene(*shape)},
            f"run {method} scene --task {TASK} --out run --metrics psnr,ssim{options}",
            f"charge.run('{method}', 'scene', '{TASK}', 'run', settings={settings}, metrics='psnr,ssim')",
        )

    bench.time("`run spark`", "Small, 2 frames, 300 steps", job("spark", SMALL, 2, steps=300))
    bench.time("`run spark`", "Full, 2 frames, 30 steps", job("spark", FULL, 2, 1, steps=30))
    long, tenth = (job("4dgs", SMALL, frames, 1, steps=frames // 2) for frames in (LONG, LONG // 10))
    bench.time("`run 4dgs`", f"Small, {LONG} frames, {LONG // 2} steps", long, tenth)
    bench.time("`run nearest`", "Full, 100 views", job("nearest", FULL, 100, 1), job("nearest", FULL, 10, 1))


def time_run_static(bench: Bench) -> None:
    def job(*shape: object) -> Job:
        return Job(
            {"scene": bench.inputs.scene(*shape)},
            f"run-static colmap scene --task {TASK} --out run --metrics psnr,ssim --set steps=10",
            f"charge.run_static('colmap', 'scene', '{TASK}', 'run', metrics='psnr,ssim', "
            "settings={'steps': 10})",
        )

    work = "`run-static colmap`, 10 steps"
    bench.time(work, "Small, 10 instants", job(SMALL, 200, 1), job(SMALL, 20, 1))
    bench.time(work, "Full, an instant", job(FULL, 2, 1))


def time_video(bench: Bench) -> None:
    def job(size: tuple[int, int], seconds: float) -> Job:
        python = f"charge.load_run('run').write_video('film.mp4', seconds={seconds})"
        return Job({"run": _spark(bench, size)}, f"video run --out film.mp4 --seconds {seconds}", python)

    bench.time("`video`", "Small, 5 s", job(SMALL, 5))
    bench.time("`video`", "Full, 2 s", job(FULL, 2), job(FULL, 0.2))


def time_ply(bench: Bench) -> None:
    job = Job(command="ply run --out run.ply", python="charge.load_run('run').export_ply('run.ply', 0)")
    for name, size in (("Small", SMALL), ("Full", FULL)):
        bench.time("`ply`", name, job.on(run=_spark(bench, size)))


def time_bench(bench: Bench) -> None:
    def job(*shape: object) -> Job:
        scene = bench.inputs.scene(*shape)
        text = _SUITE.format(scene=scene, task=TASK)
        folder = bench.inputs.kept(f"{scene.name}-suite", lambda out: (out / "suite.toml").write_text(text))
        files = {"suite.toml": folder / "suite.toml"}
        return Job(files, "bench suite.toml --out out", "charge.bench('suite.toml', 'out')")

    work = "`bench`: `nearest`, and the report"
    bench.time(work, "Small, 20 views", job(SMALL, 2))
    bench.time(work, "Full, 100 views", job(FULL, 100, 1), job(FULL, 10, 1))
    long = job(SMALL, LONG, 1)
    done = bench.inputs.kept("suite-done", lambda out: charge.bench(long.files["suite.toml"], out))
    again = replace(long, command=f"bench {long.files['suite.toml']} --out {done}", python=None)
    bench.time("`bench` again, with nothing to do", f"Small, {LONG} frames", again)
    plan = "bench suite.toml --dry-run", "charge.bench('suite.toml', dry_run=True)"
    bench.time("`bench --dry-run`", "The paper's suite", Job({"suite.toml": _PAPER_SUITE}, *plan))


def _spark(bench: Bench, size: tuple[int, int]) -> Path:
    return bench.inputs.run(bench.inputs.scene(size, 2), steps=100)
