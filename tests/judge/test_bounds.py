"""Recall at a matched false-positive rate, its bounds, the verdict and the lost attacks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn import metrics

from gpu_ids.judge import bounds
from gpu_ids.judge.bounds import Bounds, Design
from gpu_ids.judge.classes import AttackClasses, exact_figures
from gpu_ids.judge.roc import MOST_SCORES, Roc, Scores, Sides
from gpu_ids.judge.verdict import Evidence, judge


def one_fit(labels, groups=None):
    rows = np.arange(len(labels))
    return Sides.of([rows], labels, rows if groups is None else groups)


@given(seed=st.integers(0, 999), rate=st.floats(0.001, 0.999))
def test_the_curve_of_several_fits_is_scikit_learns_with_each_fit_weighing_the_same(seed, rate):
    rng = np.random.default_rng(seed)
    labels = np.resize([0, 1, 0], 90)
    tests = np.split(np.arange(90), [13, 41])
    scores = (rng.integers(5, size=90) + 2 * labels) / 7
    weights = np.concatenate([1 / np.bincount(labels[test])[labels[test]] for test in tests])
    fprs, recalls, _ = metrics.roc_curve(labels, scores, sample_weight=weights)
    roc = Roc(Sides.of(tests, labels, np.arange(90)), [Scores.of(scores[test]) for test in tests])
    point = roc.point_at(rate)
    assert roc.recall_at(rate) == pytest.approx(np.interp(rate, fprs, recalls))
    assert (point.recall.value, point.fpr.value) == pytest.approx((roc.recall_at(rate), rate))


def test_very_many_scores_take_two_bytes_a_row_and_keep_their_order():
    scores = np.random.default_rng(0).random(3 * MOST_SCORES)
    values, codes = Scores.of(scores)
    assert codes.dtype == np.uint16 and (np.diff(codes[scores.argsort()].astype(int)) >= 0).all()
    assert np.abs(values[codes] - scores).max() < 2e-4


@pytest.mark.parametrize("copies", [1, 4])
@pytest.mark.parametrize("budget", [None, 0.01])
def test_each_bound_misses_the_truth_about_once_in_twenty_at_most(budget, copies):
    """Normal scores, whose ROC curve is known. Copies of a row are no more evidence."""
    rng, labels, misses = np.random.default_rng(0), np.resize([0, 0, 1], 4500), []
    groups, cut = np.repeat(np.arange(len(labels)), copies), norm.isf(0.01)
    sides = one_fit(labels[groups], groups)
    truth = norm.cdf(2.9 - norm.isf(budget or 0.015)) - norm.cdf(3.2 - cut)
    for _ in range(300):
        common, *own = rng.normal(size=(3, len(labels)))
        full, reduced = (
            (0.8 * common + 0.6 * noise + gap * labels)[groups]
            for noise, gap in zip(own, (3.2, 2.9), strict=True)
        )
        theirs, ours = (Roc(sides, [Scores.of(scores)]) for scores in (full, reduced))
        if budget:
            found = bounds.change_at(budget, theirs, ours, Design(sides, 0))
        else:
            found = bounds.change_from(sides.point_of([full > cut]), ours, 0.005, Design(sides, 0))
        misses.append((found.low > truth, found.high < truth))
    assert 0.005 < np.mean(misses, axis=0).min() <= np.mean(misses, axis=0).max() < 0.075


def test_equal_detectors_differ_by_nothing_but_the_doubt_of_a_finite_sample():
    labels = np.resize([0, 1], 2000)
    sides = one_fit(labels)
    roc = Roc(sides, [Scores.of(labels / 1)])
    found = bounds.change_at(0.01, roc, roc, Design(sides, 0.25))
    assert found[:3] == pytest.approx((0, -3 / 1000, 3 / 1000), rel=0.01)


@pytest.mark.parametrize("looks", [1, 2, 3, 4])
def test_the_looks_share_the_risk(looks):
    assert sum(bounds.risk_at(n + 1, looks) for n in range(looks)) == pytest.approx(0.05)


def verdict(judged, equal=(-0.02, 0.0), margin=0.01, **changes):
    facts = {"fpr": 0.006, "recall": 0.9, "attacks": 9000, "benign": 9000, "flows": 18_000}
    changes_seen = (Bounds(np.mean(ends), *ends, (0.0, 0.0)) for ends in (judged, equal))
    return judge(Evidence(*changes_seen, **facts | changes), margin)


FLAT = (-0.002, 0.002)


@pytest.mark.parametrize(
    ("judged", "changes", "expected"),
    [
        (FLAT, {}, "as-good"),
        ((-0.009, -0.001), {}, "as-good"),
        ((0.01, 0.02), {}, "as-good"),
        ((0.01, 0.02), {"equal": (0.001, 0.01)}, "better"),
        ((-0.03, -0.011), {}, "worse"),
        ((-0.02, 0.0), {}, "unclear"),
        ((-0.02, 0.0), {"margin": 0.03}, "as-good"),
        ((np.nan, np.nan), {"attacks": 0}, "unclear"),
        (FLAT, {"recall": 0.01}, "unclear"),
        (FLAT, {"benign": 400}, "unclear"),
        (FLAT, {"benign": 600}, "as-good"),
        (FLAT, {"benign": 600, "is_budget": True}, "unclear"),
        ((-0.3, -0.2), {"benign": 400}, "worse"),
        ((-0.3, -0.2), {"attacks": 5}, "unclear"),
        ((0.01, 0.02), {"one_seed": True}, "unclear"),
        ((-0.05, -0.04), {"one_seed": True}, "unclear"),
        ((-0.6, -0.5), {"one_seed": True}, "worse"),
    ],
)
def test_the_verdict_table(judged, changes, expected):
    found = verdict(judged, **changes)
    assert found.name == expected
    assert bool(found.reason) == (expected in ("worse", "unclear"))


@pytest.mark.parametrize(
    ("fit_half_widths", "is_open"), [((0.15, 0.01), True), ((0.01, 0.15), False)]
)
def test_more_fits_are_wanted_only_if_their_variance_widens_the_bound_that_faces_the_margin(
    fit_half_widths, is_open
):
    change = Bounds(0.05, -0.12, 0.22, fit_half_widths)
    assert judge(Evidence(change, change, 0.01, 0.9, 900, 1900, 2800), 0.01).is_open == is_open


def test_an_unclear_verdict_gives_the_worst_loss_and_the_flows_that_would_halve_its_bounds():
    found = verdict((-0.02, 0.02))
    assert found.more_flows == 3 * 18_000
    assert "up to 2.00 points" in found.reason and "about 54,000 more flows" in found.reason


@pytest.mark.parametrize(
    ("rows", "worse", "better", "lost"),
    [
        (180, 30, 3, True),
        (20, 9, 6, False),
        (1800, 90, 0, False),
        (4, 3, 0, True),
        (1, 1, 0, False),
    ],
)
def test_what_counts_as_losing_a_class(rows, worse, better, lost):
    labels, (full, reduced) = np.ones(rows, int), np.ones((2, rows))
    reduced[:worse] = full[worse : worse + better] = 0
    assert AttackClasses(one_fit(labels).attacks, labels).lost(reduced, full, False) == [lost]


def test_a_class_that_a_seed_catches_or_misses_whole_is_not_lost_by_chance():
    rng, labels = np.random.default_rng(0), np.repeat([1, 2, 3, 4], 100)
    tests = [np.arange(fold, 400, 5) for fold in range(5)]
    attacks = Sides.of(tests, labels, np.arange(400)).attacks
    kinds, fits = AttackClasses(attacks, labels), attacks.rows % 5

    def caught_by_seed():
        return (rng.random((5, 5)) < 0.7)[fits, labels[attacks.rows]] / 1

    marked = [
        [kinds.lost(caught_by_seed(), caught_by_seed(), seeds).any() for seeds in (False, True)]
        for _ in range(300)
    ]
    by_rows, with_seeds = np.mean(marked, axis=0)
    assert by_rows > 0.5 and with_seeds < 0.06
    blind = (labels[attacks.rows] != 2) / 1
    assert kinds.lost(blind, np.ones(400), True).tolist() == [False, True, False, False]
    assert kinds.varies_between_fits(caught_by_seed())
    assert not kinds.varies_between_fits((rng.random(400) < 0.7) / 1)


def test_figures_by_class_are_scikit_learns():
    truth, predicted = np.random.default_rng(0).integers(4, size=(2, 200))
    predicted[predicted == 3] = 0
    expected = metrics.precision_recall_fscore_support(truth, predicted, zero_division=0)[:3]
    found = exact_figures(metrics.confusion_matrix(truth, predicted))
    np.testing.assert_allclose(list(found.values()), expected)
