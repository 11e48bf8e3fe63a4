import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from gpu_ids.kernels import reference
from gpu_ids.kernels.cpu import nearest
from gpu_ids.kernels.cpu.distinct import distinct_rows
from gpu_ids.kernels.cpu.seeding import kmeans_plus_plus


def check_points(points, X, centres):
    """For whole-number rows, whose sums and distances are exact and often tie."""
    distances = cdist(X, centres, "sqeuclidean")
    labels = distances.argmin(axis=1)
    found, gaps = points.nearest(centres)
    np.testing.assert_array_equal(found, labels)
    np.testing.assert_allclose(gaps, distances.min(axis=1), rtol=1e-5)
    sums, counts = points.sums(centres)
    np.testing.assert_array_equal(counts, np.bincount(labels, minlength=len(centres)))
    np.testing.assert_array_equal(sums, [X[labels == c].sum(axis=0) for c in range(len(centres))])


def whole_numbers(n, d, k, seed=0):
    rows = np.random.default_rng(seed).integers(-3, 4, (n + k, d))
    return rows[:n].astype(np.float32), rows[n:].astype(np.float64)


@pytest.mark.parametrize("kind", [nearest.Points, reference.NumpyPoints])
@given(n=st.integers(1, 9000), d=st.integers(1, 70), k=st.integers(1, 70), seed=st.integers(0, 99))
def test_assignment_and_sums(kind, n, d, k, seed):
    X, centres = whole_numbers(n, d, k, seed)
    points = kind(X)
    check_points(points, X, centres)
    check_points(points, X, centres[::-1] + 1)


@given(d=st.integers(2, 30), k=st.integers(2, 60), seed=st.integers(0, 99))
def test_training_and_scoring_give_a_row_the_same_centre(d, k, seed):
    """Tenths tie often, and which of two ties wins in float32 depends on the order of the sum."""
    rng = np.random.default_rng(seed)
    X = (rng.integers(4, size=(2000, d)) / 10).astype(np.float32)
    centres, training = X[rng.integers(2000, size=k)], nearest.Points(X)
    training.sums(centres)
    labels, distances = nearest.Points(X).nearest(centres)
    np.testing.assert_array_equal(training.labels(centres), labels)
    np.testing.assert_equal(training.nearest(centres), (labels, distances))


def test_near_duplicates_far_from_zero_find_their_own_centre():
    X = (4096 + np.arange(40)[:, None] / 256 * np.ones(30)).astype(np.float32)
    np.testing.assert_array_equal(nearest.Points(X).nearest(X)[0], np.arange(40))


def test_seeding_finds_small_distant_clusters():
    rng = np.random.default_rng(0)
    homes = np.repeat(np.arange(6), [3000, 5, 5, 5, 5, 5])
    X = (100 * np.eye(6)[homes] + rng.normal(size=(len(homes), 6))).astype(np.float32)
    assert sorted(kmeans_plus_plus(X, np.ones(len(X)), 6, rng).argmax(axis=1)) == list(range(6))


@given(n=st.integers(1, 500), d=st.integers(1, 6))
def test_identical_rows_are_grouped(n, d):
    X = np.random.default_rng(n).integers(3, size=(n, d)).astype(np.float32)
    first, group, copy = distinct_rows(X)
    np.testing.assert_array_equal(first, np.sort(np.unique(X, axis=0, return_index=True)[1]))
    np.testing.assert_array_equal(X[first][group], X)
    np.testing.assert_array_equal(copy, [(group[:i] == group[i]).sum() for i in range(n)])
