"""Forward selection, on planted answers."""

import numpy as np
import pytest

import gpu_ids
from gpu_ids.selection import stepwise
from gpu_ids.selection.base import Training
from gpu_ids.selection.pool import RowPool


def ranking(X, y, backend="cpu"):
    selector = gpu_ids.make_selector("stepwise:k=1", backend=backend).fit(X, y)
    return np.argsort(-selector.scores_).tolist()


@pytest.mark.parametrize("backend", ["cpu", "sklearn"])
def test_it_finds_a_feature_that_is_useless_alone(backend):
    rng = np.random.default_rng(0)
    signal, offset = rng.integers(2, size=800), rng.integers(6, size=800)
    X = np.column_stack([rng.normal(size=(800, 2)), offset, 2 * signal + offset])
    assert ranking(X, signal, backend)[:2] == [3, 2]


def test_in_a_large_file_it_finds_the_feature_of_thirty_flows():
    rng, rows = np.random.default_rng(0), 150_000
    classes = (rng.random(rows) < 0.3).astype(int)
    classes[:30] = 2
    X = rng.normal(size=(rows, 8))
    X[:, 5] += 8 * (classes == 1)
    X[:, 2] += 8 * (classes == 2)
    assert ranking(X, classes)[:2] == [5, 2]


def test_in_wide_data_it_goes_on_with_the_most_promising_features(monkeypatch):
    monkeypatch.setattr(stepwise, "MAX_CANDIDATES", 8)
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(1500, 60))
    order = ranking(X, X[:, 57] | X[:, 41])
    assert sorted(order[:2]) == [41, 57] and sorted(order) == list(range(60))


def test_inner_folds_keep_identical_rows_together_and_rare_classes_weigh_more():
    rng = np.random.default_rng(0)
    X = rng.integers(200, size=(9000, 2)).astype(float)
    classes = np.repeat([0, 1, 2], [6000, 2970, 30])
    training = Training(X, np.minimum(classes, 1), 2, np.zeros(2, bool), ["a", "b"], kinds=classes)
    pool = RowPool(training, rng)
    for sample in (pool.every_row(), pool.sample(5000, rng.random(pool.size))):
        values = sample.codes[0].astype(int) * 256 + sample.codes[1]
        assert len(set(values)) < len(values)  # some rows differ in nothing but their class
        assert not set(values[sample.folds == 0]) & set(values[sample.folds == 1])
    weights = pool.every_row().weights
    assert np.median(weights[-20:]) > 2.5 * np.median(weights[-2000:-100])
