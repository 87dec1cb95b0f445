import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from charge.errors import ChargeError
from charge.metrics.image import compare_images, mask_box, to_uint8

quick = settings(max_examples=60, deadline=None, derandomize=True)


def reference_ssim(truth, render):
    return structural_similarity(
        truth / 255,
        render / 255,
        gaussian_weights=True,
        use_sample_covariance=False,
        data_range=1,
        channel_axis=2,
    )


def noisy(rng, level, sigma, shape):
    return np.clip(np.rint(rng.normal(level, sigma, (*shape, 3))), 0, 255).astype(np.uint8)


@quick
@given(
    shape=st.tuples(st.integers(11, 70), st.integers(11, 70)),
    levels=st.tuples(st.integers(0, 255), st.integers(0, 255)),
    sigma=st.sampled_from([0.3, 2, 8, 100]),
    seed=st.integers(0, 999),
)
def test_every_key_matches_scikit_image(shape, levels, sigma, seed):
    rng = np.random.default_rng(seed)
    truth, render = (noisy(rng, level, sigma, shape) for level in levels)
    mask = np.zeros(shape, bool)
    mask[rng.integers(shape[0], size=3), rng.integers(shape[1], size=3)] = True
    render[mask] ^= 1 * (render[mask] == truth[mask]).astype(np.uint8)  # keeps every PSNR finite
    box = mask_box(mask)
    assert compare_images(truth, render, mask) == pytest.approx(
        {
            "psnr": peak_signal_noise_ratio(truth, render),
            "psnr_d": peak_signal_noise_ratio(truth[mask], render[mask]),
            "psnr_s": peak_signal_noise_ratio(truth[~mask], render[~mask]),
            "ssim": reference_ssim(truth, render),
            "ssim_d": reference_ssim(truth[box], render[box]),
        },
        abs=1e-6,
    )


@pytest.mark.parametrize(("a", "b"), [(255, 254), (255, 128), (255, 0), (251, 247), (0, 1), (2, 3)])
def test_flat_images_match_the_closed_form(a, b):
    truth, render = (np.full((40, 2048, 3), level, np.uint8) for level in (a, b))
    c1 = (0.01 * 255) ** 2
    expected = {"psnr": 20 * np.log10(255 / abs(a - b)), "ssim": (2 * a * b + c1) / (a * a + b * b + c1)}
    assert compare_images(truth, render) == pytest.approx(expected, abs=1e-6)


def test_the_largest_error_at_full_size_does_not_overflow():
    black = np.zeros((858, 2048, 3), np.uint8)
    scores = compare_images(black, ~black, np.ones((858, 2048), bool), ssim=False)
    assert scores == {"psnr": 0, "psnr_d": 0, "psnr_s": None}


def test_equal_images_reach_the_cap_and_an_empty_mask_gives_none():
    image = noisy(np.random.default_rng(0), 128, 50, (20, 30))
    scores = compare_images(image, image, np.zeros((20, 30), bool))
    assert scores == {"psnr": 100, "psnr_d": None, "psnr_s": 100, "ssim": 1, "ssim_d": None}


def test_masked_psnr_does_not_depend_on_the_mask_area():
    truth = np.full((50, 50, 3), 100, np.uint8)
    for side in (1, 5, 50):
        mask = np.pad(np.ones((side, side), bool), (0, 50 - side))
        assert compare_images(truth, truth + 5, mask)["psnr_d"] == pytest.approx(20 * np.log10(51))


def test_strided_arrays_score_as_their_copies_and_stay_writable():
    rng = np.random.default_rng(0)
    truth, render = (noisy(rng, 128, 30, (40, 40))[::-1, ::2, ::-1] for _ in range(2))
    copies = truth.copy(), render.copy()
    assert compare_images(truth, render) == compare_images(*copies)
    assert copies[0].flags.writeable


def test_zero_padded_ssim_matches_a_padded_convolution():
    def padded_ssim(truth, render):
        a, b = (torch.tensor(image / 255).permute(2, 0, 1)[:, None] for image in (truth, render))
        bell = torch.exp(-(torch.arange(-5, 6).double() ** 2) / 4.5)
        window = torch.outer(bell, bell)[None, None] / bell.sum() ** 2
        ma, mb, aa, bb, ab = (torch.conv2d(x, window, padding=5) for x in (a, b, a * a, b * b, a * b))
        luminance = (2 * ma * mb + 1e-4) / (ma**2 + mb**2 + 1e-4)
        return float((luminance * (2 * (ab - ma * mb) + 9e-4) / (aa + bb - ma**2 - mb**2 + 9e-4)).mean())

    rng = np.random.default_rng(0)
    truth, render = (noisy(rng, 150, 20, (50, 60)) for _ in range(2))
    mask = np.zeros((50, 60), bool)
    mask[5:45, 20:55] = True
    scores = compare_images(truth, render, mask, zero_padded=True)
    assert scores["ssim"] == pytest.approx(padded_ssim(truth, render), abs=1e-6)
    assert scores["ssim_d"] == pytest.approx(padded_ssim(truth[5:45, 20:55], render[5:45, 20:55]), abs=1e-6)


@pytest.mark.parametrize(
    ("size", "occupied", "expected"),
    [
        (100, (10, 60), (10, 60)),
        (100, (50, 51), (35, 67)),
        (100, (50, 52), (35, 67)),
        (100, (2, 5), (0, 32)),
        (100, (97, 100), (68, 100)),
        (27, (20, 22), (0, 27)),
    ],
)
def test_a_small_box_grows_inside_the_image(size, occupied, expected):
    mask = np.zeros((size, 40), bool)
    mask[slice(*occupied)] = True
    assert mask_box(mask) == (slice(*expected), slice(0, 40))
    assert mask_box(mask.T) == (slice(0, 40), slice(*expected))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floats_are_clipped_and_rounded(dtype):
    values = np.linspace(-0.2, 1.2, 3001).astype(dtype)
    exact = np.clip(values.astype(float), 0, 1) * 255
    assert np.abs(to_uint8(values) - exact).max() <= 0.5 + 1e-4
    assert (to_uint8((np.arange(256) / 255).astype(dtype)) == np.arange(256)).all()


@pytest.mark.parametrize("values", [[0.5, np.nan], [np.inf], [0, 255]])
def test_other_values_are_refused(values):
    with pytest.raises(ChargeError, match="floats from 0 to 1"):
        to_uint8(np.array(values))


def test_bad_pairs_are_refused():
    image = np.zeros((20, 30, 3), np.uint8)
    for arguments, cause in [
        ((image, image[:, 1:]), "29x20"),
        ((image, image / 255), "float64"),
        ((image[..., 0], image[..., 0]), "shape"),
        ((image[:10], image[:10]), "at least 11"),
        ((image, image, image[..., 0]), "booleans"),
        ((image, image, np.ones((30, 20), bool)), "booleans"),
    ]:
        with pytest.raises(ChargeError, match=cause):
            compare_images(*arguments)


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # Leaves Numba with one place for its cache, and puts that below a file.
    (tmp_path / "file").touch()
    environment = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
    }
    code = "import numpy, charge.metrics.image_kernel as k; print(k._total(numpy.ones(3)))"
    output = subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment, text=True)
    assert output == "3.0\n"
