"""Make the manual's tables of methods, as Markdown on stdout.

    python benchmarks/methods_table.py WORK --model Knight.glb [--only dense,sparse,still,mono]

Scenes and runs are kept under WORK, so it can be stopped and started again. `--model` is any animated model
that the presets were not tuned on; it is stood in the built-in ruins. It takes about 90 minutes on two cores.
"""

import argparse
from pathlib import Path

import charge

SHOTS = "robot", "banner"
MONO_CAMERAS = "Mono*,DenseTest_0[12]_0[12]"
MONO_TASKS = "mono-spline-slow", "mono-random-walk-fast", "mono-random-walk-slow"
SIDE_INPUTS = "depth", "flow", "dynamic_mask"


def run_all(scene: Path, runs: list[tuple], options: argparse.Namespace) -> None:
    for method, task, *side_inputs in runs:
        out = options.work / "runs" / scene.name / "-".join([task, method, *side_inputs])
        result = charge.run(method, scene, task, out, metrics=options.metrics, side_inputs=side_inputs)
        scores = [result.summary[key] for key in ("psnr", "psnr_d", "ssim")]
        label = " + ".join([f"`{method}`", *side_inputs])
        cells = f"{scores[0]:.2f} | {scores[1]:.2f} | {scores[2]:.3f} | {result.method.fit_s:.0f} s"
        print(f"| {scene.name} | {task} | {label} | {cells} |", flush=True)


def main(options: argparse.Namespace) -> None:
    def scene(shot, name: str, **how) -> Path:
        return charge.render_scene(shot, options.work / name, **{"samples": 8, "size": (256, 108)} | how)

    print("| Scene | Task | Method | PSNR | PSNR-D | SSIM | Fitting |\n|---|---|---|---|---|---|---|")
    if "still" in options.only:
        for shot in ("robot", "meadow", "clockwork", "banner"):
            still = scene(shot, f"{shot}-1", setups=["dense"], frames=slice(40, 41), samples=64)
            run_all(still, [("nearest", "dense"), ("3dgs", "dense")], options)
    if "dense" in options.only:
        shots = {shot: shot for shot in SHOTS}
        if options.model:
            shots[options.model.stem] = charge.Shot(options.model, height=1.5, set="ruins", clip=options.clip)
        for name, shot in shots.items():
            dense = scene(shot, f"{name}-12", setups=["dense"], frames=slice(40, 52))
            run_all(dense, [(m, "dense") for m in ("nearest", "3dgs", "4dgs", "stg", "ex4dgs")], options)
    if "sparse" in options.only:
        sparse = scene("robot", "robot-12", setups=["sparse"], frames=slice(40, 52))
        run_all(sparse, [("stg", f"sparse-{views}") for views in (3, 6, 9)], options)
    if "mono" in options.only:
        for shot in SHOTS:
            first = shot == SHOTS[0]
            cameras = MONO_CAMERAS if first else MONO_CAMERAS.replace("Mono", "MonoSplineFast")
            mono = scene(
                shot, f"{shot}-64", setups=["mono"], frames=slice(20, 84), size=(128, 54), cameras=cameras
            )
            runs = [(m, "mono-spline-fast") for m in ("nearest", "3dgs", "4dgs", "d-3dgs", "sc-gs", "mosca")]
            if first:
                runs += [("mosca", "mono-spline-fast", *SIDE_INPUTS[:count]) for count in (1, 3)]
                runs += [(m, task) for task in MONO_TASKS for m in ("nearest", "4dgs")]
            run_all(mono, runs, options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--clip", help="of the model")
    parser.add_argument("--only", default="still,dense,sparse,mono")
    parser.add_argument("--metrics", default="psnr,ssim")
    main(parser.parse_args())
