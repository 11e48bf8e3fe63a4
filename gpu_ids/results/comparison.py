"""Compare two configurations' cells with ``judge``, and turn the result into stored columns."""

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
"""The columns that a comparison adds to the summary, beside the verdict."""
LEVEL_COLUMNS = (
    "false_alarms",
    "false_alarms_full",
    "misses",
    "misses_full",
    "poorer_attacks",
    "class_shortfall",
)
"""The columns that the test of level errors adds."""
Pair = tuple[Fold, Cell, Cell]
"""A fold, with the subset's cell and the baseline's cell on it."""


@dataclass(frozen=True)
class JudgedPair:
    """A subset compared with a baseline, over all the fits that both have."""

    comparison: Comparison
    classes: ClassRows
    fits: int
    is_baseline: bool
    """Whether the baseline was compared with itself, which gives figures but no verdict."""

    @property
    def verdict(self) -> Verdict:
        return Verdict("baseline") if self.is_baseline else self.comparison.verdict

    @property
    def row(self) -> dict[str, Any]:
        """The comparison's columns of ``summary.csv`` or ``search.csv``."""
        found = self.comparison
        verdict = self.verdict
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
    """The rows that some folds tested, prepared once for all comparisons on those folds."""

    __test__ = False  # despite its name, pytest must not collect it

    def __init__(self, table: Table, folds: Sequence[Fold], multiclass: bool) -> None:
        self._table = table
        self._folds = list(folds)
        tests = [fold.test for fold in folds]
        targets, _ = table.targets(multiclass)
        weights = [fold.test_weights(table.labels) for fold in folds]
        stands_for = []
        if any(each is not None for each in weights):
            stands_for = [
                np.ones(len(test)) if each is None else each
                for test, each in zip(tests, weights, strict=True)
            ]
        self.rows = TestedRows(
            tests, table.labels, targets, table.groups, table.class_names, stands_for
        )

    @cached_property
    def by_class(self) -> ByClass:
        return ByClass(self._table, self._folds, self.rows)


class Comparer:
    """Compares pairs of cells. It caches results, since a study asks as it goes and at the end."""

    def __init__(
        self, study: Study, table: Table, first_fits: int, sensitive_to_init: Collection[str]
    ) -> None:
        """``first_fits`` is the number of fits in a round.

        ``sensitive_to_init`` names the models whose fit depends much on a random start.
        """
        self._study = study
        self._first_fits = first_fits
        self._sensitive_to_init = sensitive_to_init
        self._cache: dict[tuple[Any, ...], JudgedPair] = {}
        self.check_after = study.rounds_to_check(len(table.labels))
        """The numbers of rounds after which an undecided comparison is judged."""
        self.tested = lru_cache(len(self.check_after) + 1)(
            lambda folds: TestedFolds(table, folds, study.multiclass)
        )
        """A cached function from a tuple of folds to their ``TestedFolds``."""

    def compare(self, pairs: Sequence[Pair], checks: int) -> JudgedPair:
        """Judge the pairs, which may be judged after the first ``checks`` of ``check_after``."""
        folds, reduced, full = zip(*pairs, strict=True)
        check = max(1, sum(n * self._first_fits <= len(folds) for n in self.check_after))
        risk = risk_at(min(check, checks), checks)
        fits = tuple((fold.number, *cell.kept) for fold, cell in zip(folds, reduced, strict=True))
        key = reduced[0].configuration, full[0].configuration, fits, risk
        if key not in self._cache:
            tested = self.tested(folds)
            design = self._design(tested, folds, reduced, full, risk)
            rule = Rule.of(self._study)
            found = compare(rule, tested.rows, design, _predictions(reduced), _predictions(full))
            self._cache[key] = JudgedPair(
                comparison=replace(found, caught=()),  # a value for each attack is too much to keep
                classes=tested.by_class.at_judged_thresholds(found, rule.margin),
                fits=len(folds),
                is_baseline=reduced[0].configuration == full[0].configuration,
            )
        return self._cache[key]

    def _design(
        self,
        tested: TestedFolds,
        folds: Sequence[Fold],
        reduced: Sequence[Cell],
        full: Sequence[Cell],
        risk: float,
    ) -> Design:
        study = self._study
        test_rows = sum(cell.row["n_test"] for cell in full)
        test_to_train = test_rows / sum(cell.row["n_train"] for cell in full)
        models = reduced[0].row["model"], full[0].row["model"]
        sensitive_to_init = any(model in self._sensitive_to_init for model in models)
        shared_variance = 0.0
        left_out = None
        if study.leaves_out:
            distinct_folds = self._first_fits // (study.repeats or 1)
            left_out = np.array([fold.number % distinct_folds for fold in folds])
            shared_variance = test_to_train
        elif study.single_split and not sensitive_to_init:
            # One split cannot show how other training rows would change the subset. Variation
            # with the seed is the only sign of that, unless the model's random start explains it.
            shared_variance = min(test_to_train, 1)
        return Design(
            sides=tested.rows.sides,
            test_to_train=test_to_train,
            fit_risk=risk,
            shared_variance=shared_variance,
            left_out=left_out,
            is_seeded=reduced[0].seeded or full[0].seeded,
            sensitive_to_init=sensitive_to_init,
        )


def _predictions(cells: Sequence[Cell]) -> Predictions:
    return Predictions([cell.predicted for cell in cells], [cell.scores for cell in cells])
