"""The detection metrics, against scikit-learn and small worked examples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from gpu_ids.evaluation.metrics import measure

OPERATING = """recall_at_1pct_fpr recall_at_0.1pct_fpr false_alarms_per_10k
precision_at_1pct_attacks""".split()


@given(classes=st.integers(2, 7), seed=st.integers(0, 999))
def test_every_figure_is_scikit_learns(classes, seed):
    rng = np.random.default_rng(seed)
    truth = np.append([0, 1], rng.integers(classes, size=30))
    predicted = np.append(
        [1, 0], np.where(rng.random(30) < 0.5, truth[2:], rng.integers(classes, size=30))
    )
    scores = rng.integers(6, size=32) / 5
    average = "macro" if classes > 2 else "binary"
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, predicted, average=average, zero_division=0
    )
    tn, fp, fn, tp = metrics.confusion_matrix(truth > 0, predicted > 0).ravel()
    assert measure(truth, predicted, scores, classes > 2) == pytest.approx(
        {
            **{"tp": tp, "fp": fp, "tn": tn, "fn": fn},
            **{"precision": precision, "recall": recall, "f1": f1},
            "accuracy": metrics.accuracy_score(truth, predicted),
            "fpr": fp / (fp + tn),
            "mcc": metrics.matthews_corrcoef(truth, predicted),
            "roc_auc": metrics.roc_auc_score(truth > 0, scores),
            "pr_auc": metrics.average_precision_score(truth > 0, scores),
            "attack_recall": tp / (tp + fn),
            "false_alarms_per_10k": 1e4 * fp / (fp + tn),
            "precision_at_1pct_attacks": metrics.precision_score(
                truth > 0,
                predicted > 0,
                sample_weight=np.where(truth, 1 / (tp + fn), 99 / (fp + tn)),
            ),
            **dict.fromkeys(OPERATING[:2], np.nan),  # too few benign flows
        },
        nan_ok=True,
    )


def test_a_class_that_is_never_predicted_counts_as_zero_in_macro_precision():
    truth, predicted = np.array([0, 0, 1, 1, 2, 3]), np.array([0, 0, 1, 1, 1, 1])
    assert measure(truth, predicted, predicted, True)["precision"] == (1 + 0.5 + 0 + 0) / 4


def test_recall_at_a_false_positive_rate_is_read_off_the_roc_curve():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=9000)
    scores = rng.normal(2 * truth).round(1)
    fpr, tpr, _ = metrics.roc_curve(truth, scores, drop_intermediate=False)
    found = measure(truth, truth, scores, False)
    assert [found[name] for name in OPERATING[:2]] == [
        tpr[fpr <= most].max() for most in (0.01, 0.001)
    ]


def test_an_undefined_ratio_is_empty_not_zero():
    def undefined(truth, predicted):
        found = measure(np.array(truth), np.array(predicted), np.zeros(2), False)
        return {name for name, value in found.items() if np.isnan(value)} - set(OPERATING)

    assert undefined([0, 1], [0, 0]) == {"precision", "mcc"}
    assert undefined([1, 1], [0, 1]) == {"fpr", "mcc", "roc_auc"}
    assert undefined([0, 0], [0, 1]) == {"recall", "attack_recall", "mcc", "roc_auc", "pr_auc"}
