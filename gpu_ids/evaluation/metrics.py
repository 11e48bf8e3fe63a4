"""Detection figures. Class 0 is benign. An undefined ratio is NaN, never 0."""

import math

import numpy as np

from gpu_ids.evaluation.curves import flagged

COUNTS = ("tp", "fp", "tn", "fn")
UNCLASSIFIED = ("unclassified_attacks", "unclassified_benign")
"""Rows that a model had no answer for. They raise no alarm, so they are among fn and tn."""
RATES = (
    "accuracy",
    "precision",
    "recall",
    "f1",
    "fpr",
    "mcc",
    "roc_auc",
    "pr_auc",
    "attack_recall",
)
OPERATING = (
    "recall_at_1pct_fpr",
    "recall_at_0.1pct_fpr",
    "false_alarms_per_10k",
    "precision_at_1pct_attacks",
)
"""What an operator would ask. Always attack against benign."""


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def measure(
    truth: np.ndarray, predicted: np.ndarray, scores: np.ndarray, multiclass: bool
) -> dict[str, float]:
    """``COUNTS``, ``RATES`` and ``OPERATING``, from class numbers and each row's attack score.

    With ``multiclass``, precision, recall and F1 are means over the classes for which they are
    defined, and accuracy and MCC judge the exact class. The rest is always attack against benign.
    """
    classes = int(max(truth.max(), predicted.max(), 1)) + 1
    confusion = np.bincount(truth * classes + predicted, minlength=classes**2)
    return from_counts(confusion.reshape(classes, classes), *flagged(truth > 0, scores), multiclass)


def from_counts(
    confusion: np.ndarray, attacks_above: np.ndarray, benign_above: np.ndarray, multiclass: bool
) -> dict[str, float]:
    """The same from (true, called) counts, and the rows flagged as the threshold falls."""
    actual, called = (confusion.sum(axis=axis).astype(float) for axis in (1, 0))
    right, n, tn = confusion.diagonal(), int(confusion.sum()), int(confusion[0, 0])
    fp, fn = int(actual[0]) - tn, int(called[0]) - tn
    tp = n - tn - fp - fn
    judged = slice(0 if multiclass else 1, None)

    def mean(parts: np.ndarray, wholes: np.ndarray) -> float:
        defined = wholes[judged] > 0
        return ratio((parts[judged][defined] / wholes[judged][defined]).sum(), defined.sum())

    spread = math.sqrt((n**2 - (called**2).sum()) * (n**2 - (actual**2).sum()))
    return {
        **dict(zip(COUNTS, (tp, fp, tn, fn), strict=True)),
        "accuracy": ratio(right.sum(), n),
        "precision": mean(right, called),
        "recall": mean(right, actual),
        "f1": mean(2 * right, actual + called),
        "fpr": ratio(fp, fp + tn),
        "mcc": ratio(right.sum() * n - (actual * called).sum(), spread),
        **_areas(attacks_above, benign_above),
        "attack_recall": ratio(tp, tp + fn),
        "false_alarms_per_10k": 10_000 * ratio(fp, fp + tn),
        "precision_at_1pct_attacks": ratio(
            ratio(tp, tp + fn), ratio(tp, tp + fn) + 99 * ratio(fp, fp + tn)
        ),
    }


def _areas(tp: np.ndarray, fp: np.ndarray) -> dict[str, float]:
    """The area under the ROC curve, average precision, and two points on the curve."""
    new_tp, new_fp = np.diff(tp, prepend=0), np.diff(fp, prepend=0)

    def recall_at(one_in: int) -> float:
        """With fewer benign flows than that, such a rate cannot be seen."""
        return ratio(tp[fp * one_in <= fp[-1]].max(initial=0), tp[-1] * (fp[-1] >= one_in))

    return {
        "recall_at_1pct_fpr": recall_at(100),
        "recall_at_0.1pct_fpr": recall_at(1000),
        "roc_auc": ratio((new_fp * (tp - new_tp / 2)).sum(), tp[-1] * fp[-1]),
        "pr_auc": ratio((new_tp * tp / (tp + fp)).sum(), tp[-1]),
    }
