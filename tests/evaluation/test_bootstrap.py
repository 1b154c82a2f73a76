import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dec.evaluation.bootstrap import paired_differences
from dec.evaluation.scoring import spread

ALL = np.ones(3, bool)


def counts_with(random, recalls):
    """Of 3 classes in images of unequal sizes, where what is missed is no class."""
    true = np.random.default_rng(0).integers(100, 5000, (len(recalls), 3))
    hits = random.binomial(true, recalls[:, None])
    return np.stack([hits, true, hits], axis=1)


def test_the_interval_is_that_of_scipys_paired_bootstrap():
    random = np.random.default_rng(1)
    ease = random.uniform(0.2, 0.8, 40)
    first, second = (
        counts_with(random, ease + random.normal(gain, 0.03, 40)) for gain in (0, 0.02)
    )

    def gain(rows):
        means = [
            (x[rows, 0].sum(axis=0) / x[rows, 1].sum(axis=0))[:2].mean() for x in (first, second)
        ]
        return 100 * (means[1] - means[0])

    expected = stats.bootstrap((np.arange(40),), gain, n_resamples=2000, method="percentile", rng=0)
    found = paired_differences(second, first, np.array([True, True, False]))[-1]
    assert found.value == pytest.approx(gain(np.arange(40)))
    assert (found.low, found.high) == pytest.approx(tuple(expected.confidence_interval), abs=0.15)


def test_it_calls_noise_noise_and_sees_a_small_gain_on_unequal_images():
    random, signs = np.random.default_rng(2), {0: [], 0.03: []}
    for _ in range(100):
        ease = random.uniform(0.2, 0.8, 30)
        for gain, found in signs.items():
            pair = (counts_with(random, ease + random.normal(x, 0.02, 30)) for x in (gain, 0))
            found.append(paired_differences(*pair, ALL)[-1].sign)
    assert np.count_nonzero(signs[0]) <= 12  # 5 are expected
    assert set(signs[0.03]) == {1}


def test_a_class_that_few_images_hold_gets_no_interval():
    random = np.random.default_rng(3)
    better, worse = (counts_with(random, np.full(20, recall)) for recall in (0.9, 0.5))
    for counts in (better, worse):
        counts[2:, :, 1] = counts[:, :, 2] = 0
    common, rare, absent, _ = paired_differences(better, worse, ALL)
    assert (common.reading, rare.reading, absent) == ("better", "cannot tell", None)


@given(st.integers(1, 500), st.integers(1, 40))
def test_spread_images_are_distinct_and_evenly_spaced(total, count):
    chosen = spread(range(total), count)
    assert len(set(chosen)) == min(total, count)
    assert np.diff([0, *chosen, total - 1]).max() <= -(-total // count)
