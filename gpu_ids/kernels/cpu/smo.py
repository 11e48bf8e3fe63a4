"""A two-class SVM's dual problem, by sequential minimal optimisation.

It minimises ½ wᵀKw − yᵀw, where each signed weight wᵢ lies between 0 and yᵢCᵢ and they sum to 0.
Each step moves the pair that Fan, Chen and Lin's second-order rule picks, as libsvm's does.
"""

import numpy as np

from gpu_ids.kernels.cpu.jit import any_order, inline, kernel

TOLERANCE = 1e-3
CACHE_BYTES = 400 << 20


def solve(
    rows: np.ndarray, y: np.ndarray, limits: np.ndarray, gamma: float, most_steps: int
) -> tuple[np.ndarray, float, bool]:
    """The signed weights, the bias, and whether it converged. ``y`` is ±1, and a ``gamma`` of 0
    asks for the linear kernel. The rows must be small enough for float32."""
    n, columns = len(rows), np.ascontiguousarray(rows.T, np.float32)
    norms = np.einsum("ji,ji->i", columns, columns, dtype=np.float64).astype(np.float32)
    # Pages of the cache that are never written cost nothing.
    cache = np.empty((max(2, min(n, CACHE_BYTES // 4 // n)), n), np.float32)
    slots, owners = np.full(n, -1), np.full(len(cache), -1)
    bounds = np.sort([np.zeros(n), y * limits], axis=0)
    weights, gaps, diagonal = (
        np.zeros(n),
        y.astype(np.float64),
        np.ones(n) if gamma else norms * 1.0,
    )
    state, filled = np.zeros(3, np.int64), 0
    # The kernel returns for each new row of K, since NumPy's exp is far quicker than Numba's.
    while (wanted := _steps(cache, slots, diagonal, bounds, weights, gaps, state, most_steps)) >= 0:
        filled += owners[filled % len(cache)] == state[1]  # the other row of the pair stays
        slot, filled = filled % len(cache), filled + 1
        if owners[slot] >= 0:
            slots[owners[slot]] = -1
        slots[wanted], owners[slot] = slot, wanted
        _products(columns, norms, wanted, np.float32(gamma), cache[slot])
        if gamma:
            np.exp(cache[slot], out=cache[slot])
    can_rise, can_fall = weights < bounds[1], weights > bounds[0]
    free = can_rise & can_fall
    bias = gaps[free].mean() if free.any() else (gaps[can_rise].max() + gaps[can_fall].min()) / 2
    return weights, float(bias), bool(state[0] < most_steps)


@kernel
def _products(
    columns: np.ndarray, norms: np.ndarray, row: int, gamma: np.float32, found: np.ndarray
) -> None:
    """Every row's dot product with one; or with a ``gamma``, −γ × the squared distance."""
    for i in range(len(found)):
        found[i] = 0
    for column in columns:
        value = column[row]
        if value:  # in one-hot flows, few are
            for i in range(len(found)):
                found[i] += value * column[i]
    if gamma:
        own, two, zero = norms[row], np.float32(2), np.float32(0)
        for i in range(len(found)):
            found[i] = max(gamma * min(two * found[i] - own - norms[i], zero), np.float32(-80))


@inline
def _key(value: float, place: int) -> int:
    """In the order of a value that is not negative, to a float32's precision. Unlike a search for
    the place of the largest float, the largest of these integers is found on vectors."""
    return np.int64(np.float32(value).view(np.int32)) << 32 | place


@any_order
def _most_violating(gaps: np.ndarray, weights: np.ndarray, high: np.ndarray, floor: float) -> int:
    best = -1
    for i in range(len(gaps)):
        key = _key(max(gaps[i] - floor, 0.0), i)
        best = max(best, key if weights[i] < high[i] else -1)
    return best & 0xFFFFFFFF if best >= 0 else -1


@kernel
def _steps(
    cache: np.ndarray,
    slots: np.ndarray,
    diagonal: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    gaps: np.ndarray,
    state: np.ndarray,
    most_steps: int,
) -> int:
    """Until the end, giving -1; or until a row of K is lacking, giving that row. ``gaps`` is
    y − Kw, and ``state`` holds the steps taken, the pair's first row, and its second plus 1."""
    low, high = bounds[0], bounds[1]
    while state[0] < most_steps:
        if not state[2]:
            # Gaps near the last one are the ones to tell apart.
            i = state[1] = _most_violating(gaps, weights, high, gaps[state[1]] - 4)
            if i < 0:
                return -1
            if slots[i] < 0:
                return i
            first, top, own, best, widest = cache[slots[i]], gaps[i], diagonal[i], 0, 0
            for k in range(len(gaps)):
                gap = np.float32(max(top - gaps[k], 0.0) if weights[k] > low[k] else 0.0)
                curve = max(
                    np.float32(own + diagonal[k]) - np.float32(2) * first[k], np.float32(1e-12)
                )
                best, widest = max(best, _key(gap * gap / curve, k)), max(widest, _key(gap, 0))
            if widest < _key(TOLERANCE, 0):
                return -1
            state[2] = (best & 0xFFFFFFFF) + 1
        i, j = state[1], state[2] - 1
        if slots[j] < 0:
            return j
        first, second = cache[slots[i]], cache[slots[j]]
        curve = max(diagonal[i] + diagonal[j] - 2 * first[j], 1e-12)
        step = min((gaps[i] - gaps[j]) / curve, high[i] - weights[i], weights[j] - low[j])
        weights[i] = high[i] if step == high[i] - weights[i] else weights[i] + step
        weights[j] = low[j] if step == weights[j] - low[j] else weights[j] - step
        for k in range(len(gaps)):
            gaps[k] -= step * (np.float64(first[k]) - np.float64(second[k]))
        state[0], state[2] = state[0] + 1, 0
    return -1
