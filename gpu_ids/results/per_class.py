"""``per_class.csv``: recall on each kind of attack, full against reduced."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_ids.evaluation.folds import Fold
from gpu_ids.judge.classes import AttackClasses, exact_figures
from gpu_ids.judge.comparison import Comparison, TestedRows
from gpu_ids.pipeline.table import Table

FIRST_COLUMNS = (
    "backend", "selection", "model", "level", "class", "rows", "distinct_rows", "in_training",
    "recall", "recall_full", "delta_recall", "lost",
)  # fmt: skip
COLUMNS = (
    *FIRST_COLUMNS,
    "judged_recall", "judged_recall_low", "judged_recall_high", "judged_recall_full",
    "class_precision", "class_recall", "class_f1",
)  # fmt: skip
ClassRows = dict[tuple[str, str], dict[str, Any]]
"""Some of the columns, by level and name."""


class ByClass:
    """The attacks that some folds tested, by class, and by family where one joins several."""

    def __init__(self, table: Table, folds: list[Fold], tested: TestedRows) -> None:
        self._table, self._folds, self.classes = table, folds, tested.classes
        attacks = tested.sides.attacks
        self._levels = [("class", table.class_names, self.classes)]
        if table.by_family or len(set(table.families[1:])) < len(table.families) - 1:
            names = list(dict.fromkeys(table.families[1:]))
            numbers = np.array([0, *(names.index(family) for family in table.families[1:])])
            self._levels.append(("family", names, AttackClasses(attacks, numbers[table.labels])))

    def as_called(self, reduced: np.ndarray, full: np.ndarray) -> ClassRows:
        """From whether each tested attack was flagged, by the models' own calls."""
        rows = self._rows(
            lambda kinds: {
                "rows": kinds.rows,
                "distinct_rows": kinds.distinct,
                "recall": kinds.mean(reduced),
                "recall_full": kinds.mean(full),
                "delta_recall": kinds.mean(reduced) - kinds.mean(full),
            }
        )
        trained = self._learned_when_tested()
        return {key: row | {"in_training": key in trained} for key, row in rows.items()}

    def as_judged(self, found: Comparison, margin: float) -> ClassRows:
        """The same at the thresholds that the verdict rests on, and whether each is lost."""
        reduced, full = found.caught

        def figures(kinds: AttackClasses) -> dict[str, np.ndarray]:
            low, high = kinds.recall_bounds(reduced)
            return {
                "judged_recall": kinds.mean(reduced),
                "judged_recall_low": low,
                "judged_recall_high": high,
                "judged_recall_full": kinds.mean(full),
                "lost": kinds.lost(reduced, full, found.allow_for_seeds, margin),
            }

        rows = self._rows(figures)
        for name in found.lost:  # a multi-class model can also lose a class by misnaming it
            rows["class", name]["lost"] = True
        return rows

    def as_named(self, confusion: np.ndarray) -> ClassRows:
        """For a model that tells the classes apart."""
        figures = exact_figures(confusion)
        level = "family" if self._table.by_family else "class"
        return {
            (level, name): {f"class_{figure}": values[c] for figure, values in figures.items()}
            for c, name in enumerate(self._table.target_names(multiclass=True))
        }

    def _rows(self, figures: Callable[[AttackClasses], dict[str, np.ndarray]]) -> ClassRows:
        rows = {}
        for level, names, kinds in self._levels:
            columns = figures(kinds) if len(kinds.numbers) else {}
            for k, number in enumerate(kinds.numbers):
                rows[level, names[number]] = {key: of[k].item() for key, of in columns.items()}
        return rows

    def _learned_when_tested(self) -> set[tuple[str, str]]:
        table, found = self._table, set()
        for at, fold in enumerate(self._folds):
            learned = np.bincount(table.labels[fold.is_train], minlength=len(table.class_names))
            for c in self.classes.numbers[self.classes.tested[:, at] > 0]:
                if learned[c]:
                    found |= {("class", table.class_names[c]), ("family", table.families[c])}
        return found
