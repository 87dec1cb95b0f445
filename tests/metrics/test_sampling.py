import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from charge.metrics.sampling import interpolate, nearest, pick_pixels, roughness


@settings(max_examples=30, deadline=None, derandomize=True)
@given(height=st.integers(1, 9), width=st.integers(1, 9), seed=st.integers(0, 99))
def test_reading_between_centres_matches_scipy(height, width, seed):
    rng = np.random.default_rng(seed)
    image = rng.random((height, width))
    pixels = rng.uniform(0.5, (width - 0.5, height - 0.5), (20, 2))
    for order, read in enumerate((nearest, interpolate)):
        assert read(image, pixels) == pytest.approx(map_coordinates(image, pixels.T[::-1] - 0.5, order=order))


def test_roughness_is_zero_on_a_ramp_the_jump_at_an_edge_and_infinite_outside():
    rows, columns = np.indices((6, 8))
    image = 2.0 * rows - 3 * columns + 7 * (columns >= 5)
    pixels = np.array([[2.5, 2.5], [4.1, 3.9], [0.5, 2.5], [2.5, 5.5], [np.nan, np.nan], [1e30, 2]])
    assert roughness(image, pixels).tolist() == [0, 7, *[np.inf] * 4]


def test_picked_pixels_are_distinct_centres_in_the_region():
    region = np.random.default_rng(0).random((20, 30)) < 0.3
    for count, expected in ((50, 50), (10_000, region.sum())):
        pixels = pick_pixels(region, count)
        assert len(np.unique(pixels, axis=0)) == expected
        assert nearest(region, pixels).all()
        assert (pixels % 1 == 0.5).all()
