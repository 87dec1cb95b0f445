"""The quick way through a PNG gives what Pillow gives, and accepts no damage that libpng would find."""

import io

import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from charge.data.png import _uncompressed, decode_png


def saved(height, width, **options):
    noise = np.random.default_rng(0).integers(0, 40, (height, width, 3))
    pixels, file = noise.cumsum(axis=1).astype(np.uint8), io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", **options)
    return pixels, file.getvalue()


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 9))
def test_plain_rgb_takes_the_quick_way_and_is_exact(height, width, level):
    pixels, data = saved(height, width, compress_level=level, dpi=(72, 72))
    assert _uncompressed(data) is not None
    assert np.array_equal(decode_png(data), pixels)


def test_a_transparent_colour_is_kept():
    first = tuple(saved(4, 5)[0][0, 0].tolist())
    _, data = saved(4, 5, transparency=first)
    assert np.array_equal(decode_png(data), np.array(Image.open(io.BytesIO(data)).convert("RGBA")))


def test_any_changed_byte_is_judged_as_libpng_judges_it():
    _, data = saved(3, 4)
    for at in range(24, len(data)):  # The size is bounded before any decoding.
        damaged = data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]
        try:
            expected = imagecodecs.png_decode(damaged)
        except (imagecodecs.PngError, ValueError):
            with pytest.raises(ValueError, match="PNG"):
                decode_png(damaged)
        else:
            assert np.array_equal(decode_png(damaged), expected)
