"""Splits are stratified, and keep identical rows together."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from gpu_ids.evaluation.splits import assign_parts, row_groups


@given(n=st.integers(1, 400), d=st.integers(1, 5))
def test_groups_are_the_identical_rows(n, d):
    X = np.random.default_rng(n).choice([0, 1, 2, np.nan, -np.nan], (n, d))
    expected = pd.DataFrame(X).fillna(9).groupby(list(range(d)), sort=False).ngroup()
    np.testing.assert_array_equal(row_groups(X), expected)


@given(k=st.integers(2, 10), seed=st.integers(0, 999))
def test_folds_keep_groups_whole_and_classes_even(k, seed):
    rng = np.random.default_rng(seed)
    sizes = np.minimum(rng.zipf(2, 3000), 20)
    groups = np.repeat(np.arange(3000), sizes)
    strata = rng.choice(3, 3000, p=[0.7, 0.25, 0.05])[groups]
    strata[rng.random(len(groups)) < 0.002] = 1  # identical rows with different labels
    parts = assign_parts(groups, strata, [1 / k] * k, seed)
    assert pd.Series(parts).groupby(groups).nunique().max() == 1
    table = pd.crosstab(strata, parts)
    assert table.shape == (3, k) and (table.max(axis=1) - table.min(axis=1)).max() <= 20


def test_classes_of_one_row_spread_over_the_folds():
    strata = np.append(np.zeros(100, int), np.arange(1, 6))
    assert sorted(assign_parts(np.arange(105), strata, [0.2] * 5, 0)[100:]) == list(range(5))


def test_a_holdout_gets_its_share_of_each_class_and_of_repeated_rows():
    groups = np.repeat(np.arange(2000), np.where(np.arange(2000) < 100, 30, 1))
    held = assign_parts(groups, groups % 2, [0.7, 0.3], 0) == 1
    for rows in (groups % 2 == 0, groups % 2 == 1, groups < 100):
        assert abs(held[rows].mean() - 0.3) < 0.02


def test_the_seed_decides_the_split():
    draws = [assign_parts(np.arange(900), np.arange(900) % 2, [0.5] * 2, s) for s in (1, 1, 2)]
    assert (draws[0] == draws[1]).all() and 0.4 < (draws[0] == draws[2]).mean() < 0.6
