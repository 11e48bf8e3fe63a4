"""ROC and precision-recall curves at fixed points, so that several fits can be averaged."""

import numpy as np

FPR_POINTS = np.unique(np.append(np.geomspace(1e-4, 0.1, 46), np.linspace(0.1, 1, 31)).round(8))
RECALL_POINTS = np.unique(np.append(np.linspace(0.02, 0.9, 45), np.linspace(0.9, 1, 21)).round(8))


def flagged(attack: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true and the false positives with the threshold at each distinct score, highest first."""
    thresholds = np.unique(scores)[::-1]

    def count_at_least(values: np.ndarray) -> np.ndarray:
        return len(values) - np.searchsorted(np.sort(values), thresholds).astype(float)

    return count_at_least(scores[attack]), count_at_least(scores[~attack])


def curves(attack: np.ndarray, scores: np.ndarray) -> dict[str, np.ndarray]:
    """Recall at ``FPR_POINTS``, and precision at ``RECALL_POINTS``.

    The result is empty unless the rows have both attacks and benign flows.
    """
    tp, fp = flagged(attack, scores)
    if not (tp[-1] and fp[-1]):
        return {}
    reaching = np.searchsorted(tp / tp[-1], RECALL_POINTS)
    return {
        "roc": np.interp(FPR_POINTS, np.append(0, fp / fp[-1]), np.append(0, tp / tp[-1])),
        "pr": (tp / (tp + fp))[reaching],
    }
