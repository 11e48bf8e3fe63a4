"""Set a deployed model's threshold, from the scores of training rows that were held out."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri

from gpu_ids.judge.bounds import RISK, unseen_share
from gpu_ids.judge.rule import ErrorCounts, Rule

DEFAULT = 0.5


class HeldOut(NamedTuple):
    """What models that were fitted to other rows said of these rows."""

    rows: np.ndarray
    """Their numbers in the table."""
    labels: np.ndarray
    scores: np.ndarray
    flagged: np.ndarray
    """The models' own calls."""
    distinct_attacks: int
    distinct_benign: int

    def flagged_above(self, threshold: float | None) -> np.ndarray:
        """The rows above that threshold; with None, those that the models flag themselves."""
        return self.flagged if threshold is None else self.scores > threshold

    def counts(self, threshold: float | None = None) -> ErrorCounts:
        flagged, attack = self.flagged_above(threshold), self.labels > 0
        sizes = (attack, ~attack, attack & ~flagged, flagged & ~attack)
        attacks, benign, misses, false_alarms = (int(np.count_nonzero(each)) for each in sizes)
        return ErrorCounts(attacks, benign, misses, false_alarms)

    def rates(self, threshold: float | None = None) -> dict[str, Any]:
        counts = self.counts(threshold)
        return {"rows": len(self.labels), "recall": counts.recall, "fpr": counts.fpr}

    def above(self, thresholds: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The share of the masked rows that scores above each threshold."""
        return 1 - np.searchsorted(np.sort(self.scores[rows]), thresholds, "right") / rows.sum()


class Threshold(NamedTuple):
    value: float | None
    """None leaves the model's own calls as they are."""
    figures: dict[str, Any]
    """The held-out figures, as a model file stores them."""


def threshold_for(benign_scores: np.ndarray, distinct: int, max_fpr: float) -> float:
    """The lowest threshold whose true false-positive rate is within the budget with 95% confidence,
    by the exact binomial bound on the ``distinct`` benign rows."""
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
    # With fewer rows than can show the margins, one or two of them would move the threshold.
    if (
        full is None
        or unseen_share(reduced.distinct_attacks) > rule.margin
        or unseen_share(reduced.distinct_benign) > rule.fpr_margin
    ):
        return Threshold(None, {})
    value, state = _against_baseline(rule, reduced, full)
    context = {"at_default": reduced.rates(), "all_features": full.rates(), "margins": state}
    return Threshold(value, reduced.rates(value) | context)


def _against_baseline(rule: Rule, reduced: HeldOut, full: HeldOut) -> tuple[float | None, str]:
    """The threshold, and whether it was ``kept``, ``matched``, ``moved``, or ``none`` would do."""
    own, baseline = reduced.counts(), full.counts()
    if not rule.shortfall(own, baseline):
        return None, "kept"
    thresholds = np.unique(np.append(reduced.scores, 0.0))
    recalls = reduced.above(thresholds, reduced.labels > 0)
    fprs = reduced.above(thresholds, reduced.labels == 0)
    if rule.compares_counts:
        matched = float(thresholds[np.argmax(fprs <= baseline.fpr + 1e-12)])
        # The study has found it level there on its own rows; these only have to agree roughly.
        if not rule.shortfall(reduced.counts(matched), baseline):
            return matched, "matched"
        if rule.is_within_margins(own, baseline):
            return None, "kept"
    least, most = baseline.recall - rule.margin, baseline.fpr + rule.fpr_margin
    fits = (recalls >= least) & (fprs <= most)
    if not fits.any():
        return None, "none"

    # Right on a margin, new rows would break it every other time; and all that may be lost could
    # be one small class. So the threshold goes on a little, as far as there is room.
    z = ndtri(1 - RISK)
    wishes = [
        recalls >= least + z * np.sqrt(rule.margin / reduced.distinct_attacks),
        fprs <= most - z * np.sqrt(rule.fpr_margin / reduced.distinct_benign),
    ]
    if own.recall >= least:  # it is too eager, so the false positives come first
        wishes.reverse()
    else:
        for c in np.unique(full.labels[full.labels > 0]):
            rows = full.labels == c
            floor = full.flagged[rows].mean() - rule.class_margin
            wishes.append(reduced.above(thresholds, rows) > floor)
    for wish in wishes:
        if (fits & wish).any():
            fits &= wish
    return float(thresholds[fits][np.abs(thresholds[fits] - DEFAULT).argmin()]), "moved"
