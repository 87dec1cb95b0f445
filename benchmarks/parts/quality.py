"""The methods' scores and fitting times, as a table of their own. It takes about 90 minutes on two cores.

It can be stopped and started again. --model, which the presets were not tuned on, is stood in the ruins.
"""

import charge
from benchmarks.measuring import Bench

SHOTS = "robot", "banner"
FIXED_CAMERAS = "DenseTest_0[12]_0[12]"
MONO_TASKS = "mono-spline-slow", "mono-random-walk-fast", "mono-random-walk-slow"
SIDE_INPUTS = "depth", "flow", "dynamic_mask"


def time_quality(bench: Bench) -> None:
    print("\n| Scene | Task | Method | PSNR | PSNR-D | SSIM | Fitting |\n|---|---|---|---|---|---|---|")
    for shot in ("robot", "meadow", "clockwork", "banner"):
        runs = [("nearest", "dense"), ("3dgs", "dense")]
        _run_all(bench, f"{shot}-1", shot, runs, setups=["dense"], frames=slice(40, 41), samples=64)

    shots = {shot: shot for shot in SHOTS}
    if model := bench.options.model:
        shots[model.stem] = charge.Shot(model, height=1.5, set="ruins", clip=bench.options.clip)
    for name, shot in shots.items():
        runs = [(method, "dense") for method in ("nearest", "3dgs", "4dgs", "stg", "ex4dgs")]
        _run_all(bench, f"{name}-12", shot, runs, setups=["dense"], frames=slice(40, 52))
    runs = [("stg", f"sparse-{views}") for views in (3, 6, 9)]
    _run_all(bench, "robot-12", "robot", runs, setups=["sparse"], frames=slice(40, 52))

    mono = {"setups": ["mono"], "frames": slice(20, 84), "size": (128, 54)}
    runs = [(m, "mono-spline-fast") for m in ("nearest", "3dgs", "4dgs", "d-3dgs", "sc-gs", "mosca")]
    _run_all(bench, "banner-64", "banner", runs, cameras=f"MonoSplineFast*,{FIXED_CAMERAS}", **mono)
    runs += [("mosca", "mono-spline-fast", *SIDE_INPUTS[:count]) for count in (1, 3)]
    runs += [(method, task) for task in MONO_TASKS for method in ("nearest", "4dgs")]
    _run_all(bench, "robot-64", "robot", runs, cameras=f"Mono*,{FIXED_CAMERAS}", **mono)


def _run_all(bench: Bench, name: str, shot: object, runs: list[tuple[str, ...]], **rendering: object) -> None:
    """A run is a method, a task and any side inputs."""
    work = bench.options.work / "quality"
    for method, task, *side_inputs in runs:
        if not bench.wants(name, task):
            continue
        scene = charge.render_scene(shot, work / name, **{"samples": 8, "size": (256, 108)} | rendering)
        out = work / "runs" / name / "-".join([task, method, *side_inputs])
        result = charge.run(method, scene, task, out, metrics="psnr,ssim", side_inputs=side_inputs)
        scores = "{psnr:.2f} | {psnr_d:.2f} | {ssim:.3f}".format(**result.summary)
        label = " + ".join([f"`{method}`", *side_inputs])
        print(f"| {name} | {task} | {label} | {scores} | {result.method.fit_s:.0f} s |", flush=True)
