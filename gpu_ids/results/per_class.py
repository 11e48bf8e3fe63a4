"""``per_class.csv``: recall on each kind of attack, full against reduced."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import bdtr

from gpu_ids.evaluation.folds import Fold
from gpu_ids.pipeline.table import Table

COLUMNS = (
    "backend", "selection", "model", "level", "class", "rows", "distinct_rows", "in_training",
    "recall", "recall_full", "delta_recall", "lost",
)  # fmt: skip


class ByClass:
    """Pools the attacks that some folds tested."""

    def __init__(self, table: Table, folds: list[Fold]) -> None:
        self._folds, self._table = folds, table
        self._times = np.sum([fold.is_test for fold in folds], axis=0)
        trained = np.zeros(len(table.class_names), bool)
        for fold in folds:
            learned, tested = (
                np.bincount(table.labels[rows], minlength=len(trained)) > 0
                for rows in (fold.train, fold.test)
            )
            trained |= learned & tested
        kinds = {("class", name): [c] for c, name in enumerate(table.class_names) if c}
        if len(set(table.families[1:])) < len(table.families) - 1:
            for c, family in enumerate(table.families[1:], 1):
                kinds.setdefault(("family", family), []).append(c)
        attacks = np.flatnonzero((self._times > 0) & (table.labels > 0))
        self._kinds = []
        for (level, name), classes in kinds.items():
            if len(rows := attacks[np.isin(table.labels[attacks], classes)]):
                groups = np.unique(table.groups[rows], return_inverse=True)[1]
                facts = {
                    "level": level,
                    "class": name,
                    "rows": len(rows),
                    "distinct_rows": int(groups.max()) + 1,
                }
                self._kinds.append(
                    (facts | {"in_training": bool(trained[classes].any())}, rows, groups)
                )

    def compare(
        self, reduced: list[np.ndarray], full: list[np.ndarray]
    ) -> Iterator[dict[str, Any]]:
        """A row for each class and family, from each fold's predictions."""
        ours, theirs = self._caught(reduced), self._caught(full)
        for facts, rows, groups in self._kinds:
            recall, recall_full = ours[rows].mean(), theirs[rows].mean()
            change = np.bincount(groups, ours[rows] - theirs[rows])
            lost = is_lost(recall_full - recall, int((change < 0).sum()), int((change > 0).sum()))
            figures = {
                "recall": recall,
                "recall_full": recall_full,
                "delta_recall": recall - recall_full,
            }
            yield facts | figures | {"lost": lost}

    def _caught(self, predictions: list[np.ndarray]) -> np.ndarray:
        """For each row, the share of the fits that flagged it."""
        flags = np.zeros(len(self._times))
        for fold, predicted in zip(self._folds, predictions, strict=True):
            flags[fold.is_test] += predicted > 0
        return flags / np.maximum(self._times, 1)


def is_lost(fall: float, worse: int, better: int) -> bool:
    """From the fall in recall, and the distinct rows that are caught less and more often.

    Ten points count if a sign test agrees. A class too small for that test must lose half.
    """
    return bool(
        (fall >= 0.1 and bdtr(better, worse + better, 0.5) < 0.05) or (fall >= 0.5 and worse >= 3)
    )
