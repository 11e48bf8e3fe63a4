"""The arithmetic that decides results, as plain functions that both CPU and CUDA kernels compile.

Sharing it is how the two grow the same forest, find the same neighbours and make the same cuts. No
function here calls another, and those that must agree to the bit contain no multiply-add that the
compiler could fuse.
"""

import math

import numpy as np

ROW_BITS, CLASS_BITS = 26, 10
WEIGHT_SHIFT = ROW_BITS + CLASS_BITS
MAX_ROWS, MAX_CLASSES = 1 << ROW_BITS, 1 << CLASS_BITS
"""A row of a bootstrap sample is packed into one int64, called an *item*: its weight, its class and
its row number, from the high bits to the low."""
ONE_VOTE = 1 << 10
"""When subsets are compared, a tree divides this many points among the classes in its leaf."""


def mix(key: np.uint64, counter: int) -> np.uint64:
    """64 random bits: output number ``counter`` of SplitMix64 started at ``key``."""
    z = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def random_below(bits: np.uint64, limit: int) -> np.int64:
    """A random integer in [0, limit), from the high half of ``bits``. The limit is at most 2³²."""
    return np.int64(((bits >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


def impurity(rows: int, squares: int) -> np.float32:
    """Rows × Gini impurity, from the sum of the squared class counts.

    The subtraction is done in integers, so a nearly pure node keeps its precision.
    """
    return np.float32(rows * rows - squares) / np.float32(rows)


def leaf_share(label: int, rows: int, all_rows: int, prior: float) -> float:
    """A class's probability in a leaf, with a pseudo-count of ``prior`` rows for class 0."""
    return (rows + (prior if label == 0 else 0.0)) / (all_rows + prior)


def midpoint(low: np.float32, high: np.float32) -> np.float32:
    """A float32 threshold t between two values, such that low ≤ t < high."""
    middle = np.float32(0.5 * np.float64(low) + 0.5 * np.float64(high))
    return middle if middle < high else low


Entropy = tuple[float, int, int]
"""An interval's total entropy (rows × class entropy, in nats), rows, and classes present."""


def entropy(low: np.ndarray, high: np.ndarray, n_log_n: np.ndarray) -> Entropy:
    """The ``Entropy`` of the interval between two edges, from cumulative class counts at each."""
    total, rows, present = 0.0, 0, 0
    for c in range(len(low)):
        count = high[c] - low[c]
        total -= n_log_n[count]
        rows += count
        present += count > 0
    return total + n_log_n[rows], rows, present


def passes_mdl_test(whole: Entropy, left: Entropy, right: Entropy, candidates: int) -> bool:
    """Fayyad and Irani's minimum description length (MDL) test of a cut.

    The cut is accepted if n × gain > log(candidates) + log(3ᵏ − 2) − (k H − k₁ H₁ − k₂ H₂), where H
    is the class entropy and k the number of classes in the interval and in its two parts.
    """
    k = whole[2]
    cost = math.log(float(candidates)) + k * math.log(3.0) + math.log1p(-2 * 3.0 ** -float(k))
    cost += left[2] * left[0] / left[1] + right[2] * right[0] / right[1] - k * whole[0] / whole[1]
    return whole[0] - (left[0] + right[0]) > cost


def comes_before(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    """Whether one neighbour ranks before another: by float64 distance, then by row number.

    Distances that differ only by the rounding error of a reordered sum count as a tie.
    """
    tied = (
        distance * (1 - 2.0**-49) <= other_distance and other_distance * (1 - 2.0**-49) <= distance
    )
    return row < other_row if tied else distance < other_distance
