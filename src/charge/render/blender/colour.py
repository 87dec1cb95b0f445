"""The RGB render: path tracing, denoising and the shot's own view transform."""

from pathlib import Path

import bpy
import numpy as np

PASSES = {"Combined": "linear"}


def configure(samples: int) -> None:
    scene = bpy.context.scene
    cycles = scene.cycles
    cycles.samples = samples
    cycles.use_denoising = scene.view_layers[0].cycles.use_denoising = can_denoise()
    if can_denoise():
        cycles.denoiser, cycles.denoising_input_passes = "OPENIMAGEDENOISE", "RGB_ALBEDO_NORMAL"
        cycles.denoising_prefilter = "FAST"  # the accurate one runs the network three times
        cycles.denoising_use_gpu = cycles.device == "GPU"
    output = scene.render.image_settings
    if hasattr(output, "media_type"):
        output.media_type = "IMAGE"
    output.file_format, output.color_mode, output.color_management = "TARGA_RAW", "RGB", "FOLLOW_SCENE"


def can_denoise() -> bool:
    import _cycles

    return bool(_cycles.with_openimagedenoise)


def view_transform() -> dict[str, str | float]:
    view = bpy.context.scene.view_settings
    return {name: getattr(view, name) for name in ("view_transform", "look", "exposure", "gamma")}


def to_display(linear: np.ndarray) -> np.ndarray:
    """Scene-linear RGBA as 8-bit RGB. Blender applies the whole view transform only when it saves."""
    height, width = linear.shape[:2]
    image = bpy.data.images.get("Charge RGB") or bpy.data.images.new(
        "Charge RGB", width, height, float_buffer=True
    )
    linear[..., 3] = 1
    image.pixels.foreach_set(linear.reshape(-1))
    path = Path(bpy.app.tempdir) / "view.tga"
    image.save_render(str(path), scene=bpy.context.scene)
    header_bytes = 18
    bgr = np.frombuffer(path.read_bytes(), np.uint8, height * width * 3, header_bytes)
    return bgr.reshape(height, width, 3)[..., ::-1]
