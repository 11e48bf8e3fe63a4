"""Many subsets' forests in one call, against single trees, scikit-learn and planted answers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpu_ids.kernels import subsets as shared
from gpu_ids.kernels.cpu.subsets import ThreadedSubsetForests, bins_of_codes, bootstrap_weights
from gpu_ids.kernels.cpu.tree import grow_weighted, workspace
from gpu_ids.kernels.reference import PlainSubsetForests
from gpu_ids.kernels.subsets import BinnedSample
from gpu_ids.threads import limit_threads


def noisy_sample(rows, classes=2, folds=2, seed=0):
    """Columns 0 and 1 tell the class together; the other four are noise."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(12, size=(6, rows)).astype(np.uint8)
    labels = (codes[0] // 6 + codes[1] // 6 + (rng.random(rows) < 0.05)).astype(np.int64) % classes
    return BinnedSample(codes, labels, classes, rng.integers(1, 9, rows), np.arange(rows) % folds)


def leaf_shares(tree, values):
    node, classes = 0, tree.shares.shape[1]
    while tree.column[node] >= 0:
        node = tree.target[node] + (values[tree.column[node]] > tree.threshold[node])
    return np.vstack([np.eye(classes), tree.shares])[tree.target[node]]


@given(rows=st.integers(4, 80), classes=st.integers(2, 4), seed=st.integers(0, 99))
def test_shares_and_losses_are_those_of_trees_grown_and_walked_one_by_one(rows, classes, seed):
    sample, subsets = noisy_sample(rows, classes, 3, seed), [[4], [5, 0, 1, 2], [1, 0]]
    keys, weights = bootstrap_weights(sample, 2, seed)
    expected = np.zeros((len(subsets), classes, rows))
    for number, columns in enumerate(subsets):
        codes, work = sample.codes[columns], workspace(len(columns), rows, classes)
        for fold, t in np.ndindex(keys.shape):
            work.weights[:], tries = weights[fold, t], math.isqrt(len(columns))
            assert not work.weights[sample.folds == fold].any()
            tree = grow_weighted(
                bins_of_codes(codes), sample.labels, keys[fold, t], tries, 99, work
            )
            for row in np.flatnonzero(sample.folds == fold):
                expected[number, :, row] += leaf_shares(tree, codes[:, row]) / 2
    forests = ThreadedSubsetForests(sample, 2, seed)
    np.testing.assert_allclose(forests.shares(subsets), expected, atol=1e-3)
    errors = ((expected - np.eye(classes)[sample.labels].T) ** 2).sum(axis=1)
    brier = np.average(errors, axis=1, weights=sample.weights)
    np.testing.assert_allclose(forests.losses(subsets), brier, atol=5e-3)


def test_losses_are_near_scikit_learns_and_noise_gains_nothing():
    sample, subsets = noisy_sample(3000), [[0, 1], [0, 1, 2, 3], [0], [2, 3, 4, 5]]
    ours, theirs = (
        kind(sample, 30, 0).losses(subsets) for kind in (ThreadedSubsetForests, PlainSubsetForests)
    )
    np.testing.assert_allclose(ours, theirs, atol=0.02)
    assert ours[0] < 0.15 and ours[2:].min() > 0.49  # the noise alone gives 0.095, a coin 0.5


@pytest.mark.parametrize("threads", [1, 7])
def test_a_loss_depends_on_no_thread_count_batch_or_other_subset(monkeypatch, threads):
    forests, subsets = ThreadedSubsetForests(noisy_sample(500), 5, 1), [[0], [1, 0], [3, 2, 1]]
    together = forests.losses(subsets).tolist()
    monkeypatch.setattr(shared, "MAX_VOTES", 1)
    with limit_threads(threads):
        assert forests.losses(subsets[::-1]).tolist() == together[::-1]
