"""A study's folds: built once, from all features, and shared by every cell."""

from dataclasses import dataclass

import numpy as np

from gpu_ids.errors import InputError, counted, some
from gpu_ids.evaluation.splits import assign_parts
from gpu_ids.harness.study import Study
from gpu_ids.harness.table import Table


@dataclass(frozen=True, eq=False)
class Fold:
    """One fit of every cell: a fold, or a repeat of a single split."""

    number: int
    seed: int
    is_test: np.ndarray

    @property
    def train(self) -> np.ndarray:
        return np.flatnonzero(~self.is_test)

    @property
    def test(self) -> np.ndarray:
        return np.flatnonzero(self.is_test)


def make_folds(table: Table, study: Study, where: str) -> list[Fold]:
    repeats = study.repeats or 1
    if study.has_test:
        masks = [np.arange(len(table.labels)) >= table.given_rows] * repeats
    elif study.holdout:
        shares = [1 - study.holdout, study.holdout]
        masks = [assign_parts(table.groups, table.labels, shares, study.seed) == 1] * repeats
    else:
        k, masks = study.folds or 1, []
        for repeat in range(repeats):
            parts = assign_parts(table.groups, table.labels, [1 / k] * k, _seed(study, 0, repeat))
            masks += [parts == part for part in range(k)]
    if any(mask.all() or not mask.any() for mask in masks):
        distinct = counted(int(table.groups.max()) + 1, "distinct row")
        raise InputError(
            f"{where}: with {distinct}, a side of the split would be empty. "
            "Give more flows, fewer --folds or a --holdout nearer 0.5."
        )
    return [Fold(number, _seed(study, 1, number), mask) for number, mask in enumerate(masks)]


def small_classes(table: Table, study: Study) -> list[str]:
    """A note on the classes that cannot reach every fold, if there are any."""
    if study.has_test:
        return []
    parts = study.folds or 2
    pairs = np.unique(table.labels * len(table.labels) + table.groups)
    sizes = np.bincount(pairs // len(table.labels))
    small = [f"{name} ({n})" for name, n in zip(table.class_names, sizes, strict=True) if n < parts]
    if not small:
        return []
    return [
        f"too few distinct rows to reach {'every fold' if study.folds else 'both sides'}: "
        f"{some(small)}. They are kept and spread as far as they go, but are too small to judge"
    ]


def _seed(study: Study, *key: int) -> int:
    return int(np.random.SeedSequence([study.seed, *key]).generate_state(1)[0])
