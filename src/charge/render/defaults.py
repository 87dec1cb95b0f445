"""The paper's settings. They stand apart so that the command's help can show them without loading NumPy."""

SETUPS = ("dense", "sparse", "mono")
DEFAULT_SIZE = (2048, 858)
DEFAULT_FPS = 96
DEFAULT_SAMPLES = 64  # ours: the paper does not give its own
