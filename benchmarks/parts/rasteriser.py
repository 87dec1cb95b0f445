"""The rasteriser's forward and backward pass, beside OpenSplat's on a CPU or plain gsplat on a GPU.

Contenders take turns on the same Gaussians, from activated parameters to their gradients, and each one's
median is reported. The Gaussians fill the view and have harmonics of degree 3.

--opensplat names a Python extension, built against the installed PyTorch from OpenSplat's own sources, with

    project(means, scales, quaternions, view, projection, fx, fy, cx, cy, height, width)
    harmonics(degree, directions, coefficients)
    rasterize(xys, radii, conics, colours, opacities, cov2d, depths, height, width, background)

which call `apply` of ProjectGaussiansCPU (global scale 1), SphericalHarmonicsCPU and RasterizeGaussiansCPU.
"""

import time
from collections.abc import Callable
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from statistics import median
from types import ModuleType

import numpy as np
import torch
from torch import Tensor

from benchmarks.measuring import Bench, print_row, seconds
from charge.geometry.camera import Camera
from charge.splat.device import choose_device
from charge.splat.gaussians import Gaussians
from charge.splat.rasteriser import rasterise

# Gaussians, width, height and the median sigma in pixels.
SIZES = [(20_000, 256, 108, 1.0), (100_000, 512, 214, 1.0), (500_000, 2048, 858, 2.5)]
_TURN_S, _MOST_ROUNDS, _ENOUGH_S = 0.3, 5, 15


def make_scene(count: int, width: int, height: int, sigma_px: float, device: torch.device):
    rng = np.random.default_rng(0)
    focal = width * 35 / 36
    K = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    z = rng.uniform(2, 6, (count, 1))
    arrays = (
        np.hstack([rng.uniform(-0.5, 0.5, (count, 2)) * [width, height] / focal * z, z]),
        rng.normal(size=(count, 4)),
        sigma_px * z / focal * np.exp(rng.normal(0, 0.5, (count, 3))),
        rng.uniform(0.05, 0.95, count),
        rng.normal(0, 0.2, (count, 16, 3)),
    )
    tensors = (torch.tensor(a, dtype=torch.float32, device=device, requires_grad=True) for a in arrays)
    return Gaussians(*tensors), Camera(K, np.eye(4), width, height)


def draw_charge(gaussians: Gaussians, camera: Camera) -> Tensor:
    return rasterise(gaussians, camera, with_depth=False).image


def draw_opensplat(peer: ModuleType, g: Gaussians, camera: Camera) -> Tensor:
    (fx, _, cx), (_, fy, cy), _ = camera.K
    size = camera.height, camera.width
    clip_from_world = torch.tensor([[fx / cx, 0, 0, 0], [0, fy / cy, 0, 0], [0, 0, 1, -1e-3], [0, 0, 1, 0]])
    xys, radii, conics, cov2d, depths = peer.project(
        g.means, g.scales, g.quaternions, torch.eye(4), clip_from_world.float(), fx, fy, cx, cy, *size
    )
    directions = torch.nn.functional.normalize(g.means.detach())
    colours = (peer.harmonics(3, directions, g.harmonics) + 0.5).clamp_min(0)
    opacities, depths = g.opacities[:, None], depths.contiguous()  # its sort ignores strides
    return peer.rasterize(xys, radii, conics, colours, opacities, cov2d, depths, *size, torch.zeros(3))


def gsplat_drawer(g: Gaussians, camera: Camera) -> Callable[[], Tensor]:
    from gsplat import rasterization

    view, K = (torch.tensor(m[None]).to(g.means) for m in (camera.camera_from_world, camera.K))
    arguments = *g.tensors().values(), view, K, camera.width, camera.height
    return lambda: rasterization(*arguments, sh_degree=3, packed=False)[0].squeeze(0)


def load_extension(path: Path) -> ModuleType:
    spec = spec_from_file_location(path.name.partition(".")[0], path)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def time_pass(draw: Callable[[], Tensor], gaussians: Gaussians, d_image: Tensor) -> float:
    for tensor in gaussians.tensors().values():
        tensor.grad = None
    started = time.perf_counter()
    draw().backward(d_image)
    if d_image.is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter() - started


def time_rasteriser(bench: Bench) -> None:
    device = choose_device("auto")
    for count, width, height, sigma_px in SIZES:
        work, input = "Rasteriser, forward and backward", f"{count:,} Gaussians at {width}×{height}"
        if not bench.wants(work, input):
            continue
        gaussians, camera = make_scene(count, width, height, sigma_px, device)
        ours, peers = partial(draw_charge, gaussians, camera), {}
        if device.type == "cuda":
            peers["gsplat"] = gsplat_drawer(gaussians, camera)
        elif bench.options.opensplat:
            peers["OpenSplat"] = partial(
                draw_opensplat, load_extension(bench.options.opensplat), gaussians, camera
            )
        d_image = torch.randn(height, width, 3, device=device)
        time_pass(ours, gaussians, d_image)  # compiles the kernels
        ours_s, *peers_s = _medians_s([ours, *peers.values()], gaussians, d_image)
        cells = [
            f"{name}: {seconds(peer_s)}, **{peer_s / ours_s:.0f}×**, "
            f"images within {(draw() - ours()).abs().mean():.0e} on average"
            for (name, draw), peer_s in zip(peers.items(), peers_s, strict=True)
        ]
        print_row(work, input, "", seconds(ours_s), "", "; ".join(cells))


def _medians_s(contenders: list[Callable[[], Tensor]], gaussians: Gaussians, d_image: Tensor) -> list[float]:
    times_s: list[list[float]] = [[] for _ in contenders]
    for _ in range(_MOST_ROUNDS):
        for draw, own in zip(contenders, times_s, strict=True):
            turn_ends = time.perf_counter() + _TURN_S
            while time.perf_counter() < turn_ends:
                own.append(time_pass(draw, gaussians, d_image))
        if sum(map(sum, times_s)) > _ENOUGH_S:
            break
    return list(map(median, times_s))
