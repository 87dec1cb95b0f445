"""H.264 video that plays in browsers and slides."""

import io
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Colorspace

from charge.data.files import write_atomically

_BT709 = 1


def write_mp4(
    path: Path, images: Iterable[np.ndarray], size: tuple[int, int], fps: int, quick: bool = False
) -> None:
    """uint8 RGB images of one (width, height). An odd side gains a pixel, since players need even ones."""
    (width, height), file = size, io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        options = {"crf": "20", "preset": "superfast"} if quick else {"crf": "16"}
        stream = container.add_stream("libx264", rate=fps, options=options)
        stream.width, stream.height, stream.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        # Untagged, a player guesses the colour matrix from the size.
        context = stream.codec_context
        context.colorspace = context.color_primaries = context.color_trc = _BT709
        for image in images:
            padded = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
            frame = av.VideoFrame.from_ndarray(padded, format="rgb24")
            container.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace=Colorspace.ITU709)))
        container.mux(stream.encode())
    write_atomically(path, file.getvalue())
