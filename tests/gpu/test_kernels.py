"""The CUDA kernels, on a card or under the simulator."""

import numpy as np
import pytest

from tests.kernels.test_nearest import check_points, whole_numbers

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(1, 1, 1), (131, 1, 3), (300, 5, 9), (7, 300, 2), (40, 2, 133)],
    ids=["one of each", "one column", "ragged blocks", "many columns", "many centres"],
)
def test_assignment_and_sums(device, n, d, k):
    from gpu_ids.kernels.cuda import nearest

    X, centres = whole_numbers(n, d, k)
    check_points(nearest.Points(device.to_device(X), device), X, centres)


def test_sums_over_several_blocks_and_launches(device, monkeypatch):
    from gpu_ids.kernels.cuda import nearest

    if device.simulated:  # on a card, a compiled kernel keeps the block size it was built with
        monkeypatch.setattr(nearest, "BLOCK_ROWS", 150)
    monkeypatch.setattr(nearest, "PARTIAL_VALUES", 2 * 3 * 2)
    X, centres = whole_numbers(2 * nearest.BLOCK_ROWS + 41, 2, 3)
    check_points(nearest.Points(device.to_device(np.asfortranarray(X)), device), X, centres)
