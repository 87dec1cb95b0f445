"""How long scoring takes. The rates are only good enough to tell minutes from hours."""

from collections.abc import Collection

# Core-seconds per megapixel on a recent x86 core. LPIPS includes -D.
_DECODE_AND_COMPARE_S = 0.04
_FOV_OVERLAP_S = 0.01
_LPIPS_CPU_S = 3.0
_LPIPS_GPU_WALL_S = 0.05


def scoring_s(megapixels: float, downscale: int, metrics: Collection[str], cores: int, gpu: bool) -> float:
    """`megapixels` is the sum over the test views, at the size that is scored."""
    core_s = _DECODE_AND_COMPARE_S * downscale**2 * any(metric != "fov_overlap" for metric in metrics)
    core_s += _FOV_OVERLAP_S * ("fov_overlap" in metrics)
    lpips_s = _LPIPS_GPU_WALL_S if gpu else _LPIPS_CPU_S / cores
    return megapixels * (core_s / cores + lpips_s * ("lpips" in metrics))
