"""Put pairs of cells before the judge, and turn its findings into the columns that are stored."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from gpu_ids.evaluation.folds import Fold
from gpu_ids.judge.bounds import Bounds, Design, risk_at
from gpu_ids.judge.comparison import Comparison, Predictions, TestedRows, compare
from gpu_ids.judge.rule import Rule
from gpu_ids.judge.verdict import Verdict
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
LEVEL_COLUMNS = (
    "false_alarms",
    "false_alarms_full",
    "misses",
    "misses_full",
    "poorer_attacks",
    "class_shortfall",
)
"""What the test of being level adds."""
Pair = tuple[Fold, Cell, Cell]
"""A fold, with its reduced and its full cell."""


@dataclass(frozen=True)
class JudgedPair:
    """A subset against a baseline, over all the fits that both have."""

    comparison: Comparison
    classes: ClassRows
    fits: int
    is_baseline: bool
    """Whether it is the baseline itself, which has figures but no verdict."""

    @property
    def verdict(self) -> Verdict:
        return Verdict("baseline") if self.is_baseline else self.comparison.verdict

    @property
    def row(self) -> dict[str, Any]:
        found, verdict = self.comparison, self.verdict
        row: dict[str, Any] = {
            "verdict": verdict.name,
            "reason": verdict.reason or np.nan,
            "flows_needed": verdict.more_flows,
            "fits_compared": self.fits,
            "matched_fpr": found.matched_fpr,
            "threshold": found.threshold,
            "false_alarms": found.reduced.false_alarms,
            "false_alarms_full": found.full.false_alarms,
            "misses": found.reduced.misses,
            "misses_full": found.full.misses,
            "lost_attacks": join_list(found.lost) or np.nan,
            "poorer_attacks": join_list(found.poorer) or np.nan,
            "class_shortfall": "; ".join(list(found.poorer.values())[:2]) or np.nan,
        }
        changes: list[Bounds] = [found.evidence.equal, found.evidence.judged]
        if self.is_baseline:
            changes = [Bounds(0.0)] * 2
        for name, bounds in zip(_BOUNDED, [found.matched_recall, *changes], strict=True):
            row |= {name + end: value for end, value in zip(_ENDS, bounds, strict=False)}
        return row


class TestedFolds:
    """The rows that some folds tested."""

    __test__ = False  # despite its name, pytest must not collect it

    def __init__(self, table: Table, folds: Sequence[Fold], multiclass: bool) -> None:
        self._table, self._folds = table, list(folds)
        tests, targets = [fold.test for fold in folds], table.targets(multiclass)[0]
        self.rows = TestedRows(tests, table.labels, targets, table.groups, table.class_names)

    @cached_property
    def by_class(self) -> ByClass:
        return ByClass(self._table, self._folds, self.rows)


class Comparer:
    """Remembers its answers, since a study asks as it goes and again at the end."""

    def __init__(
        self, study: Study, table: Table, first_fits: int, sensitive_to_init: Collection[str]
    ) -> None:
        """``sensitive_to_init`` names the models whose fit depends much on a random start."""
        self._study, self._sensitive_to_init, self._first_fits = (
            study,
            sensitive_to_init,
            first_fits,
        )
        self._known: dict[tuple[Any, ...], JudgedPair] = {}
        self.rounds = study.looks(len(table.labels))
        """The numbers of rounds after which a verdict is looked at."""
        self.tested = lru_cache(len(self.rounds))(
            lambda folds: TestedFolds(table, folds, study.multiclass)
        )

    def compare(self, pairs: Sequence[Pair], is_only_look: bool) -> JudgedPair:
        """``is_only_look`` says that no round will be added, whatever comes of it."""
        folds, reduced, full = zip(*pairs, strict=True)
        look = max(1, sum(n * self._first_fits <= len(folds) for n in self.rounds))
        risk = risk_at(look, 1 if is_only_look else len(self.rounds))
        fits = tuple((fold.number, *cell.kept) for fold, cell in zip(folds, reduced, strict=True))
        key = reduced[0].configuration, full[0].configuration, fits, risk
        if key not in self._known:
            tested = self.tested(folds)
            design = self._design(tested, folds, reduced, full, risk)
            sides = (
                Predictions([cell.predicted for cell in cells], [cell.scores for cell in cells])
                for cells in (reduced, full)
            )
            found = compare(Rule.of(self._study), tested.rows, design, *sides)
            is_baseline = reduced[0].configuration == full[0].configuration
            classes = tested.by_class.as_judged(found, self._study.margin)
            self._known[key] = JudgedPair(
                replace(found, caught=()), classes, len(folds), is_baseline
            )
        return self._known[key]

    def _design(
        self,
        tested: TestedFolds,
        folds: Sequence[Fold],
        reduced: Sequence[Cell],
        full: Sequence[Cell],
        risk: float,
    ) -> Design:
        study, cases = self._study, None
        test_rows, training_rows = (
            sum(cell.row[n] for cell in full) for n in ("n_test", "n_train")
        )
        ratio = test_rows / training_rows
        sensitive_to_init = any(
            side[0].row["model"] in self._sensitive_to_init for side in (reduced, full)
        )
        if study.leaves_out:
            distinct_folds = self._first_fits // (study.repeats or 1)
            shared, cases = ratio, np.array([fold.number % distinct_folds for fold in folds])
        else:
            # One split cannot show how other training rows would change the subset. That it changes
            # with the seed is the only sign, unless the model's own start explains that.
            shared = min(ratio, 1) if study.single_split and not sensitive_to_init else 0
        is_seeded = reduced[0].seeded or full[0].seeded
        return Design(tested.rows.sides, ratio, risk, shared, cases, is_seeded, sensitive_to_init)
