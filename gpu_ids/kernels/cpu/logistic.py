"""The loss of logistic regression and its gradient, in one pass over the rows."""

import math

import numpy as np

from gpu_ids.kernels.cpu.jit import any_order, kernel
from gpu_ids.threads import in_parallel, spans


def loss_and_gradient(
    X: np.ndarray, y: np.ndarray, row_weights: np.ndarray, coefficients: np.ndarray
) -> tuple[float, np.ndarray]:
    """Weighted sums over C-ordered rows. ``coefficients`` is (classes, d + 1), the intercepts last;
    with one row, it is the second of two classes, and the first scores 0."""

    def of_part(part: slice) -> tuple[float, np.ndarray]:
        gradient, scores = np.zeros(coefficients.shape), np.empty(len(coefficients))
        return _add(X[part], y[part], row_weights[part], coefficients, scores, gradient), gradient

    losses, gradients = zip(*in_parallel(of_part, spans(len(X), 4096, 16)), strict=True)
    return sum(losses), np.sum(gradients, axis=0)


@any_order
def _dot(row: np.ndarray, coefficients: np.ndarray) -> float:
    total = 0.0
    for j in range(len(row)):
        total += row[j] * coefficients[j]
    return total


@kernel
def _add(
    X: np.ndarray,
    y: np.ndarray,
    row_weights: np.ndarray,
    coefficients: np.ndarray,
    scores: np.ndarray,
    gradient: np.ndarray,
) -> float:
    loss, d, is_binary = 0.0, X.shape[1], len(scores) == 1
    for i in range(len(X)):
        row, true, top = X[i], y[i] - is_binary, 0.0 if is_binary else -np.inf
        for c in range(len(scores)):
            scores[c] = _dot(row, coefficients[c]) + coefficients[c, d]
            top = max(top, scores[c])
        right = scores[true] if true >= 0 else 0.0
        total = math.exp(-top) if is_binary else 0.0
        for c in range(len(scores)):
            scores[c] = math.exp(scores[c] - top)
            total += scores[c]
        loss += row_weights[i] * (top + math.log(total) - right)
        for c in range(len(scores)):
            error, sums = row_weights[i] * (scores[c] / total - (c == true)), gradient[c]
            for j in range(d):
                sums[j] += error * row[j]
            sums[d] += error
    return loss
