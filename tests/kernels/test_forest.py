import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from gpu_ids.kernels.cpu.binning import bin_columns
from gpu_ids.kernels.cpu.forest import grow_forest, importances
from gpu_ids.kernels.cpu.voting import SMALL_BATCH_ROWS, Voter


def class_shares(trees, X):
    return Voter(trees).shares(X)


def bootstrap_weights(n, seed):
    """The first tree's sample, from SplitMix64 in plain integers."""

    def mix(key, counter):
        z = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    stream = mix(int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]), -1)
    return np.bincount([(mix(stream, i) >> 32) * n >> 32 for i in range(n)], minlength=n)


def walk(tree, row, classes):
    node = 0
    while tree.column[node] >= 0:
        node = tree.target[node] + (row[tree.column[node]] > tree.threshold[node])
    return np.vstack([np.eye(classes), tree.shares])[tree.target[node]]


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("depth", [1, 3, None])
def test_on_one_column_a_tree_is_scikit_learns(classes, depth):
    rng = np.random.default_rng(classes)
    X = rng.integers(200, size=(3000, 1)).astype(np.float32)
    y = (X[:, 0] // 37 + rng.integers(2, size=3000)).astype(int) % classes
    theirs = DecisionTreeClassifier(max_depth=depth).fit(X, y, bootstrap_weights(3000, 7))
    grid = np.arange(-2, 202, 0.25, dtype=np.float32)[:, None]
    ours = class_shares(grow_forest(X, y, classes, 1, depth, 7), grid)
    np.testing.assert_allclose(ours, theirs.predict_proba(grid), atol=1e-6)


@given(n=st.integers(1, 400), d=st.integers(1, 30), classes=st.integers(1, 9))
def test_a_tree_fits_its_sample_and_blocks_go_where_single_rows_go(n, d, classes):
    rng = np.random.default_rng(n)
    X = (rng.integers(9, size=(n, d)) * (rng.random((n, d)) < 0.3)).astype(np.float32)
    y = np.unique(X, axis=0, return_inverse=True)[1].ravel() % classes
    (tree,) = grow_forest(X, y, classes, 1, None, d)
    shares = class_shares([tree], X)
    np.testing.assert_allclose(shares, [walk(tree, row, classes) for row in X])
    sampled = bootstrap_weights(n, d) > 0
    np.testing.assert_array_equal(shares[sampled], np.eye(classes)[y[sampled]])


@pytest.mark.parametrize("classes", [2, 4])
def test_accuracy_and_importances_are_scikit_learns(classes):
    X, y = make_classification(6000, 25, n_informative=6, n_classes=classes, random_state=0)
    X = X.astype(np.float32)
    theirs = RandomForestClassifier(60, random_state=0).fit(X[:3000], y[:3000])
    ours = grow_forest(X[:3000], y[:3000], classes, 60, None, 0)
    accuracy = np.mean(class_shares(ours, X[3000:]).argmax(axis=1) == y[3000:])
    assert accuracy == pytest.approx(theirs.score(X[3000:], y[3000:]), abs=0.015)
    np.testing.assert_allclose(
        importances(np.array([tree.gains for tree in ours])),
        theirs.feature_importances_,
        atol=0.025,
    )


@given(n=st.integers(1, 5000), spread=st.floats(0.1, 5), zeros=st.floats(0, 0.95))
def test_bins_are_ordered_and_hold_their_values(n, spread, zeros):
    rng = np.random.default_rng(n)
    X = (rng.lognormal(3, spread, (n, 2)).round() * (rng.random((n, 2)) > zeros)).astype(np.float32)
    bins = bin_columns(X)
    for j, (codes, column) in enumerate(zip(bins.codes, X.T, strict=True)):
        assert (bins.low[j, codes] <= column).all() and (column <= bins.high[j, codes]).all()
        assert (bins.high[j, : bins.used[j] - 1] < bins.low[j, 1 : bins.used[j]]).all()
        if len(np.unique(column)) <= 256:
            np.testing.assert_array_equal(codes, np.unique(column, return_inverse=True)[1])


def test_a_mostly_zero_column_spends_its_bins_on_the_rare_values():
    X = np.append(np.zeros(200_000), np.arange(1, 1001)).astype(np.float32)[:, None]
    sizes = np.bincount(bin_columns(X).codes[0])
    assert sizes[0] == 200_000 and sizes[1:].max() <= 5


@pytest.mark.parametrize("huge", [0, 1 << 26])
def test_rearranging_rows_for_the_cache_changes_no_tree(monkeypatch, huge):
    X, y = make_classification(2000, 9, random_state=0)
    X = X.round(0).astype(np.float32)
    plain = class_shares(grow_forest(X, y, 2, 50, None, 0), X + 0.3)
    monkeypatch.setattr("gpu_ids.kernels.cpu.forest._CACHED", 0)
    monkeypatch.setattr("gpu_ids.kernels.cpu.forest._HUGE", huge)
    np.testing.assert_array_equal(class_shares(grow_forest(X, y, 2, 50, None, 0), X + 0.3), plain)


def test_neighbouring_floats_are_split():
    X = np.array([[1], [np.nextafter(np.float32(1), 2)]] * 20, np.float32)
    y = np.arange(40) % 2
    assert (class_shares(grow_forest(X, y, 2, 5, None, 0), X).argmax(axis=1) == y).all()


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("depth", [1, 4, None])
def test_a_few_rows_get_the_very_shares_of_a_block(classes, depth):
    rng = np.random.default_rng(0)
    X, y = (
        rng.integers(6, size=(2 * SMALL_BATCH_ROWS, 3)).astype(np.float32),
        rng.integers(classes, size=2 * SMALL_BATCH_ROWS),
    )
    trees = grow_forest(X, y, classes, 9, depth, 0) + grow_forest(X, 0 * y, classes, 1, None, 0)
    voter, new = (
        Voter(trees),
        X + np.float32(0.5) * rng.integers(2, size=X.shape).astype(np.float32),
    )
    few = np.concatenate([voter.shares(part) for part in np.array_split(new, 50)])
    np.testing.assert_array_equal(few, voter.shares(new))
