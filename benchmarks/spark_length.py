"""`spark` on 12 frames and on 120 around them, at equal steps a frame: a step's cost, and PSNR on the 12.

python benchmarks/spark_length.py SCENE TASK [STEPS_A_FRAME]
"""

import sys
from time import process_time

import torch

import charge
from charge.methods.settings import resolve_settings
from charge.methods.spark.method import Spark
from charge.splat.trainer import new_model, train

SHORT, LONG = slice(54, 66), slice(0, 120)


def main(path: str, name: str, steps_a_frame: str = "60") -> None:
    scene = charge.open_scene(path)
    for frames in (SHORT, LONG):
        task = scene.task(name, frames)
        steps, views = int(steps_a_frame) * len(task.frames), task.train.for_method()
        method = Spark(**resolve_settings(Spark, "quick", task.kind, {"steps": steps, "device": "cpu"}, 0))
        method.models = [new_model(method.model_type, method, views, torch.device("cpu"))]
        started = process_time()
        train(method.models[0], views, lambda: None)
        step_ms = (process_time() - started) / steps * 1000
        scores = charge.score(scene.task(name, SHORT), method.render, metrics="psnr").summary
        quality = f"PSNR {scores['psnr']:.2f}, PSNR-D {scores['psnr_d']:.2f}"
        print(f"{len(task.frames)} frames: {step_ms:.1f} ms a step, {quality}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
