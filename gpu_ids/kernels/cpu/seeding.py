"""k-means++, which chooses the starting centres for k-means."""

import numpy as np

from gpu_ids.kernels.cpu.jit import kernel
from gpu_ids.kernels.cpu.panels import pack, tile
from gpu_ids.kernels.cpu.simd import LANES, load, store, where_less

TRIALS = 4
"""The candidates drawn for each centre. Four fill one tile of distances."""


def kmeans_plus_plus(
    rows: np.ndarray, weights: np.ndarray, k: int, rng: np.random.Generator
) -> np.ndarray:
    """(k, d) centres by greedy k-means++: each is the best of four draws by squared distance."""
    n = len(rows)
    panels = pack(rows)
    closest = np.full(len(panels) * LANES, np.inf, np.float32)
    with_candidate = np.empty((TRIALS, len(closest)), np.float32)
    candidates = rng.choice(n, 1, p=weights / weights.sum())
    chosen = []
    for _ in range(k):
        _closest_with_each(rows[candidates], panels, closest, with_candidate)
        costs = with_candidate[: len(candidates), :n] * weights
        best = costs.sum(axis=1).argmin()
        chosen.append(candidates[best])
        closest[:] = with_candidate[best]
        mass = costs[best].cumsum()
        candidates = np.searchsorted(mass, rng.random(TRIALS) * mass[-1])
    return rows[chosen]


@kernel
def _closest_with_each(
    candidates: np.ndarray, panels: np.ndarray, closest: np.ndarray, with_candidate: np.ndarray
) -> None:
    """For each candidate, every row's squared distance to its nearest centre if it is added."""
    for p in range(len(panels)):
        before = load(closest, p * LANES)
        distances = tile(candidates, 0, panels[p])
        for i in range(TRIALS):
            store(
                with_candidate[i], p * LANES, where_less(distances[i], before, distances[i], before)
            )
