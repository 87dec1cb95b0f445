import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from charge.metrics.confidence import half_width, welch_half_width


@given(st.integers(0, 1000), st.integers(2, 12), st.integers(2, 12))
def test_intervals_equal_scipys(seed, n, m):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(25, 2, n), rng.normal(24, 0.3, m)
    assert half_width(a) == pytest.approx(stats.ttest_1samp(a, 0).confidence_interval().high - a.mean())
    welch = stats.ttest_ind(a, b, equal_var=False).confidence_interval()
    assert welch_half_width(a, b) == pytest.approx((welch.high - welch.low) / 2)


def test_a_lone_sample_has_no_interval_and_equal_ones_have_no_width():
    assert half_width([1.0]) is None and welch_half_width([1.0], [1.0, 2.0]) is None
    assert half_width([2.0, 2.0]) == 0 and welch_half_width([1.0, 1.0], [2.0, 2.0]) == 0


def test_a_weighted_interval_covers_the_truth_95_times_in_100():
    instants = [19, 16, 32, 4, 13, 8, 14, 6]
    samples = np.random.default_rng(0).normal(size=(2000, 8))
    covered = [abs(np.average(x, weights=instants)) < half_width(x, instants) for x in samples]
    assert 0.935 < np.mean(covered) < 0.97
