"""A whole training step: on a CPU beside the rasteriser alone, on a GPU beside a plain gsplat loop.

The Gaussians and sizes are those of rasteriser.py. Charge's step is its real training loop, with frames
streamed from PNG files, and the statistics for density control. The plain loop has its images on the card,
3DGS's loss in PyTorch, fused Adam, and no density control. Rates are tiny, so the work stays the same.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import torch
from torch.nn.functional import conv2d

import charge
from benchmarks.measuring import Bench, print_row, seconds
from benchmarks.parts.rasteriser import SIZES, draw_charge, make_scene, time_pass
from charge.data.layout import frame_name
from charge.data.modalities import write_modality
from charge.data.transforms import write_transforms
from charge.metrics.image import to_uint8
from charge.splat.clip import Clip
from charge.splat.device import choose_device
from charge.splat.model import Model
from charge.splat.settings import Settings
from charge.splat.trainer import train

RATE, ROUNDS, VIEWS = 1e-7, 3, 300


def write_views(root: Path, camera, image: np.ndarray, count: int):
    names = [f"a/{frame_name(frame)}" for frame in range(count + 1)]
    write_modality(root / "Dense" / names[0], "rgb", image)
    for name in names[1:]:
        os.link(root / "Dense" / names[0], root / "Dense" / name)
    records = [(frame, camera, name) for frame, name in enumerate(names)]
    write_transforms(root / "Dense/transforms_train.json", {"a": records[1:]})
    write_transforms(root / "Dense/transforms_test.json", {"a": records[:1]})
    return charge.open_scene(root).task("dense").train


def raw_rows(g) -> dict[str, torch.Tensor]:
    rows = {"positions": g.means, "quaternions": g.quaternions, "log_scales": g.scales.log()}
    rows |= {"opacity_logits": g.opacities.logit(), "harmonics": g.harmonics}
    return {name: tensor.detach().clone().requires_grad_() for name, tensor in rows.items()}


def charge_loop(gaussians, views, steps: int) -> Callable[[], None]:
    rates = {name: RATE for name in vars(Settings()) if name.endswith("_rate")}
    settings = Settings(steps=steps, degree_every=1, densify_from=steps, reset_every=0, **rates)
    model = Model(settings, Clip((0, 0, 0), 1, 0, 1, len(views)), gaussians.means.device)
    fixed = {"reach": np.ones((len(gaussians.means), 1)), "pull": np.zeros((len(gaussians.means), 2))}
    model.cloud.tensors = raw_rows(gaussians) | {name: model.tensor(rows) for name, rows in fixed.items()}

    def loop() -> None:
        model.step = 0
        train(model, views, checkpoint=lambda: None)

    return loop


def plain_loop(gaussians, camera, image: np.ndarray, steps: int) -> Callable[[], None]:
    from gsplat import rasterization

    p, like = raw_rows(gaussians), gaussians.means
    p["dc"], p["rest"] = (t.detach().clone().requires_grad_() for t in p.pop("harmonics").split([1, 15], 1))
    optimisers = [torch.optim.Adam([tensor], lr=RATE, eps=1e-15, fused=True) for tensor in p.values()]
    view, K = (torch.tensor(matrix[None]).to(like) for matrix in (camera.camera_from_world, camera.K))
    b = torch.tensor(image).to(like).permute(2, 0, 1)[None].contiguous() / 255
    bell = torch.exp(-((torch.arange(11) - 5) ** 2) / 4.5)
    window = (torch.outer(bell, bell) / bell.sum() ** 2).repeat(3, 1, 1, 1).to(like)

    def mean(values):
        return conv2d(values, window, padding=5, groups=3)

    def loop() -> None:
        for _ in range(steps):
            shapes = p["positions"], p["quaternions"], p["log_scales"].exp(), p["opacity_logits"].sigmoid()
            optics = view, K, camera.width, camera.height
            drawn = rasterization(
                *shapes, torch.cat([p["dc"], p["rest"]], 1), *optics, sh_degree=3, packed=False
            )
            a = drawn[0].permute(0, 3, 1, 2)
            mean_a, mean_b = mean(a), mean(b)
            product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
            covariance, variances = mean(a * b) - product, mean(a * a) + mean(b * b) - squares
            ssim = (2 * product + 1e-4) * (2 * covariance + 9e-4) / ((squares + 1e-4) * (variances + 9e-4))
            (0.8 * (a - b).abs().mean() + 0.2 * (1 - ssim.mean())).backward()
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()

    return loop


def loop_s(loop: Callable[[], None]) -> float:
    started = time.perf_counter()
    loop()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def time_training_step(bench: Bench) -> None:
    device = choose_device("auto")
    for count, width, height, sigma_px in SIZES:
        gaussians, camera = make_scene(count, width, height, sigma_px, device)
        with bench.scratch() as folder:
            peer, ours_s, peer_s = compare(gaussians, camera, folder)
        input = f"{count:,} Gaussians at {width}×{height}"
        print_row("A training step", input, "", seconds(ours_s), "", f"{peer}: {seconds(peer_s)}")


def compare(gaussians, camera, folder: Path) -> tuple[str, float, float]:
    on_gpu = gaussians.means.is_cuda
    image = to_uint8(draw_charge(gaussians, camera).detach().cpu().numpy())
    steps = 300 if on_gpu else max(10_000_000 // len(gaussians.means), 25)

    def rasteriser_alone() -> None:
        d_image = torch.randn(image.shape)
        for _ in range(steps):
            time_pass(lambda: draw_charge(gaussians, camera), gaussians, d_image)

    ours = charge_loop(gaussians, write_views(folder, camera, image, VIEWS), steps)
    peer = plain_loop(gaussians, camera, image, steps) if on_gpu else rasteriser_alone
    rounds = [[loop_s(loop) / steps for loop in (ours, peer)] for _ in range(1 + ROUNDS)][1:]
    return "A plain gsplat loop" if on_gpu else "The rasteriser alone", *map(
        median, zip(*rounds, strict=True)
    )
