import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from gpu_ids.kernels.cpu import knn


def by_sorting(X, queries, k):
    return np.argsort(cdist(queries, X, "sqeuclidean"), axis=1, kind="stable")[:, :k]


def draw(kind, rng, shape):
    if kind == "ties":
        return rng.integers(3, size=shape).astype(np.float32)
    if kind == "sparse":
        return (rng.integers(50, size=shape) * (rng.random(shape) < 0.1)).astype(np.float32)
    if kind == "far from zero":  # float32 cannot tell these rows apart
        return 1e9 + rng.integers(40, size=shape).astype(np.float64)
    if kind == "heavy":
        return rng.lognormal(0, 4, shape).round()
    return rng.random(shape, np.float32)


@pytest.mark.parametrize("scan_above", [0, np.inf], ids=["scan", "tree"])
@given(
    kind=st.sampled_from(["ties", "sparse", "far from zero", "heavy", "uniform"]),
    n=st.integers(1, 1500),
    d=st.integers(1, 40),
    k=st.integers(1, 12),
    seed=st.integers(0, 1000),
)
def test_neighbours_are_exact_and_ties_go_to_the_lower_row(scan_above, kind, n, d, k, seed):
    rows = draw(kind, np.random.default_rng(seed), (n + 203, d))
    X, queries, k = rows[:n], rows[n:], min(k, n)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(knn, "_SCAN_ABOVE", scan_above)
        found = knn.NeighbourIndex(X, k).query(queries)
    np.testing.assert_array_equal(found, by_sorting(X, queries, k))


def test_a_tree_built_by_several_threads_is_exact():
    rows = draw("sparse", np.random.default_rng(0), (40_300, 12))
    found = knn.NeighbourIndex(rows[300:], 5).query(rows[:300])
    np.testing.assert_array_equal(found, by_sorting(rows[300:], rows[:300], 5))


def test_rows_that_split_one_at_a_time_do_not_overflow_the_stacks():
    X = np.vstack([np.eye(700, dtype=np.float32) * np.arange(1, 701, dtype=np.float32)] * 2)
    np.testing.assert_array_equal(knn.NeighbourIndex(X, 3).query(X[:50]), by_sorting(X, X[:50], 3))


def test_more_neighbours_than_a_leaf_holds_of_one_repeated_row():
    X = np.ones((900, 3), np.float32)
    np.testing.assert_array_equal(knn.NeighbourIndex(X, 400).query(X[:1])[0], np.arange(400))


def test_a_tie_that_rounds_differently_in_each_row_still_goes_to_the_lower_one():
    rng = np.random.default_rng(0)
    gaps = rng.lognormal(0, 3, 60).astype(np.float32)
    X = np.array([rng.permutation(gaps) for _ in range(200)])
    np.testing.assert_array_equal(knn.NeighbourIndex(X, 5).query(X[:1] * 0)[0], np.arange(5))
