import numpy as np
import pytest
from scipy import stats

from gpu_ids.evaluation import intervals
from gpu_ids.evaluation.intervals import Interval
from gpu_ids.evaluation.metrics import measure
from gpu_ids.evaluation.verdict import judge

FLAT = (-0.002, 0.002)


def verdict(recall, fpr, **changes):
    facts = {"margin": 0.01, "fpr_margin": 0.005, "attacks": 9000, "benign": 9000, "skill": 0.9}
    return judge(*(Interval(np.mean(ends), *ends) for ends in (recall, fpr)), **facts | changes)


@pytest.mark.parametrize(
    ("recall", "fpr", "changes", "expected"),
    [
        (FLAT, FLAT, {}, "as-good"),
        ((-0.009, -0.001), (0.001, 0.004), {}, "as-good"),
        ((0.001, 0.02), FLAT, {}, "better"),
        (FLAT, (-0.02, -0.001), {}, "better"),
        ((-0.03, -0.011), FLAT, {}, "worse"),
        ((0.2, 0.3), (0.006, 0.01), {}, "worse"),
        ((-0.02, 0.0), FLAT, {}, "unclear"),
        ((0.2, 0.3), (0.0, 0.006), {}, "unclear"),
        ((-0.02, 0.0), FLAT, {"margin": 0.03}, "as-good"),
        ((np.nan, np.nan), FLAT, {}, "unclear"),
        (FLAT, FLAT, {"skill": 0.0}, "unclear"),
        (FLAT, (0.4, 1.0), {"benign": 5}, "unclear"),
        ((-0.3, -0.2), (-0.5, 0.5), {"benign": 5}, "worse"),
        ((0.01, 0.02), FLAT, {"one_seed": True}, "unclear"),
        ((-0.05, -0.04), FLAT, {"one_seed": True}, "unclear"),
        ((-0.6, -0.5), FLAT, {"one_seed": True}, "worse"),
    ],
)
def test_the_verdict_table(recall, fpr, changes, expected):
    found, reason = verdict(recall, fpr, **changes)
    assert found == expected
    assert bool(reason) == (expected in ("worse", "unclear"))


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


def test_time_saved_covers_the_true_saving():
    rng = np.random.default_rng(0)
    found = [
        intervals.time_saved(*(rng.lognormal(0, 0.1, (2, 5)) * [[0.3], [1]]), 0) for _ in range(600)
    ]
    assert 0.92 <= np.mean([i.low < 0.7 < i.high < 1 for i in found]) <= 0.98
