"""Gaussians, and the differentiable rasteriser that draws them on a CPU or a GPU."""
