"""Filters that score a table of a feature's intervals against the class."""

import numpy as np

from gpu_ids.selection.base import Filter, Training
from gpu_ids.selection.tables import chi_squared, information_gain, nominal_table


class IntervalFilter(Filter):
    """Fitted, ``cut_points_`` holds each column's cuts; a value equal to one falls below it."""

    stage = "mdl"

    def _tables(self, training: Training) -> list[np.ndarray]:
        X, y, classes, to_host = training.X, training.y, training.classes, training.device.to_host
        numeric = iter(
            self.engine([X[:, j] for j in np.flatnonzero(~training.nominal)], y, classes)
        )
        found = [
            (np.empty(0), nominal_table(to_host(X[:, j]), y, classes)) if nominal else next(numeric)
            for j, nominal in enumerate(training.nominal)
        ]
        self.cut_points_ = [cuts for cuts, _ in found]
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

    stage = "bins"

    def _scores(self, training: Training) -> np.ndarray:
        return np.array([information_gain(table) for table in self._tables(training)]) * np.log(2)
