"""The loss of logistic regression and its gradient, in one pass over the rows."""

import math

import numpy as np

from gpu_ids.kernels.cpu.jit import kernel, vectorised_sum
from gpu_ids.threads import in_parallel, spans


def loss_and_gradient(
    X: np.ndarray, y: np.ndarray, row_weights: np.ndarray, coefficients: np.ndarray
) -> tuple[float, np.ndarray]:
    """The weighted sum of the cross-entropy over C-ordered rows, and its gradient.

    ``coefficients`` is (classes, d + 1), with the intercepts last. For two classes it has one row,
    for the second class, and the first class scores 0.
    """

    def of_part(part: slice) -> tuple[float, np.ndarray]:
        gradient = np.zeros(coefficients.shape)
        scores = np.empty(len(coefficients))
        return _accumulate(
            X[part], y[part], row_weights[part], coefficients, scores, gradient
        ), gradient

    losses, gradients = zip(*in_parallel(of_part, spans(len(X), 4096, 16)), strict=True)
    return sum(losses), np.sum(gradients, axis=0)


@vectorised_sum
def _dot(row: np.ndarray, coefficients: np.ndarray) -> float:
    total = 0.0
    for j in range(len(row)):
        total += row[j] * coefficients[j]
    return total


@kernel
def _accumulate(
    X: np.ndarray,
    y: np.ndarray,
    row_weights: np.ndarray,
    coefficients: np.ndarray,
    scores: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Add these rows' gradient to ``gradient``, and return their loss."""
    loss = 0.0
    d = X.shape[1]
    is_binary = len(scores) == 1
    for i in range(len(X)):
        row = X[i]
        true_class = y[i] - 1 if is_binary else y[i]  # -1 is the class that has no coefficients
        max_score = (
            0.0 if is_binary else -np.inf
        )  # subtracted from the scores, so exp cannot overflow
        for c in range(len(scores)):
            scores[c] = _dot(row, coefficients[c]) + coefficients[c, d]
            max_score = max(max_score, scores[c])
        true_score = scores[true_class] if true_class >= 0 else 0.0
        total = math.exp(-max_score) if is_binary else 0.0
        for c in range(len(scores)):
            scores[c] = math.exp(scores[c] - max_score)
            total += scores[c]
        loss += row_weights[i] * (max_score + math.log(total) - true_score)
        for c in range(len(scores)):
            error = row_weights[i] * (scores[c] / total - (c == true_class))
            sums = gradient[c]
            for j in range(d):
                sums[j] += error * row[j]
            sums[d] += error
    return loss
