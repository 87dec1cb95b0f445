import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.spatial.transform import Rotation
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from skimage.transform import SimilarityTransform
from splat_scene import moved_poses, similarity

from charge.geometry.alignment import fit_scale_about_first, fit_similarity
from charge.metrics.float_image import compare_float_images
from charge.metrics.line_fit import fit_line
from charge.metrics.pose import auc, pair_errors_deg

seeds = st.integers(0, 2**31)


def random_poses(seed, count=5):
    rng, poses = np.random.default_rng([seed, 1]), np.tile(np.eye(4), (count, 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = (
        Rotation.random(count, rng=rng).as_matrix(),
        rng.normal(size=(count, 3)),
    )
    return poses


@given(seeds)
def test_pair_errors_follow_the_definition_in_any_world(seed):
    true, predicted, expected = random_poses(seed), random_poses(seed), []
    predicted[:, :3, 3] += np.random.default_rng(seed).normal(size=(5, 3)) * 0.3
    predicted[2] = random_poses(seed + 1)[2]
    for i in range(5):
        for j in range(i + 1, 5):
            a, b = (np.linalg.inv(poses[j]) @ poses[i] for poses in (true, predicted))
            turn = (np.trace(a[:3, :3].T @ b[:3, :3]) - 1) / 2
            shift = abs(a[:3, 3] @ b[:3, 3]) / np.linalg.norm(a[:3, 3]) / np.linalg.norm(b[:3, 3])
            expected.append(np.degrees(np.arccos(np.clip([turn, shift], -1, 1))).max())
    errors, coincident = pair_errors_deg(true, moved_poses(predicted, similarity(seed)))
    assert errors == pytest.approx(expected, abs=1e-4) and coincident == 0


def test_coincident_lost_and_reversed_cameras():
    true = random_poses(0, 4)
    predicted = true.copy()
    predicted[1, :3, 3], predicted[3] = predicted[0, :3, 3] * (1 + 1e-9), np.nan
    errors, coincident = pair_errors_deg(true, predicted)
    assert errors[[0, 1, 2, 4, 5]] == pytest.approx([90, 0, 180, 180, 180], abs=1e-6) and coincident == 1
    predicted = true * [1, 1, 1, -1]
    assert pair_errors_deg(true, predicted)[0].max() < 1e-6
    assert (pair_errors_deg(true, true * np.nan)[0] == 180).all()


def test_auc_counts_the_thresholds_above_each_error():
    assert auc(np.array([2.0]), 5, 6) == 4 / 6  # 2.5, 3.33, 4.17 and 5
    assert auc(np.array([2.0, 0.0, 180.0]), 5, 5) == pytest.approx((3 / 5 + 1) / 3)


@given(seeds)
def test_similarity_equals_scikit_images(seed):
    old, new = random_poses(seed), random_poses(seed + 1)
    expected = SimilarityTransform.from_estimate(old[:, :3, 3], new[:, :3, 3]).params
    assert fit_similarity(old, new).carry(old) == pytest.approx(moved_poses(old, expected), abs=1e-8)


@given(seeds, st.integers(2, 5))
def test_orientations_settle_collinear_centres(seed, count):
    old, other = random_poses(seed, count), random_poses(seed + 1)
    old[:, :3, 3] = (np.arange(count)[:, None] * old[0, :3, 3]).astype(np.float32)
    matrix = similarity(seed)
    for fit in (fit_similarity, fit_scale_about_first):
        carried = fit(old, moved_poses(old, matrix)).carry(other)
        assert carried == pytest.approx(moved_poses(other, matrix), rel=1e-5, abs=1e-5)


def test_no_similarity_without_two_distinct_recovered_cameras():
    old = random_poses(0, 3)
    alone, together = old.copy(), old.copy()
    alone[1:], together[:, :3, 3] = np.nan, [1, 2, 3]
    assert (
        fit_similarity(old, alone) is fit_similarity(old, together) is fit_similarity(together, old) is None
    )


def least_error(x, y):
    """The dual linear program."""
    return -linprog(-y, A_eq=np.array([x, np.ones(len(x))]), b_eq=[0, 0], bounds=(-1, 1)).fun


@given(
    seeds, st.integers(1, 60), st.sampled_from(["noisy", "ties", "constant", "exact", "outliers", "falling"])
)
def test_line_fit_reaches_the_linear_programs_optimum(seed, count, kind):
    rng = np.random.default_rng(seed)
    y = rng.uniform(1, 20, count)
    x = {
        "noisy": y**0.8 + rng.normal(size=count),
        "ties": rng.integers(0, 3, count),
        "constant": np.full(count, 3),
        "exact": 2 * y + 1,
        "outliers": np.where(rng.random(count) < 0.1, 1e4, y),
        "falling": -y * rng.uniform(1, 2, count),
    }[kind]
    x, y = x.astype(np.float32), (y.round() if kind == "ties" else y).astype(np.float32)
    unit = np.float32(2.0 ** rng.integers(-40, 40))
    slope, offset = fit_line([(x[:7] * unit, y[:7]), (x[7:] * unit, y[7:])])
    x, y = x.astype(float), y.astype(float)
    assert np.abs(slope * float(unit) * x + offset - y).sum() == pytest.approx(
        least_error(x, y), rel=1e-8, abs=1e-5
    )


def test_line_fit_is_exact_beyond_its_sample():
    rng = np.random.default_rng(0)
    y = rng.uniform(1, 20, 30_000).astype(np.float32)
    x = (y**0.85 * rng.lognormal(0, 0.1, len(y))).astype(np.float32)
    slope, offset = fit_line([(x[:100], y[:100]), (x[100:], y[100:])])
    x, y = x.astype(float), y.astype(float)
    assert np.abs(slope * x + offset - y).sum() == pytest.approx(least_error(x, y), rel=1e-10)


def test_float_images_equal_scikit_images():
    rng = np.random.default_rng(0)
    truth = rng.random((30, 40, 3))
    render = (truth + rng.normal(0, 0.2, truth.shape)).clip(0, 1)
    ssim = structural_similarity(truth, render, gaussian_weights=True, data_range=1, channel_axis=2)
    expected = {"psnr": peak_signal_noise_ratio(truth, render, data_range=1), "ssim": ssim}
    assert compare_float_images(truth, render) == pytest.approx(expected, abs=1e-9)


@given(seeds, st.integers(0, 4), st.sampled_from([1e7, 1e20]))
def test_one_wild_camera_spoils_only_its_own_pairs(seed, wild, factor):
    true, predicted = random_poses(seed), random_poses(seed)
    predicted[wild, :3, 3] *= factor
    errors, coincident = pair_errors_deg(true, predicted)
    i, j = np.triu_indices(5, 1)
    assert errors[(i != wild) & (j != wild)].max() < 1e-6 and coincident == 0


def test_a_far_origin_brings_no_cameras_to_one_point():
    true, predicted = random_poses(0), random_poses(0)
    predicted[:, :3, 3] += 1e8
    assert pair_errors_deg(true, predicted)[0].max() < 1e-4
