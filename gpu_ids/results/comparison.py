"""A subset against all features under one model, from every fit that both have."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from gpu_ids.evaluation import matched
from gpu_ids.evaluation.folds import Fold
from gpu_ids.evaluation.matched import Bounds, Design
from gpu_ids.evaluation.roc import Point, Roc, Sides
from gpu_ids.evaluation.verdict import GOOD, Evidence, Verdict, judge
from gpu_ids.pipeline.table import Table
from gpu_ids.results.cells import Cell
from gpu_ids.results.files import join_list
from gpu_ids.results.per_class import ByClass, ClassRows
from gpu_ids.study_options import Study

_BOUNDED = ("matched_recall", "delta_matched_recall", "delta_judged_recall")
_ENDS = ("", "_low", "_high")
COLUMNS = (
    "matched_fpr",
    *(name + end for name in _BOUNDED for end in _ENDS),
    "threshold",
    "flows_needed",
    "fits_compared",
)
"""What a comparison adds to the summary, beside the verdict."""
Pair = tuple[Fold, Cell, Cell]
"""A fold, with its reduced and its full cell."""


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    figures: dict[str, Any]
    classes: ClassRows

    @property
    def lost(self) -> list[str]:
        """The classes that the subset loses, worst first."""
        falls = {
            name: row["judged_recall_full"] - row["judged_recall"]
            for (level, name), row in self.classes.items()
            if level == "class" and row["lost"]
        }
        return sorted(falls, key=falls.__getitem__, reverse=True)

    @property
    def is_good(self) -> bool:
        return self.verdict.name in GOOD

    @property
    def is_usable(self) -> bool:
        return self.is_good and not self.lost and self.figures["threshold"] != "none"

    @property
    def row(self) -> dict[str, Any]:
        return self.figures | {
            "verdict": self.verdict.name,
            "reason": self.verdict.reason or np.nan,
            "flows_needed": self.verdict.more_flows,
            "lost_attacks": join_list(self.lost) or np.nan,
        }


class Tested:
    """The rows that some folds tested."""

    def __init__(self, table: Table, folds: Sequence[Fold]) -> None:
        self._table, self._folds = table, list(folds)
        self.sides = Sides.of([fold.test for fold in folds], table.labels, table.groups)

    @cached_property
    def by_class(self) -> ByClass:
        return ByClass(self._table, self._folds, self.sides.attacks)


class Comparer:
    """Remembers its answers, since a study asks as it goes and again at the end."""

    def __init__(
        self, study: Study, table: Table, first_fits: int, start_matters: Collection[str]
    ) -> None:
        """``start_matters`` names the models whose fit depends much on a random start."""
        self._study, self._table, self._start_matters = study, table, start_matters
        self._first_fits = first_fits
        self._distinct_folds = first_fits // (study.repeats or 1)
        self._flows = int(table.groups.max()) + 1
        self._known: dict[tuple[Any, ...], Comparison] = {}
        self.tested = lru_cache(len(self.rounds))(lambda folds: Tested(table, folds))

    @property
    def rounds(self) -> list[int]:
        """After how many rounds a verdict is looked at."""
        return self._study.looks(len(self._table.labels))

    def compare(self, pairs: Sequence[Pair], is_only_look: bool) -> Comparison:
        """``is_only_look`` says that no round will be added, whatever comes of it."""
        folds, reduced, full = zip(*pairs, strict=True)
        key = *reduced[0].configuration, full[0].row["selection"], *(fold.number for fold in folds)
        if key not in self._known:
            look = max(1, sum(n * self._first_fits <= len(folds) for n in self.rounds))
            risk = matched.risk_at(look, 1 if is_only_look else len(self.rounds))
            self._known[key] = self._compare(folds, reduced, full, risk)
        return self._known[key]

    def _compare(
        self, folds: tuple[Fold, ...], reduced: Sequence[Cell], full: Sequence[Cell], risk: float
    ) -> Comparison:
        study, tested = self._study, self.tested(folds)
        sides, design = tested.sides, self._design(tested.sides, folds, full, risk)
        ours, theirs = (Roc(sides, [cell.scores for cell in fits]) for fits in (reduced, full))
        if budget := study.max_fpr:
            rate = judged_rate = budget
            baseline, point = theirs.point_at(budget), ours.point_at(budget)
            equal = judged = matched.change_at(budget, theirs, ours, design)
            least = theirs.reachable_recall(budget) - study.margin
            threshold = "moved"
        else:
            baseline, point = (
                sides.point_of([cell.predicted for cell in fits]) for fits in (full, reduced)
            )
            judged_rate = baseline.fpr.value + study.fpr_margin
            least = baseline.recall.value - study.margin
            # Below a few false alarms, a curve shows nothing but the oddest benign flow.
            visible = matched.unseen_share(sides.benign.distinct)
            rate = min(max(baseline.fpr.value, visible), judged_rate)
            # Both are read off their curves, so that two equal detectors differ by exactly 0.
            equal = matched.change_from(theirs.point_at(rate), ours, 0, design)
            judged = matched.change_from(baseline, ours, study.fpr_margin, design)
            threshold = "kept"
            if point.recall.value < least or point.fpr.value > judged_rate:
                threshold, point = "moved", ours.point_at(judged_rate)
        if threshold == "moved" and ours.reachable_recall(judged_rate) < least:
            threshold = "none"
        recall = matched.recall_at(ours, rate, design)
        if not (sides.attacks.distinct and sides.benign.distinct):
            recall = equal = judged = Bounds()

        figures = {"matched_fpr": rate, "threshold": threshold, "fits_compared": len(folds)}
        for name, bounds in zip(_BOUNDED, (recall, equal, judged), strict=True):
            figures |= {name + end: value for end, value in zip(_ENDS, bounds, strict=False)}
        classes = tested.by_class.as_judged(
            point.caught, baseline.caught, self._seeds_matter(tested, baseline, full[0])
        )
        if reduced[0].row["selection"] == full[0].row["selection"]:
            for name in _BOUNDED[1:]:
                figures |= {name: 0.0, f"{name}_low": np.nan, f"{name}_high": np.nan}
            return Comparison(Verdict("baseline"), figures, classes)
        evidence = Evidence(
            judged,
            equal,
            judged_rate,
            ours.recall_at(judged_rate),
            sides.attacks.distinct,
            sides.benign.distinct,
            self._flows,
            is_budget=bool(budget),
            one_seed=len(folds) == 1 and (reduced[0].seeded or full[0].seeded),
            more_fits="more files or attacks to leave out"
            if study.leaves_out
            else "more --repeats",
        )
        return Comparison(judge(evidence, study.margin), figures, classes)

    def _design(
        self, sides: Sides, folds: Sequence[Fold], cells: Sequence[Cell], risk: float
    ) -> Design:
        tested, trained = (sum(cell.row[n] for cell in cells) for n in ("n_test", "n_train"))
        study, ratio = self._study, tested / trained
        if study.leaves_out:
            cases = np.array([fold.number % self._distinct_folds for fold in folds])
            return Design(sides, ratio, risk, ratio, cases)
        # One split cannot show how other training rows would change the subset. That it changes
        # with the seed is the only sign, unless the model's own start explains that.
        is_sign = study.single_split and cells[0].row["model"] not in self._start_matters
        return Design(sides, ratio, risk, min(ratio, 1) if is_sign else 0)

    def _seeds_matter(self, tested: Tested, baseline: Point, cell: Cell) -> bool:
        return cell.row["model"] in self._start_matters or (
            cell.seeded
            and not self._study.leaves_out  # there, the fits differ in more than their seeds
            and tested.by_class.classes.varies_between_fits(baseline.caught)
        )
