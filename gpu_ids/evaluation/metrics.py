"""Detection metrics, such as recall and F1. Class 0 is benign. An undefined ratio is NaN."""

import math
from collections.abc import Callable

import numpy as np

from gpu_ids.evaluation.curves import flagged

COUNTS = ("tp", "fp", "tn", "fn")
UNCLASSIFIED = ("unclassified_attacks", "unclassified_benign")
"""The columns that count rows for which a model had no answer. Those are among fn and tn too."""


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


class Confusion:
    """A detector's counts on the test rows, from which every metric is computed."""

    def __init__(
        self, matrix: np.ndarray, tp_curve: np.ndarray, fp_curve: np.ndarray, multiclass: bool
    ) -> None:
        """``matrix`` counts the rows by (true, predicted) class.

        The curves count the attacks and the benign flows that are flagged as the threshold falls.
        """
        self.actual = matrix.sum(axis=1).astype(float)
        self.predicted = matrix.sum(axis=0).astype(float)
        self.correct = matrix.diagonal()
        self.rows = int(matrix.sum())
        self.tn = matrix[0, 0]
        self.fp = int(self.actual[0]) - self.tn
        self.fn = int(self.predicted[0]) - self.tn
        self.tp = self.rows - self.tn - self.fp - self.fn
        self.recall = ratio(self.tp, self.tp + self.fn)
        self.fpr = ratio(self.fp, self.fp + self.tn)
        self._tp_curve = tp_curve
        self._fp_curve = fp_curve
        self._multiclass = multiclass

    def class_mean(self, parts: np.ndarray, wholes: np.ndarray) -> float:
        """The ratio parts ÷ wholes for the attack class, or its macro mean if multi-class.

        As in scikit-learn, the mean is over the classes that were tested or predicted, and a class
        that was never predicted has a precision of 0.
        """
        if not self._multiclass:
            return ratio(parts[1], wholes[1])
        return float((parts / np.maximum(wholes, 1))[self.actual + self.predicted > 0].mean())

    def mcc(self) -> float:
        """The Matthews correlation coefficient, in its multi-class form."""
        n, actual, predicted = self.rows, self.actual, self.predicted
        spread = math.sqrt((n**2 - (predicted**2).sum()) * (n**2 - (actual**2).sum()))
        return ratio(self.correct.sum() * n - (actual * predicted).sum(), spread)

    def roc_auc(self) -> float:
        """The area under the ROC curve, by the trapezoid rule."""
        tp, fp = self._tp_curve, self._fp_curve
        heights = tp - np.diff(tp, prepend=0) / 2
        return ratio((np.diff(fp, prepend=0) * heights).sum(), tp[-1] * fp[-1])

    def average_precision(self) -> float:
        tp, fp = self._tp_curve, self._fp_curve
        return ratio((np.diff(tp, prepend=0) * tp / (tp + fp)).sum(), tp[-1])

    def recall_at(self, one_in: int) -> float:
        """The best recall with at most one false alarm in that many benign flows.

        It is NaN if there are fewer benign flows than that.
        """
        tp, fp = self._tp_curve, self._fp_curve
        if fp[-1] < one_in:
            return math.nan
        return ratio(tp[fp * one_in <= fp[-1]].max(initial=0), tp[-1])


METRICS: dict[str, Callable[[Confusion], float]] = {
    "accuracy": lambda counts: ratio(counts.correct.sum(), counts.rows),
    "precision": lambda counts: counts.class_mean(counts.correct, counts.predicted),
    "recall": lambda counts: counts.class_mean(counts.correct, counts.actual),
    "f1": lambda counts: counts.class_mean(2 * counts.correct, counts.actual + counts.predicted),
    "fpr": lambda counts: counts.fpr,
    "mcc": Confusion.mcc,
    "roc_auc": Confusion.roc_auc,
    "pr_auc": Confusion.average_precision,
    "attack_recall": lambda counts: counts.recall,
    "recall_at_1pct_fpr": lambda counts: counts.recall_at(100),
    "recall_at_0.1pct_fpr": lambda counts: counts.recall_at(1000),
    "false_alarms_per_10k": lambda counts: 10_000 * counts.fpr,
    "precision_at_1pct_attacks": lambda counts: ratio(
        counts.recall, counts.recall + 99 * counts.fpr
    ),
}
"""The metrics by name. Each is a column of the results and of the summary."""


def measure(
    truth: np.ndarray,
    predicted: np.ndarray,
    scores: np.ndarray,
    multiclass: bool,
    weights: np.ndarray | None = None,
) -> dict[str, float]:
    """Compute ``COUNTS`` and ``METRICS`` from class numbers and each row's attack score.

    With ``multiclass``, precision, recall and F1 are means over the classes, and accuracy and MCC
    judge the exact class. The rest is always attack against benign. If the rows are a sample,
    ``weights`` says how many each stands for.
    """
    classes = int(max(truth.max(), predicted.max(), 1)) + 1
    matrix = confusion_matrix(truth, predicted, classes, weights)
    return figures_of(Confusion(matrix, *flagged(truth > 0, scores, weights), multiclass))


def confusion_matrix(
    truth: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray | None
) -> np.ndarray:
    """Count the rows by (true, predicted) class, to the nearest whole number if weighted."""
    counts = np.bincount(truth * classes + predicted, weights, classes**2)
    return np.rint(counts).astype(np.int64).reshape(classes, classes)


def figures_of(counts: Confusion) -> dict[str, float]:
    """The values of ``COUNTS`` and ``METRICS``, by name."""
    figures: dict[str, float] = {name: int(getattr(counts, name)) for name in COUNTS}
    return figures | {name: metric(counts) for name, metric in METRICS.items()}
