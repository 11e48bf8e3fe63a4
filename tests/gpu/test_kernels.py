"""The CUDA kernels, on a card or under the simulator."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.gpu_same import CASES, COMPARISONS, is_same, same_forest, same_neighbours
from tests.kernels.test_knn import by_sorting
from tests.kernels.test_nearest import check_points, whole_numbers

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(("shape", "streamed"), CASES)
@pytest.mark.parametrize("what", COMPARISONS)
def test_the_card_gives_the_cpus_answer(device, what, shape, streamed):
    assert is_same(what, shape, streamed, device)


@pytest.mark.parametrize("fused", [True, False])
def test_a_block_sums_several_tiles_of_rows(device, monkeypatch, fused):
    from gpu_ids.kernels.cuda import nearest

    monkeypatch.setattr(nearest, "BLOCKS", 2)
    if not fused:  # only the host's choice changes: the fused kernel is then never launched
        monkeypatch.setattr(nearest, "FUSED", 0)
    X, centres = whole_numbers(300, 2, 3)
    check_points(nearest.Points(device.to_device(X), device), X, centres)


def test_neighbours_that_float32_cannot_rank(device):
    from gpu_ids.kernels.cuda.knn import NeighbourIndex

    X = np.column_stack([np.full(60, 4096), np.random.default_rng(0).random(60) / 8]).astype(
        np.float32
    )
    origin = np.zeros((1, 2), np.float32)
    found = NeighbourIndex(device.to_device(X), 3, device).query(device.to_device(origin))
    np.testing.assert_array_equal(found, by_sorting(X, origin, 3))


def test_a_forest_on_more_values_than_bins_and_whole_warps(device):
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 3, (400, 2)).astype(np.float32)
    y = (X[:, 0] > 1).astype(int) ^ (rng.random(400) < 0.01)
    assert same_forest(X, y, 2, replace(device, threads=32))
    assert same_neighbours(X[:70], y, 2, replace(device, threads=32))
