"""Choosing the device, and finding out at once whether the rasteriser works on it."""

import sys
from contextlib import redirect_stdout
from importlib.util import find_spec

import numpy as np
import torch

from charge.errors import ChargeError
from charge.geometry.camera import Camera
from charge.splat.gaussians import Gaussians
from charge.splat.rasteriser import rasterise

_OR_THE_CPU = "To use the CPU instead, set CUDA_VISIBLE_DEVICES to an empty string."


def choose_device(requested: str = "auto") -> torch.device:
    """The device named "cpu", "cuda" or "cuda:N", or for "auto" a GPU if there is one.

    Call it before loading data. A GPU that cannot draw is an error, and never a silent fall back to a CPU.
    """
    if requested == "auto":
        requested = "cuda" if torch.cuda.is_available() else "cpu"
    if requested == "cpu":
        return torch.device("cpu")
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    names = ["cuda", *(f"cuda:{index}" for index in range(count))] if count else []
    if requested not in names:
        raise ChargeError(
            f"PyTorch {torch.__version__} finds no device {requested!r} here. "
            f"Use one of: {', '.join(['auto', 'cpu', *names])}."
        )
    if find_spec("gsplat") is None:
        raise ChargeError(
            f"There is a GPU, but gsplat is not installed: pip install gsplat==1.5.3. {_OR_THE_CPU}"
        )
    device = torch.device(requested)
    try:
        with redirect_stdout(sys.stderr):  # gsplat reports on its build to stdout
            _draw_one_gaussian(device)
    except Exception as error:  # a missing compiler, a failed build and a wrong binary all differ in type
        cause = str(error).strip().partition("\n")[0][:200]
        raise ChargeError(
            f"There is a GPU, but gsplat cannot draw on it ({type(error).__name__}: {cause}). gsplat "
            "compiles its kernels on first use: install a C++ compiler and the CUDA toolkit that matches "
            f"PyTorch's ({torch.version.cuda}), and put nvcc on PATH or set CUDA_HOME. {_OR_THE_CPU}"
        ) from error
    return device


def _draw_one_gaussian(device: torch.device) -> None:
    """Without a compiler gsplat imports with only a warning, so nothing short of a render tests it."""
    ones = torch.ones(1, 4, device=device)
    gaussians = Gaussians(ones[:, :3], ones, ones[:, :3], ones[:, 0] / 2, channels=ones)
    camera = Camera(np.diag([0.5, 0.5, 1.0]), np.eye(4), width=1, height=1)
    alpha = rasterise(gaussians, camera).alpha.item()
    if not abs(alpha - 0.5) < 1e-3:
        raise RuntimeError(f"an opacity of 0.5 was drawn as {alpha}")
