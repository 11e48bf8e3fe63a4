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

# The threshold that a subset needs in order to pass: its own, another one, or none that exists.
KEPT = "kept"
MOVED = "moved"
NO_THRESHOLD = "none"


class Predictions(NamedTuple):
    """A detector's predicted classes and attack scores on its test rows, with an entry per fit."""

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
        stands_for: Sequence[np.ndarray] = (),
    ) -> None:
        """``tests`` holds each fit's test rows.

        For each row of the table, ``labels`` gives its index in ``class_names``, ``targets`` the
        class that a model should predict, and ``groups`` a number that identical rows share. If
        the test rows are samples of the whole table, ``stands_for`` has their weights, by fit.
        """
        self.sides = Sides.of(tests, labels, groups, stands_for)
        self.classes = AttackClasses(self.sides.attacks, labels)
        self.class_names = [class_names[number] for number in self.classes.numbers]
        self.distinct_flows = int(groups.max()) + 1
        """The number of distinct rows in the table, training rows included."""
        self._targets = targets[self.sides.attacks.rows]
        # A row that several fits tested counts once.
        self._attack_rows = int(np.count_nonzero(np.bincount(self.sides.attacks.rows)))
        self._benign_rows = int(np.count_nonzero(np.bincount(self.sides.benign.rows)))
        self._resolution = 1.0
        if stands_for:
            self._attack_rows = int(np.count_nonzero(labels))
            self._benign_rows = len(labels) - self._attack_rows
            self._resolution = float(max(weights.max() for weights in stands_for))

    def counts(self, recall: float, fpr: float) -> ErrorCounts:
        """The errors that these rates amount to, in one pass over the test rows."""
        counts = ErrorCounts.of_rates(self._attack_rows, self._benign_rows, recall, fpr)
        return replace(counts, resolution=self._resolution)

    def has_right_class(self, predictions: Predictions) -> np.ndarray:
        """An array that is 1 for each tested attack that was predicted as its own class, else 0."""
        return (self.sides.attacks.gather(predictions.classes) == self._targets).astype(float)


class Measurement(NamedTuple):
    """What one detector does at one threshold."""

    point: Point
    counts: ErrorCounts
    scores: np.ndarray
    """The score of each tested attack."""
    has_right_class: np.ndarray | None
    """The result of ``TestedRows.has_right_class``. It is None unless the model is multi-class."""


@dataclass(frozen=True)
class Comparison:
    """The verdict on a subset, with all the figures behind it."""

    verdict: Verdict
    evidence: Evidence
    matched_fpr: float
    """The false-positive rate at which the two ROC curves are compared."""
    matched_recall: Bounds
    """The subset's recall at ``matched_fpr``."""
    threshold: str
    """``KEPT``, ``MOVED`` or ``NO_THRESHOLD``."""
    reduced: ErrorCounts
    full: ErrorCounts
    """The errors of the subset and of the baseline, at the thresholds used for the verdict."""
    caught: tuple[np.ndarray, ...]
    """Whether the subset, and the baseline, flag each tested attack at those thresholds."""
    allow_for_seeds: bool
    """Whether a class counts as lost only if a t test on the fits agrees."""
    lost: list[str]
    """The attack classes that the subset surely loses, worst first."""
    poorer: dict[str, str]
    """The classes that the subset catches less well, lost ones included, with figures in words."""

    @property
    def is_level(self) -> bool:
        """Whether the measured errors satisfy the rule, whatever their confidence bounds."""
        return not self.evidence.shortfall and self.threshold != NO_THRESHOLD


class _Matched(NamedTuple):
    """Both detectors at comparable thresholds, and the changes in recall between them."""

    subset: Measurement
    baseline: Measurement
    threshold: str
    matched_fpr: float
    equal: Bounds
    """The change in recall with both detectors at ``matched_fpr``."""
    judged_fpr: float
    judged: Bounds
    """The change in recall with the subset at ``judged_fpr``, which the verdict tests."""


def compare(
    rule: Rule,
    tested: TestedRows,
    design: Design,
    reduced: Predictions,
    full: Predictions,
) -> Comparison:
    """Measure the subset (``reduced``) against the baseline (``full``), and give the verdict."""
    sides = tested.sides
    roc = Roc(sides, reduced.scores)
    if rule.max_fpr:
        matched = _match_at_budget(rule.max_fpr, rule, tested, design, roc, reduced, full)
    else:
        matched = _match_at_baseline(rule, tested, design, roc, reduced, full)
    recall = bounds.recall_at(roc, matched.matched_fpr, design)
    if not _can_measure_recall(rule, sides):
        recall = Bounds()
        matched = matched._replace(equal=Bounds(), judged=Bounds())
    subset, baseline = matched.subset, matched.baseline

    # Where each fold leaves out a file or an attack, the fits differ in more than their seeds.
    allow_for_seeds = design.sensitive_to_init or (
        design.is_seeded
        and design.left_out is None
        and tested.classes.varies_between_fits(baseline.point.caught)
    )
    lost, poorer = _class_losses(rule, tested, subset, baseline, allow_for_seeds)
    shortfalls = [rule.shortfall(subset.counts, baseline.counts), *list(poorer.values())[:2]]
    right_class = None
    if subset.has_right_class is not None and baseline.has_right_class is not None:
        change = sides.attacks.rate(subset.has_right_class - baseline.has_right_class)
        right_class = bounds.paired_change(change, design)
    evidence = Evidence(
        judged=matched.judged,
        equal=matched.equal,
        fpr=matched.judged_fpr,
        recall=roc.recall_at(matched.judged_fpr),
        attacks=sides.attacks.distinct,
        benign=sides.benign.distinct,
        flows=tested.distinct_flows,
        is_budget=bool(rule.max_fpr),
        one_seed=len(reduced.scores) == 1 and design.is_seeded,
        leaves_out=design.left_out is not None,
        right_class=right_class,
        shortfall="; ".join(filter(None, shortfalls)),
    )
    return Comparison(
        verdict=judge(evidence, rule.margin),
        evidence=evidence,
        matched_fpr=matched.matched_fpr,
        matched_recall=recall,
        threshold=matched.threshold,
        reduced=subset.counts,
        full=baseline.counts,
        caught=(subset.point.caught, baseline.point.caught),
        allow_for_seeds=allow_for_seeds,
        lost=lost,
        poorer=poorer,
    )


def _match_at_budget(
    budget: float,
    rule: Rule,
    tested: TestedRows,
    design: Design,
    roc: Roc,
    reduced: Predictions,
    full: Predictions,
) -> _Matched:
    """Read both ROC curves at the user's false-positive budget."""
    full_roc = Roc(tested.sides, full.scores)
    change = bounds.change_at(budget, full_roc, roc, design)
    is_reachable = roc.reachable_recall(budget) >= full_roc.reachable_recall(budget) - rule.margin
    return _Matched(
        subset=_measure(rule, tested, reduced, roc.point_at(budget)),
        baseline=_measure(rule, tested, full, full_roc.point_at(budget)),
        threshold=MOVED if is_reachable else NO_THRESHOLD,
        matched_fpr=budget,
        equal=change,
        judged_fpr=budget,
        judged=change,
    )


def _match_at_baseline(
    rule: Rule,
    tested: TestedRows,
    design: Design,
    roc: Roc,
    reduced: Predictions,
    full: Predictions,
) -> _Matched:
    """Keep the baseline at its own threshold, and read the subset's ROC curve near that rate."""
    baseline = _measure(rule, tested, full, tested.sides.point_of(full.classes))
    subset, threshold = _at_best_threshold(rule, tested, reduced, roc, baseline)
    judged_fpr = baseline.counts.fpr + rule.fpr_margin
    # Below about three false alarms, a curve shows nothing but the oddest benign flow.
    lowest_fpr = bounds.rule_of_three(tested.sides.benign.distinct)
    matched_fpr = min(max(baseline.point.fpr.value, lowest_fpr), judged_fpr)
    # The baseline is read off its curve too, so that two equal detectors differ by exactly 0.
    on_curve = Roc(tested.sides, full.scores).point_at(matched_fpr)
    return _Matched(
        subset=subset,
        baseline=baseline,
        threshold=threshold,
        matched_fpr=matched_fpr,
        equal=bounds.change_from(on_curve, roc, 0, design),
        judged_fpr=judged_fpr,
        judged=bounds.change_from(baseline.point, roc, rule.fpr_margin, design),
    )


def _can_measure_recall(rule: Rule, sides: Sides) -> bool:
    """Whether there are attacks to test on, and enough benign flows to show any budget."""
    fewest_benign = benign_needed(rule.max_fpr, is_budget=True) if rule.max_fpr else 1
    return sides.attacks.distinct > 0 and sides.benign.distinct >= fewest_benign


def _measure(rule: Rule, tested: TestedRows, predictions: Predictions, point: Point) -> Measurement:
    attacks = tested.sides.attacks
    counts = tested.counts(point.recall.value, point.fpr.value)
    scores = attacks.gather([fit.of_rows for fit in predictions.scores])
    if not rule.multiclass:
        return Measurement(point, counts, scores, None)
    has_right_class = tested.has_right_class(predictions)
    misnamed = (1 - attacks.rate(has_right_class).value) * counts.attacks
    return Measurement(point, replace(counts, misnamed=misnamed), scores, has_right_class)


def _at_best_threshold(
    rule: Rule, tested: TestedRows, predictions: Predictions, roc: Roc, baseline: Measurement
) -> tuple[Measurement, str]:
    """Measure the subset at its own threshold if it passes there, or else at a better one.

    A subset is not blamed for merely flagging more or less readily than the baseline, since
    ``export`` can move the threshold. The second result is ``KEPT``, ``MOVED`` or ``NO_THRESHOLD``.
    """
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


class _ClassLoss(NamedTuple):
    """One way in which a subset does worse than the baseline on one attack class."""

    name: str
    recall_fall: float
    description: str
    is_lost: bool


def _class_losses(
    rule: Rule,
    tested: TestedRows,
    subset: Measurement,
    baseline: Measurement,
    allow_for_seeds: bool,
) -> tuple[list[str], dict[str, str]]:
    """The fields ``lost`` and ``poorer`` of a ``Comparison``, largest fall in recall first."""
    classes = tested.classes
    losses = []
    successes = {"catches": (subset.point.caught, baseline.point.caught)}
    if subset.has_right_class is not None and baseline.has_right_class is not None:
        successes["gives the right class to"] = subset.has_right_class, baseline.has_right_class
    for verb, (reduced, full) in successes.items():
        is_lost = classes.lost(reduced, full, allow_for_seeds, rule.margin)
        recall, full_recall = classes.mean(reduced), classes.mean(full)
        for c in np.flatnonzero(is_lost | classes.recall_falls(reduced, full, rule.class_margin)):
            rows = classes.rows[c]
            name = tested.class_names[c]
            description = (
                f"it {verb} {recall[c] * rows:,.0f} of the {rows:,} {name} flows, against "
                f"{full_recall[c] * rows:,.0f}"
            )
            losses.append(_ClassLoss(name, full_recall[c] - recall[c], description, is_lost[c]))

    score, full_score = classes.mean(subset.scores), classes.mean(baseline.scores)
    for c in np.flatnonzero(classes.scores_fall(subset.scores, baseline.scores, rule.class_margin)):
        name = tested.class_names[c]
        description = (
            f"it is less sure of the {classes.rows[c]:,} {name} flows (mean score {score[c]:.2f}, "
            f"against {full_score[c]:.2f})"
        )
        losses.append(_ClassLoss(name, 0.0, description, is_lost=False))

    losses.sort(key=lambda loss: -loss.recall_fall)
    poorer: dict[str, str] = {}
    for loss in losses:
        poorer.setdefault(loss.name, loss.description)
    lost = list(dict.fromkeys(loss.name for loss in losses if loss.is_lost))
    return lost, poorer
