"""Detection figures. Class 0 is benign. An undefined ratio is NaN, never 0."""

import math
from collections.abc import Callable

import numpy as np

from gpu_ids.evaluation.curves import flagged

COUNTS = ("tp", "fp", "tn", "fn")
UNCLASSIFIED = ("unclassified_attacks", "unclassified_benign")
"""Rows that a model had no answer for. They raise no alarm, so they are among fn and tn."""


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


class Calls:
    """What a detector said of the test rows: (true, called) counts, and the attacks and the benign
    flows that are flagged as the threshold falls."""

    def __init__(
        self, confusion: np.ndarray, attacks: np.ndarray, benign: np.ndarray, multiclass: bool
    ) -> None:
        self.actual, self.called = (confusion.sum(axis=axis).astype(float) for axis in (1, 0))
        self.right, self.rows, self.tn = confusion.diagonal(), int(confusion.sum()), confusion[0, 0]
        self.fp, self.fn = int(self.actual[0]) - self.tn, int(self.called[0]) - self.tn
        self.tp = self.rows - self.tn - self.fp - self.fn
        self.recall, self.fpr = ratio(self.tp, self.tp + self.fn), ratio(self.fp, self.fp + self.tn)
        self._attacks, self._benign, self._multiclass = attacks, benign, multiclass

    def class_mean(self, parts: np.ndarray, wholes: np.ndarray) -> float:
        """Of the attacks; or with several classes, over those that were tested or called, as in
        scikit-learn. One that was never called then has a precision of 0."""
        if not self._multiclass:
            return ratio(parts[1], wholes[1])
        return float((parts / np.maximum(wholes, 1))[self.actual + self.called > 0].mean())

    def mcc(self) -> float:
        n, actual, called = self.rows, self.actual, self.called
        spread = math.sqrt((n**2 - (called**2).sum()) * (n**2 - (actual**2).sum()))
        return ratio(self.right.sum() * n - (actual * called).sum(), spread)

    def roc_auc(self) -> float:
        tp, fp = self._attacks, self._benign
        heights = tp - np.diff(tp, prepend=0) / 2
        return ratio((np.diff(fp, prepend=0) * heights).sum(), tp[-1] * fp[-1])

    def average_precision(self) -> float:
        tp, fp = self._attacks, self._benign
        return ratio((np.diff(tp, prepend=0) * tp / (tp + fp)).sum(), tp[-1])

    def recall_at(self, one_in: int) -> float:
        """With fewer benign flows than that, such a rate cannot be seen."""
        tp, fp = self._attacks, self._benign
        return ratio(tp[fp * one_in <= fp[-1]].max(initial=0), tp[-1] * (fp[-1] >= one_in))


METRICS: dict[str, Callable[[Calls], float]] = {
    "accuracy": lambda calls: ratio(calls.right.sum(), calls.rows),
    "precision": lambda calls: calls.class_mean(calls.right, calls.called),
    "recall": lambda calls: calls.class_mean(calls.right, calls.actual),
    "f1": lambda calls: calls.class_mean(2 * calls.right, calls.actual + calls.called),
    "fpr": lambda calls: calls.fpr,
    "mcc": Calls.mcc,
    "roc_auc": Calls.roc_auc,
    "pr_auc": Calls.average_precision,
    "attack_recall": lambda calls: calls.recall,
    "recall_at_1pct_fpr": lambda calls: calls.recall_at(100),
    "recall_at_0.1pct_fpr": lambda calls: calls.recall_at(1000),
    "false_alarms_per_10k": lambda calls: 10_000 * calls.fpr,
    "precision_at_1pct_attacks": lambda calls: ratio(calls.recall, calls.recall + 99 * calls.fpr),
}
"""Each becomes a column of the results and of the summary."""


def measure(
    truth: np.ndarray, predicted: np.ndarray, scores: np.ndarray, multiclass: bool
) -> dict[str, float]:
    """``COUNTS`` and ``METRICS``, from class numbers and each row's attack score.

    With ``multiclass``, precision, recall and F1 are means over the classes, and accuracy and MCC
    judge the exact class. The rest is always attack against benign.
    """
    classes = int(max(truth.max(), predicted.max(), 1)) + 1
    confusion = np.bincount(truth * classes + predicted, minlength=classes**2)
    return figures_of(
        Calls(confusion.reshape(classes, -1), *flagged(truth > 0, scores), multiclass)
    )


def figures_of(calls: Calls) -> dict[str, float]:
    counts = {name: int(getattr(calls, name)) for name in COUNTS}
    return counts | {name: metric(calls) for name, metric in METRICS.items()}
