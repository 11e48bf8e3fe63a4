"""ROC and precision-recall curves at fixed points, so that several fits can be averaged."""

import numpy as np
import pandas as pd

FPR_POINTS = np.unique(np.append(np.geomspace(1e-4, 0.1, 46), np.linspace(0.1, 1, 31)).round(8))
RECALL_POINTS = np.unique(np.append(np.linspace(0.02, 0.9, 45), np.linspace(0.9, 1, 21)).round(8))


def flagged(
    attack: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The true and the false positives with the threshold at each distinct score, highest first."""
    ranks, distinct = pd.factorize(scores, sort=True, use_na_sentinel=False)
    counts = np.bincount(2 * ranks + attack, weights, 2 * len(distinct)).reshape(-1, 2)
    at_least = counts[::-1].cumsum(axis=0, dtype=float)
    return at_least[:, 1], at_least[:, 0]


def curves(
    attack: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Recall at ``FPR_POINTS``, and precision at ``RECALL_POINTS``.

    The result is empty unless the rows have both attacks and benign flows.
    """
    tp, fp = flagged(attack, scores, weights)
    if not (tp[-1] and fp[-1]):
        return {}
    reaching = np.searchsorted(tp / tp[-1], RECALL_POINTS)
    return {
        "roc": np.interp(FPR_POINTS, np.append(0, fp / fp[-1]), np.append(0, tp / tp[-1])),
        "pr": (tp / (tp + fp))[reaching],
    }
