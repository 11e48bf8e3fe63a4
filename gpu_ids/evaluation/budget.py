"""The threshold that keeps false alarms within a budget."""

import numpy as np
from scipy.special import bdtr

from gpu_ids.evaluation.matched import RISK


def threshold_for(benign_scores: np.ndarray, distinct: int, max_fpr: float) -> float:
    """The lowest score that so few benign rows pass that their true share is surely in bounds."""
    alarms = np.arange(int(distinct * max_fpr) + 1)
    allowed = alarms[bdtr(alarms, distinct, max_fpr) < RISK].max(initial=0) / distinct
    return float(np.sort(benign_scores)[::-1][int(allowed * len(benign_scores))])
