"""Feature selection by each feature's correlation with the label."""

import numpy as np

from gpu_ids.device import HOST
from gpu_ids.selection.base import Filter, Training
from gpu_ids.selection.tables import chi_squared, nominal_table
from gpu_ids.threads import in_parallel


class Correlation(Filter):
    """The absolute value of Pearson's correlation with the label.

    With more than two classes the score is the correlation ratio η, and for a nominal feature it is
    Cramér's V. Both equal |r| where r is defined, and neither depends on how classes or categories
    are numbered.
    """

    def _scores(self, training: Training) -> np.ndarray:
        X = training.on(HOST)
        y = training.y
        sizes = np.bincount(y)

        def score(j: int) -> float:
            column = X[:, j].astype(np.float64)
            if column.min() == column.max() or np.count_nonzero(sizes) < 2:
                return 0.0
            if training.nominal[j]:
                table = nominal_table(column, y, len(sizes))
                freedom = min(table.any(axis=1).sum(), np.count_nonzero(sizes)) - 1
                return float(np.sqrt(chi_squared(table) / len(y) / freedom))
            column /= np.abs(column).max()  # so that squares cannot overflow
            column -= column.mean()
            between = (np.bincount(y, column) ** 2 / np.maximum(sizes, 1)).sum()
            return float(np.sqrt(between / (column**2).sum()))

        return np.array(in_parallel(score, range(X.shape[1])))
