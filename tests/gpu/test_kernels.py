"""The CUDA kernels, on a card or under the emulator with its checks on."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from benchmarks.gpu_same import CASES, COMPARISONS, is_same, same_forest
from gpu_ids.kernels import reference
from gpu_ids.kernels.cpu import nearest
from tests.helpers import python
from tests.kernels.test_knn import by_sorting, draw

pytestmark = pytest.mark.gpu
SEEDS = st.integers(0, 1000)


@pytest.mark.parametrize(("shape", "streamed"), CASES)
@pytest.mark.parametrize("what", COMPARISONS)
def test_the_card_gives_the_cpus_answer(device, what, shape, streamed):
    assert is_same(what, shape, streamed, device)


@pytest.mark.parametrize("choice", [1, -1])
def test_other_block_and_tile_sizes_give_the_same_answers(emulated_processes, choice):
    from gpu_ids.kernels.cuda.sizes import CHOICES

    sizes = ",".join(f"{name}={choices[choice]}" for name, choices in CHOICES.items())
    command = "-m", "benchmarks.gpu_check", "--only", "kernels"
    done = python(*command, GPU_IDS_CUDA_SIZES=sizes, **emulated_processes)
    figures = [json.loads(line.partition(" ")[2]) for line in done.stdout.splitlines()]
    assert [own["passed"] for own in figures] == [True] * len(CASES) * len(COMPARISONS), done


@given(
    kind=st.sampled_from(["ties", "sparse", "heavy", "uniform"]),
    n=st.integers(1, 900),
    d=st.integers(1, 12),
    k=st.integers(1, 40),
    seed=SEEDS,
)
def test_neighbours_are_exact_and_ties_go_to_the_lower_row(device, kind, n, d, k, seed):
    from gpu_ids.kernels.cuda.knn import CudaNeighbourIndex

    rows = draw(kind, np.random.default_rng(seed), (n + 19, d)).astype(np.float32)
    X, queries, k = rows[:n], rows[n:], min(k, n)
    found = CudaNeighbourIndex(device.to_device(X), k, device).query(device.to_device(queries))
    np.testing.assert_array_equal(found, by_sorting(X, queries, k))


@pytest.mark.parametrize("rows", [10, 600])
def test_neighbours_that_float32_cannot_rank(device, rows):
    from gpu_ids.kernels.cuda.knn import CudaNeighbourIndex

    small = np.random.default_rng(0).random(rows) / 8
    X = np.column_stack([np.full(rows, 4096), small]).astype(np.float32)
    origin = np.zeros((1, 2), np.float32)
    found = CudaNeighbourIndex(device.to_device(X), 3, device).query(device.to_device(origin))
    np.testing.assert_array_equal(found, by_sorting(X, origin, 3))


def test_neighbours_among_more_groups_than_a_warp_has_lanes(device):
    from gpu_ids.kernels.cuda.knn import CudaNeighbourIndex

    X, queries = np.split(np.random.default_rng(0).random((140_020, 2), np.float32), [140_000])
    found = CudaNeighbourIndex(device.to_device(X), 5, device).query(device.to_device(queries))
    np.testing.assert_array_equal(found, by_sorting(X, queries, 5))


@given(n=st.integers(1, 1500), d=st.integers(1, 45), classes=st.integers(1, 5), seed=SEEDS)
def test_forests_on_columns_that_are_mostly_zero(device, n, d, classes, seed):
    """Their draws are often all constant, in large nodes too."""
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0, 3, (n, d)) * (rng.random((n, d)) < rng.random(d) ** 12)
    X[:, rng.integers(d)] = rng.normal(size=n)
    y = ((X > 0).sum(axis=1) + (rng.random(n) < 0.1)) % classes
    assert same_forest(X.astype(np.float32), y, classes, device)


@given(n=st.integers(1, 900), classes=st.integers(1, 6), values=st.integers(1, 700), seed=SEEDS)
def test_intervals_are_numpys(device, n, classes, values, seed):
    from gpu_ids.kernels.cuda import intervals

    rng = np.random.default_rng(seed)
    X = np.floor(values * rng.random((n, 2)) ** [1, 5]) - 3
    y = np.where(rng.random(n) < 0.2, rng.integers(classes, size=n), X[:, 0] // 29 % classes)
    arguments = np.zeros(2, bool), y.astype(int), classes
    for name in ("mdl_intervals", "even_intervals"):
        ours = getattr(intervals, name)(device.to_device(X), *arguments, device)
        np.testing.assert_equal(ours, getattr(reference, name)(X, *arguments))


def test_repetitive_flows_are_cut_at_hundreds_of_places(device):
    from gpu_ids.kernels.cuda import intervals

    rng = np.random.default_rng(0)
    X = rng.integers(1500, size=(40_000, 2)).astype(float)
    arguments = np.zeros(2, bool), (rng.integers(3, size=1500)[X[:, 0].astype(int)]), 3
    ours = intervals.mdl_intervals(device.to_device(X), *arguments, device)
    np.testing.assert_equal(ours, reference.mdl_intervals(X, *arguments))
    assert len(ours[0][0]) > 500


@given(n=st.integers(1, 700), d=st.integers(1, 12), k=st.integers(1, 40), seed=SEEDS)
def test_sums_are_exact_over_a_wide_range_and_centres_are_the_cpus(device, n, d, k, seed):
    from gpu_ids.kernels.cuda.nearest import CudaPoints

    rng = np.random.default_rng(seed)
    X = (rng.lognormal(0, 5, (n, d)) * rng.integers(-1, 2, (n, d))).astype(np.float32)
    ours, theirs = CudaPoints(device.to_device(X), device), nearest.Points(X)
    for centres in X[rng.integers(n, size=(3, k))]:
        sums, counts = map(device.to_host, ours.sums(centres))
        theirs.sums(centres)
        labels, distances = map(device.to_host, ours.nearest(centres))
        np.testing.assert_equal((labels, distances), theirs.nearest(centres))
        np.testing.assert_allclose(distances, cdist(X, centres, "sqeuclidean").min(axis=1), 1e-5)
        members = labels == np.arange(k)[:, None]
        np.testing.assert_array_equal(counts, members.sum(axis=1))
        error = abs(sums - members @ X.astype(float))
        assert (error <= 1e-14 * (members @ abs(X).astype(float)) + 1e-18).all()
