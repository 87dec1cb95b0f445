"""The rasteriser's Numba kernels. `backend` joins them to autograd."""
