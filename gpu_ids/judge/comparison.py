"""Compare a subset's detector with the baseline's, from their scores on the same test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpu_ids.judge import bounds
from gpu_ids.judge.bounds import Bounds, Design
from gpu_ids.judge.classes import AttackClasses
from gpu_ids.judge.roc import Point, Roc, Scores, Sides
from gpu_ids.judge.rule import ErrorCounts, Rule, is_level_once_moved
from gpu_ids.judge.verdict import Evidence, Verdict, benign_needed, judge

KEPT, MOVED, NO_THRESHOLD = "kept", "moved", "none"
"""Whether a subset keeps the rule at its own threshold, at another, or at none."""


class Predictions(NamedTuple):
    """What a detector said of its test rows, with an entry for each fit."""

    classes: Sequence[np.ndarray]
    scores: Sequence[Scores]


class TestedRows:
    """The rows that some fits tested, with their true classes."""

    __test__ = False  # despite its name, pytest must not collect it

    def __init__(
        self,
        tests: Sequence[np.ndarray],
        labels: np.ndarray,
        targets: np.ndarray,
        groups: np.ndarray,
        class_names: Sequence[str],
    ) -> None:
        """``labels`` number the named classes, and ``targets`` those that a model predicts."""
        self.sides = Sides.of(tests, labels, groups)
        self.classes = AttackClasses(self.sides.attacks, labels)
        self.class_names = [class_names[number] for number in self.classes.numbers]
        self.distinct_flows = int(groups.max()) + 1
        """The distinct rows in all, training rows included."""
        self._targets = targets[self.sides.attacks.rows]
        self._rows = [int(np.count_nonzero(np.bincount(side.rows))) for side in self.sides]

    def counts(self, recall: float, fpr: float) -> ErrorCounts:
        attacks, benign = self._rows
        return ErrorCounts.of_rates(attacks, benign, recall, fpr)

    def named_rightly(self, predictions: Predictions) -> np.ndarray:
        """For each tested attack, 1 if it was predicted as its own class."""
        return (self.sides.attacks.gather(predictions.classes) == self._targets).astype(float)


class Measurement(NamedTuple):
    """A detector at one threshold."""

    point: Point
    counts: ErrorCounts
    scores: np.ndarray
    """The score of each tested attack."""
    named_rightly: np.ndarray | None
    """As ``TestedRows.named_rightly``, for a multi-class model."""


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    evidence: Evidence
    matched_fpr: float
    """The false-positive rate at which the two ROC curves are compared."""
    matched_recall: Bounds
    threshold: str
    reduced: ErrorCounts
    full: ErrorCounts
    """Both are counted at the thresholds that the verdict rests on."""
    caught: tuple[np.ndarray, ...]
    """At those thresholds, whether the subset and the baseline flag each tested attack."""
    allow_for_seeds: bool
    lost: list[str]
    """The attack classes that the subset surely loses, worst first."""
    poorer: dict[str, str]
    """The classes that it catches less well, lost ones included, each with its figures in words."""

    @property
    def is_level(self) -> bool:
        """Whether the measured figures keep the rule, whatever their confidence bounds."""
        return not self.evidence.shortfall and self.threshold != NO_THRESHOLD


def compare(
    rule: Rule,
    tested: TestedRows,
    design: Design,
    reduced: Predictions,
    full: Predictions,
) -> Comparison:
    """Measure both detectors, bound the change in recall, and give the verdict."""
    sides = tested.sides
    ours, theirs = (Roc(sides, each.scores) for each in (reduced, full))
    if budget := rule.max_fpr:
        matched_fpr = judged_fpr = budget
        baseline = _measure(rule, tested, full, theirs.point_at(budget))
        subset = _measure(rule, tested, reduced, ours.point_at(budget))
        equal = judged = bounds.change_at(budget, theirs, ours, design)
        is_reachable = (
            ours.reachable_recall(budget) >= theirs.reachable_recall(budget) - rule.margin
        )
        threshold = MOVED if is_reachable else NO_THRESHOLD
    else:
        baseline = _measure(rule, tested, full, sides.point_of(full.classes))
        judged_fpr = baseline.counts.fpr + rule.fpr_margin
        # Below a few false alarms, a curve shows nothing but the oddest benign flow.
        visible = bounds.unseen_share(sides.benign.distinct)
        matched_fpr = min(max(baseline.point.fpr.value, visible), judged_fpr)
        # Both are read off their curves, so that two equal detectors differ by exactly 0.
        equal = bounds.change_from(theirs.point_at(matched_fpr), ours, 0, design)
        judged = bounds.change_from(baseline.point, ours, rule.fpr_margin, design)
        subset, threshold = _at_best_threshold(rule, tested, reduced, ours, baseline)
    recall = bounds.recall_at(ours, matched_fpr, design)
    is_visible = not budget or sides.benign.distinct >= benign_needed(budget, is_budget=True)
    if not (sides.attacks.distinct and sides.benign.distinct and is_visible):
        recall = equal = judged = Bounds()

    # With one fold for each file or attack, the fits differ in more than their seeds.
    allow_for_seeds = design.sensitive_to_init or (
        design.is_seeded
        and design.cases is None
        and tested.classes.varies_between_fits(baseline.point.caught)
    )
    lost, poorer = _class_losses(rule, tested, subset, baseline, allow_for_seeds)
    shortfalls = [rule.shortfall(subset.counts, baseline.counts), *list(poorer.values())[:2]]
    naming = None
    if subset.named_rightly is not None and baseline.named_rightly is not None:
        change = sides.attacks.rate(subset.named_rightly - baseline.named_rightly)
        naming = bounds.paired_change(change, design)
    evidence = Evidence(
        judged,
        equal,
        judged_fpr,
        ours.recall_at(judged_fpr),
        sides.attacks.distinct,
        sides.benign.distinct,
        tested.distinct_flows,
        is_budget=bool(budget),
        one_seed=len(reduced.scores) == 1 and design.is_seeded,
        leaves_out=design.cases is not None,
        naming=naming,
        shortfall="; ".join(filter(None, shortfalls)),
    )
    verdict = judge(evidence, rule.margin)
    return Comparison(
        verdict,
        evidence,
        matched_fpr,
        recall,
        threshold,
        subset.counts,
        baseline.counts,
        (subset.point.caught, baseline.point.caught),
        allow_for_seeds,
        lost,
        poorer,
    )


def _measure(rule: Rule, tested: TestedRows, predictions: Predictions, point: Point) -> Measurement:
    attacks, counts = tested.sides.attacks, tested.counts(point.recall.value, point.fpr.value)
    scores = attacks.gather([fit.of_rows for fit in predictions.scores])
    if not rule.multiclass:
        return Measurement(point, counts, scores, None)
    named_rightly = tested.named_rightly(predictions)
    misnamed = (1 - attacks.rate(named_rightly).value) * counts.attacks
    return Measurement(point, replace(counts, misnamed=misnamed), scores, named_rightly)


def _at_best_threshold(
    rule: Rule, tested: TestedRows, predictions: Predictions, roc: Roc, baseline: Measurement
) -> tuple[Measurement, str]:
    """The subset at its own threshold if that will do, and otherwise at one that ``export`` could
    set. A subset is not blamed for being more or less eager than the baseline."""
    own = _measure(rule, tested, predictions, tested.sides.point_of(predictions.classes))
    if not rule.shortfall(own.counts, baseline.counts):
        return own, KEPT
    if rule.compares_counts:
        matched = roc.reachable_point(baseline.point.fpr.value)
        moved = _measure(rule, tested, predictions, matched)
        if is_level_once_moved(moved.counts, baseline.counts):
            return moved, MOVED
        if rule.is_within_margins(own.counts, baseline.counts):
            return own, KEPT
    judged_fpr = baseline.point.fpr.value + rule.fpr_margin
    if roc.reachable_recall(judged_fpr) < baseline.point.recall.value - rule.margin:
        return own, NO_THRESHOLD
    return _measure(rule, tested, predictions, roc.reachable_point(judged_fpr)), MOVED


def _class_losses(
    rule: Rule,
    tested: TestedRows,
    subset: Measurement,
    baseline: Measurement,
    allow_for_seeds: bool,
) -> tuple[list[str], dict[str, str]]:
    """The classes that are surely lost; and those that are caught less well, each with its figures
    in words. Both are in order of the fall in recall."""
    classes, found = tested.classes, []
    outcomes = {"catches": (subset.point.caught, baseline.point.caught)}
    if subset.named_rightly is not None and baseline.named_rightly is not None:
        outcomes["gives the right class to"] = subset.named_rightly, baseline.named_rightly
    for verb, (ours, theirs) in outcomes.items():
        is_lost = classes.lost(ours, theirs, allow_for_seeds, rule.margin)
        recall, full_recall = classes.mean(ours), classes.mean(theirs)
        for c in np.flatnonzero(is_lost | classes.recall_falls(ours, theirs, rule.class_margin)):
            rows, name = classes.rows[c], tested.class_names[c]
            said = (
                f"it {verb} {recall[c] * rows:,.0f} of the {rows:,} {name} flows, against "
                f"{full_recall[c] * rows:,.0f}"
            )
            found.append((full_recall[c] - recall[c], name, said, is_lost[c]))
    score, full_score = classes.mean(subset.scores), classes.mean(baseline.scores)
    for c in np.flatnonzero(classes.scores_fall(subset.scores, baseline.scores, rule.class_margin)):
        name = tested.class_names[c]
        said = (
            f"it is less sure of the {classes.rows[c]:,} {name} flows (mean score {score[c]:.2f}, "
            f"against {full_score[c]:.2f})"
        )
        found.append((0.0, name, said, False))
    found.sort(key=lambda entry: -entry[0])
    poorer: dict[str, str] = {}
    for _, name, said, _ in found:
        poorer.setdefault(name, said)
    return list(dict.fromkeys(name for _, name, _, is_lost in found if is_lost)), poorer
