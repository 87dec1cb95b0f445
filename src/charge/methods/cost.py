"""How long splatting takes. The rates are only good enough to tell minutes from hours."""

# For drawing one view and learning from it: a fixed part, and a part for each megapixel.
_CORE_S, _CORE_S_PER_MEGAPIXEL = 0.022, 0.25
_GPU_S, _GPU_S_PER_MEGAPIXEL = 0.006, 0.008


def training_view_s(megapixels: float, cores: int, gpu: bool) -> float:
    if gpu:
        return _GPU_S + _GPU_S_PER_MEGAPIXEL * megapixels
    return (_CORE_S + _CORE_S_PER_MEGAPIXEL * megapixels) / cores
