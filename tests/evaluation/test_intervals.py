"""The two-sided intervals, against SciPy, a bootstrap and simulations with a known answer."""

import numpy as np
import pytest
from scipy import stats

from gpu_ids.evaluation import intervals
from gpu_ids.evaluation.metrics import measure


def test_folds_use_the_corrected_resampled_t():
    changes = np.array([0.01, -0.02, 0.005, 0.0, -0.01])
    scale = np.sqrt((1 / 5 + 1 / 4) * changes.var(ddof=1))
    expected = stats.t.interval(0.95, 4, changes.mean(), scale)
    assert intervals.over_folds(changes, 1 / 4, 10_000)[1:] == pytest.approx(expected)


def test_perfect_agreement_still_leaves_the_doubt_of_a_finite_sample():
    bound = stats.binomtest(0, 200).proportion_ci().high
    assert intervals.over_folds(np.zeros(5), 1 / 4, 200) == pytest.approx((0, -bound, bound))
    assert intervals.over_seeds_and_rows(np.zeros(5), 0, 200) == pytest.approx((0, -bound, bound))


@pytest.mark.parametrize("classes", [2, 4])
def test_row_variances_are_a_bootstraps_of_distinct_rows(classes):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(700), rng.integers(1, 6, 700))
    truth = rng.integers(classes, size=700)
    a, b = (
        np.where(rng.random(700) < p, truth, rng.integers(classes, size=700)) for p in (0.6, 0.8)
    )
    draws = []
    for _ in range(1500):
        rows = np.repeat(groups, np.bincount(rng.integers(700, size=700), minlength=700)[groups])
        sides = [measure(truth[rows], p[rows], np.zeros(len(rows)), classes > 2) for p in (a, b)]
        draws.append([sides[0][name] - sides[1][name] for name in ("attack_recall", "fpr", "f1")])
    ours = intervals.row_variances(truth[groups], groups, [(a[groups], b[groups])], classes > 2)
    np.testing.assert_allclose(ours, np.var(draws, axis=0), rtol=0.12)


def test_one_split_covers_the_truth_when_seeds_and_rows_both_matter():
    rng, missed, n = np.random.default_rng(0), 0, 3000
    truth = np.ones(n, int)
    for _ in range(400):
        difficulty = rng.random((2, n))  # each detector has its own hard rows, whatever the seed
        pairs = [tuple((difficulty < rng.normal(0.7, 0.02, (2, 1))).astype(int)) for _ in range(5)]
        changes = np.array([a.mean() - b.mean() for a, b in pairs])
        variance = intervals.row_variances(truth, np.arange(n), pairs, False)[0]
        found = intervals.over_seeds_and_rows(changes, variance, n)
        missed += not found.low <= 0 <= found.high
    assert 0.02 <= missed / 400 <= 0.08


def simulated_times(rng, folds=5):
    """Paired times of a subset that truly takes 0.3 of the baseline's time.

    Nothing here follows the interval's own model of the errors. Folds differ in their work, the
    machine's speed wanders from call to call, and interruptions only ever add time.
    """
    work = np.repeat(rng.uniform(0.7, 1.3, folds), 2) * np.tile([1, 0.3], folds)
    slowness = 2 + np.cumsum(rng.uniform(-0.2, 0.2, 2 * folds))
    times = work * slowness
    times += 0.1 * rng.poisson(times)
    return times[1::2], times[::2]


def test_time_saved_covers_the_true_saving_on_a_simulated_machine():
    rng = np.random.default_rng(0)
    found = [intervals.time_saved(*simulated_times(rng), 0) for _ in range(600)]
    assert np.mean([each.low < 0.7 < each.high for each in found]) >= 0.95
    # They must not earn that by being far wider than the estimates' real spread.
    real_spread = np.ptp(np.quantile([each.value for each in found], [0.025, 0.975]))
    assert np.median([each.high - each.low for each in found]) < 2 * real_spread


def test_among_few_noisy_times_the_interval_is_scipys_paired_t_on_the_logarithms():
    full = np.array([1.0, 1.2, 0.8])
    reduced = np.array([0.5, 0.4, 0.6])
    logs = stats.ttest_rel(np.log(reduced), np.log(full)).confidence_interval()
    found = intervals.time_saved(reduced, full, 0)
    assert (1 - found.high, 1 - found.low) == pytest.approx(np.exp(logs), rel=0.05)


@pytest.mark.parametrize(("bias", "is_covered"), [(1.08, True), (0.93, True), (1.15, False)])
def test_times_that_agree_exactly_still_allow_for_a_small_common_bias(bias, is_covered):
    found = intervals.time_saved(np.full(5, 0.3 * bias), np.ones(5), 0)
    assert (found.low < 0.7 < found.high) == is_covered
