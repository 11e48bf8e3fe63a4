"""Filters that discretise each feature, and score its contingency table with the class.

MDL intervals are Fayyad and Irani's, which are cut by the minimum description length principle.
"""

import numpy as np

from gpu_ids.selection.base import Filter, Training
from gpu_ids.selection.tables import chi_squared, information_gain


class IntervalFilter(Filter):
    """A filter that first cuts each feature into intervals.

    Once fitted, ``cut_points_`` holds each column's cuts. A value equal to a cut falls below it.
    """

    needs = ("mdl",)

    def _tables(self, training: Training) -> list[np.ndarray]:
        found = self.engine(training.X, training.nominal, training.y, training.classes)
        self.cut_points_ = [
            np.empty(0) if nominal else cuts
            for (cuts, _), nominal in zip(found, training.nominal, strict=True)
        ]
        return [table for _, table in found]


class InfoGain(IntervalFilter):
    """Information gain, in bits, on MDL intervals."""

    def _scores(self, training: Training) -> np.ndarray:
        return np.array([information_gain(table) for table in self._tables(training)])


class ChiSquared(IntervalFilter):
    """Pearson's chi-squared statistic on MDL intervals."""

    def _scores(self, training: Training) -> np.ndarray:
        return np.array([chi_squared(table) for table in self._tables(training)])


class MutualInformation(IntervalFilter):
    """Mutual information with the class, in nats, on bins that ignore the class."""

    needs = ("bins",)

    def _scores(self, training: Training) -> np.ndarray:
        return np.array([information_gain(table) for table in self._tables(training)]) * np.log(2)
