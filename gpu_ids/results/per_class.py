"""The rows of ``per_class.csv``: recall on each attack class, for a subset and its baseline."""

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
"""The columns that the file has in every release."""
COLUMNS = (
    *FIRST_COLUMNS,
    "judged_recall", "judged_recall_low", "judged_recall_high", "judged_recall_full",
    "class_precision", "class_recall", "class_f1",
)  # fmt: skip
ClassRows = dict[tuple[str, str], dict[str, Any]]
"""Some of the file's columns, keyed by level (``class`` or ``family``) and name."""


class ByClass:
    """Figures on the tested attacks by class, and also by family if any joins several classes."""

    def __init__(self, table: Table, folds: list[Fold], tested: TestedRows) -> None:
        self._table = table
        self._folds = folds
        self.classes = tested.classes
        attacks = tested.sides.attacks
        self._levels = [("class", table.class_names, self.classes)]
        if table.by_family or len(set(table.families[1:])) < len(table.families) - 1:
            names = list(dict.fromkeys(table.families[1:]))
            numbers = np.array([0, *(names.index(family) for family in table.families[1:])])
            self._levels.append(("family", names, AttackClasses(attacks, numbers[table.labels])))

    def at_own_thresholds(self, reduced: np.ndarray, full: np.ndarray) -> ClassRows:
        """Each class's recall, from whether each model flagged each tested attack."""
        rows = self._rows(
            lambda classes: {
                "rows": classes.rows,
                "distinct_rows": classes.distinct,
                "recall": classes.mean(reduced),
                "recall_full": classes.mean(full),
                "delta_recall": classes.mean(reduced) - classes.mean(full),
            }
        )
        trained = self._learned_when_tested()
        return {key: row | {"in_training": key in trained} for key, row in rows.items()}

    def at_judged_thresholds(self, found: Comparison, margin: float) -> ClassRows:
        """Each class's recall at the thresholds used for the verdict, and whether it is lost."""
        reduced, full = found.caught

        def figures(classes: AttackClasses) -> dict[str, np.ndarray]:
            low, high = classes.recall_bounds(reduced)
            return {
                "judged_recall": classes.mean(reduced),
                "judged_recall_low": low,
                "judged_recall_high": high,
                "judged_recall_full": classes.mean(full),
                "lost": classes.lost(reduced, full, found.allow_for_seeds, margin),
            }

        rows = self._rows(figures)
        for name in found.lost:  # a multi-class model can also lose a class by misnaming it
            rows["class", name]["lost"] = True
        return rows

    def multiclass_figures(self, confusion: np.ndarray) -> ClassRows:
        """Each class's precision, recall and F1, for a model that tells the classes apart."""
        figures = exact_figures(confusion)
        level = "family" if self._table.by_family else "class"
        return {
            (level, name): {f"class_{figure}": values[c] for figure, values in figures.items()}
            for c, name in enumerate(self._table.target_names(multiclass=True))
        }

    def _rows(self, figures: Callable[[AttackClasses], dict[str, np.ndarray]]) -> ClassRows:
        rows = {}
        for level, names, classes in self._levels:
            columns = figures(classes) if len(classes.numbers) else {}
            for k, number in enumerate(classes.numbers):
                rows[level, names[number]] = {
                    key: values[k].item() for key, values in columns.items()
                }
        return rows

    def _learned_when_tested(self) -> set[tuple[str, str]]:
        """The classes and families that some fold both trained on and tested."""
        table = self._table
        found = set()
        for fit, fold in enumerate(self._folds):
            learned = np.bincount(table.labels[fold.is_train], minlength=len(table.class_names))
            for c in self.classes.numbers[self.classes.tested[:, fit] > 0]:
                if learned[c]:
                    found |= {("class", table.class_names[c]), ("family", table.families[c])}
        return found
