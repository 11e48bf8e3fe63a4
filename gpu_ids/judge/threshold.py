"""Set a deployed model's threshold, from the scores of training rows that were held out."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri

from gpu_ids.judge.bounds import RISK, rule_of_three
from gpu_ids.judge.rule import ErrorCounts, Rule

DEFAULT = 0.5
"""The score above which a model raises an alarm, unless another threshold is set."""


class HeldOut(NamedTuple):
    """Scores for training rows, each from a model that was fitted without that row."""

    rows: np.ndarray
    """The rows' numbers in the table."""
    labels: np.ndarray
    scores: np.ndarray
    flagged: np.ndarray
    """Whether the model flags each row at its own threshold."""
    distinct_attacks: int
    distinct_benign: int

    def flagged_above(self, threshold: float | None) -> np.ndarray:
        """Whether each row scores above the threshold. None stands for the model's own."""
        return self.flagged if threshold is None else self.scores > threshold

    def counts(self, threshold: float | None = None) -> ErrorCounts:
        flagged = self.flagged_above(threshold)
        is_attack = self.labels > 0
        return ErrorCounts(
            attacks=int(np.count_nonzero(is_attack)),
            benign=int(np.count_nonzero(~is_attack)),
            misses=int(np.count_nonzero(is_attack & ~flagged)),
            false_alarms=int(np.count_nonzero(flagged & ~is_attack)),
        )

    def rates(self, threshold: float | None = None) -> dict[str, Any]:
        counts = self.counts(threshold)
        return {"rows": len(self.labels), "recall": counts.recall, "fpr": counts.fpr}

    def above(self, thresholds: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The share of the masked rows that scores above each threshold."""
        return 1 - np.searchsorted(np.sort(self.scores[rows]), thresholds, "right") / rows.sum()


class Threshold(NamedTuple):
    """The threshold to deploy, and how it did on the held-out rows."""

    value: float | None
    """The score above which a flow is flagged. None keeps the model's own predictions."""
    figures: dict[str, Any]
    """The held-out figures, as a model file stores them."""


def threshold_for(benign_scores: np.ndarray, distinct: int, max_fpr: float) -> float:
    """The lowest threshold whose true false-positive rate is within budget, with 95% confidence.

    It uses the exact binomial (Clopper-Pearson) bound on the ``distinct`` benign rows. If they are
    too few for any threshold to qualify, it is the highest benign score.
    """
    alarms = np.arange(int(distinct * max_fpr) + 1)
    allowed = alarms[bdtr(alarms, distinct, max_fpr) < RISK].max(initial=0) / distinct
    return float(np.sort(benign_scores)[::-1][int(allowed * len(benign_scores))])


def set_threshold(rule: Rule, reduced: HeldOut, full: HeldOut | None) -> Threshold:
    """Set the threshold for the rule's budget or, with none, against the baseline ``full``."""
    if not (reduced.distinct_attacks and reduced.distinct_benign):
        return Threshold(None, {})
    value: float | None
    if rule.max_fpr:
        benign_scores = reduced.scores[reduced.labels == 0]
        value = threshold_for(benign_scores, reduced.distinct_benign, rule.max_fpr)
        return Threshold(value, {"max_fpr": rule.max_fpr} | reduced.rates(value))
    # If the rows are too few to resolve the margins, one or two of them would decide the threshold.
    if (
        full is None
        or rule_of_three(reduced.distinct_attacks) > rule.margin
        or rule_of_three(reduced.distinct_benign) > rule.fpr_margin
    ):
        return Threshold(None, {})
    value, state = _against_baseline(rule, reduced, full)
    context = {"at_default": reduced.rates(), "all_features": full.rates(), "margins": state}
    return Threshold(value, reduced.rates(value) | context)


def _against_baseline(rule: Rule, reduced: HeldOut, full: HeldOut) -> tuple[float | None, str]:
    """A threshold at which the subset satisfies the rule, and a word for how it was found.

    The word is ``kept`` for the model's own threshold, ``matched`` for one with the baseline's
    false-positive rate, ``moved`` for another within the margins, and ``none`` if there is none.
    """
    own, baseline = reduced.counts(), full.counts()
    if not rule.shortfall(own, baseline):
        return None, "kept"
    thresholds = np.unique(np.append(reduced.scores, 0.0))
    recalls = reduced.above(thresholds, reduced.labels > 0)
    fprs = reduced.above(thresholds, reduced.labels == 0)
    if rule.compares_counts:
        matched = float(thresholds[np.argmax(fprs <= baseline.fpr + 1e-12)])
        # The study has applied the stricter ``is_level_once_moved`` on its own test rows.
        if not rule.shortfall(reduced.counts(matched), baseline):
            return matched, "matched"
        if rule.is_within_margins(own, baseline):
            return None, "kept"
    least_recall = baseline.recall - rule.margin
    highest_fpr = baseline.fpr + rule.fpr_margin
    allowed = (recalls >= least_recall) & (fprs <= highest_fpr)
    if not allowed.any():
        return None, "none"

    # A threshold right on a margin would break it on half of all new samples, and the recall that
    # it gives up could be one whole small class. So these preferences narrow the choice in turn,
    # each only if it leaves some threshold.
    z = ndtri(1 - RISK)
    safe_recall = recalls >= least_recall + z * np.sqrt(rule.margin / reduced.distinct_attacks)
    safe_fpr = fprs <= highest_fpr - z * np.sqrt(rule.fpr_margin / reduced.distinct_benign)
    if own.recall >= least_recall:  # its fault is too many false alarms, so those come first
        preferences = [safe_fpr, safe_recall]
    else:
        preferences = [safe_recall, safe_fpr]
        for label in np.unique(full.labels[full.labels > 0]):
            in_class = full.labels == label
            least_class_recall = full.flagged[in_class].mean() - rule.class_margin
            preferences.append(reduced.above(thresholds, in_class) > least_class_recall)
    for preferred in preferences:
        if (allowed & preferred).any():
            allowed &= preferred
    candidates = thresholds[allowed]
    return float(candidates[np.abs(candidates - DEFAULT).argmin()]), "moved"
