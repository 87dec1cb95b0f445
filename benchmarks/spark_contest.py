"""`spark` beside the paper's methods: scores, processor time, and PSNR during training.

    python benchmarks/spark_contest.py WORK SCENE TASK METHOD[,KEY=VALUE...]... [--downscale N] [--seed N]
    python benchmarks/spark_contest.py WORK --plot FILE

Each run is kept in WORK, and not repeated. The setting `points=spark` gives a method Spark's initial points.
Run it with OMP_NUM_THREADS=1, so that no thread's waiting counts as time.
"""

import argparse
import copy
import json
import tempfile
from pathlib import Path
from time import process_time

import numpy as np

import charge
from charge.methods.registry import find_method
from charge.methods.settings import resolve_settings
from charge.metrics.image import compare_images, to_uint8
from charge.splat.checkpoint import read_model


def build(name, task, settings, seed):
    kind = find_method(name)
    return kind(**resolve_settings(kind, "quick", task.kind, settings | {"device": "cpu"}, seed))


def measure(task, entry, seed):
    name, *assignments = entry.split(",")
    settings = dict(assignment.split("=") for assignment in assignments)
    borrows = settings.pop("points", None)
    method = build(name, task, settings, seed)
    if borrows:
        spark = build("spark", task, {}, seed)
        find = classmethod(lambda _, views, settings: spark.model_type.find_points(views, spark))
        method.model_type = type("Borrowing", (method.model_type,), {"find_points": find})
    probes, curve, aside_s = task.test[len(task.frames) // 3 :: len(task.test) // 15 + 1], [], 0.0

    def probe():
        nonlocal aside_s
        began, partial = process_time(), copy.copy(method)
        partial.models = [read_model(path, method.model_type, method, "cpu") for path in folder.iterdir()]
        renders = (to_uint8(partial.render(view.camera, view.time)) for view in probes)
        psnr = np.mean(
            [compare_images(v.rgb(), r, ssim=False)["psnr"] for v, r in zip(probes, renders, strict=True)]
        )
        curve.append((began - started - aside_s, psnr))
        aside_s += process_time() - began

    with tempfile.TemporaryDirectory() as scratch:
        folder, started = Path(scratch), process_time()
        method.checkpoint_to(folder, probe)
        method.fit(task.train.for_method())
    metrics = "psnr,ssim,lpips" if task.kind == "dense" else "psnr,ssim"
    return {
        "fit_s": curve[-1][0],
        "curve": curve,
        **charge.score(task, method.render, metrics=metrics).summary,
    }


def plot(work, out):
    from matplotlib.figure import Figure

    runs = [json.loads(path.read_text()) for path in sorted(work.glob("*.json"))]
    runs = [run for run in runs if "," not in run["method"] and run["seed"] == 0]
    scenes, tasks, methods = (sorted({run[key] for run in runs}) for key in ("scene", "task", "method"))
    figure = Figure((3.6 * len(tasks), 2.7 * len(scenes)), layout="constrained")
    grid = figure.subplots(len(scenes), len(tasks), squeeze=False)
    for run in runs:
        axes, is_ours = grid[scenes.index(run["scene"]), tasks.index(run["task"])], run["method"] == "spark"
        colour = "black" if is_ours else f"C{methods.index(run['method'])}"
        axes.plot(*np.transpose(run["curve"][1:]), color=colour, linewidth=1 + is_ours, label=run["method"])
        axes.set(title=f"{run['scene']}, {run['task']}", xlabel="Processor time (s)", ylabel="PSNR (dB)")
    lines = {line.get_label(): line for axes in grid.flat for line in axes.lines}
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=len(lines), frameon=False)
    figure.savefig(out, dpi=90)


def main(options):
    if options.plot:
        return plot(options.work, options.plot)
    task = charge.open_scene(options.scene).task(options.task, downscale=options.downscale)
    options.work.mkdir(parents=True, exist_ok=True)
    for entry in options.methods:
        about = {
            "scene": options.scene.name.partition("-")[0],
            "task": task.name,
            "method": entry,
            "seed": options.seed,
        }
        path = (
            options.work / f"{options.scene.name} {task.name} {options.downscale} {entry} {options.seed}.json"
        )
        if not path.exists():
            path.write_text(json.dumps(about | measure(task, entry, options.seed)))
        run = json.loads(path.read_text())
        scores = [
            f"{run['psnr']:.2f}",
            f"{run['psnr_d']:.2f}",
            f"{run['lpips']:.4f}" if "lpips" in run else "",
            f"{run['fit_s']:.0f} s",
        ]
        print("|", " | ".join(map(str, [*about.values(), *scores])), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("scene", type=Path, nargs="?")
    parser.add_argument("task", nargs="?")
    parser.add_argument("methods", nargs="*")
    parser.add_argument("--downscale", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path)
    main(parser.parse_args())
