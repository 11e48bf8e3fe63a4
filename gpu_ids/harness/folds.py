"""A study's folds: built once, from all features, and shared by every cell."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_ids.data.dataset import Dataset
from gpu_ids.errors import InputError, counted, some
from gpu_ids.evaluation.splits import assign_parts, balanced
from gpu_ids.harness.hard_splits import SPLITS, Masks
from gpu_ids.harness.study import Study
from gpu_ids.prepare.table import Table


@dataclass(frozen=True, eq=False)
class Fold:
    """One fit of every cell: a fold, or a repeat of a single split."""

    number: int
    seed: int
    name: str
    """What is tested, where a split goes by time, file or attack."""
    is_train: np.ndarray
    is_test: np.ndarray

    def __reduce__(self) -> tuple[Any, ...]:
        """A bit a row, since a fold travels with every unit."""
        masks = np.packbits([self.is_train, self.is_test], axis=1)
        return _unpacked, (self.number, self.seed, self.name, masks, len(self.is_train))

    @property
    def train(self) -> np.ndarray:
        return np.flatnonzero(self.is_train)

    @property
    def test(self) -> np.ndarray:
        return np.flatnonzero(self.is_test)


def _unpacked(number: int, seed: int, name: str, masks: np.ndarray, rows: int) -> Fold:
    return Fold(number, seed, name, *np.unpackbits(masks, axis=1, count=rows).view(bool))


def make_folds(table: Table, study: Study, data: Dataset, notes: list[str]) -> list[Fold]:
    """Adds to ``notes`` what the user should know of the split."""
    repeats = range(study.repeats or 1)
    if study.single_split:
        masks = _split(table, study, data, study.seed, notes) * len(repeats)
    else:
        masks = [m for r in repeats for m in _split(table, study, data, _seed(study, 0, r), notes)]
    if not all(is_train.any() and is_test.any() for _, is_train, is_test in masks):
        distinct = counted(int(table.groups.max()) + 1, "distinct row")
        raise InputError(
            f"{data.name}: with {distinct}, a side of the split would be empty. "
            "Give more flows, fewer --folds or a --holdout nearer 0.5."
        )
    if study.balance:
        y = table.targets(study.multiclass)[0]
        seeds = (_seed(study, 2, 0 if study.single_split else i) for i in range(len(masks)))
        masks = [
            (name, balanced(y, is_train, seed), is_test)
            for (name, is_train, is_test), seed in zip(masks, seeds, strict=True)
        ]
    notes[:] = dict.fromkeys(notes + _small_classes(table, study))
    return [Fold(number, _seed(study, 1, number), *mask) for number, mask in enumerate(masks)]


def _split(table: Table, study: Study, data: Dataset, seed: int, notes: list[str]) -> Masks:
    if study.split:
        return SPLITS[study.split](table, data, seed, notes)
    groups = np.arange(len(table.labels)) if study.as_published else table.groups
    if study.has_test:
        tests = [np.arange(len(table.labels)) >= table.given_rows]
    elif study.holdout:
        tests = [assign_parts(groups, table.labels, [1 - study.holdout, study.holdout], seed) == 1]
    else:
        k = study.folds or 1
        parts = assign_parts(groups, table.labels, [1 / k] * k, seed)
        tests = [parts == part for part in range(k)]
    return [("", ~is_test, is_test) for is_test in tests]


def _small_classes(table: Table, study: Study) -> list[str]:
    """A note on the classes that cannot reach every fold, if there are any."""
    if study.has_test or study.split:
        return []
    parts, sizes = study.folds or 2, table.distinct_by_class(np.arange(len(table.labels)))
    small = [f"{name} ({n})" for name, n in zip(table.class_names, sizes, strict=True) if n < parts]
    if not small:
        return []
    return [
        f"too few distinct rows to reach {'every fold' if study.folds else 'both sides'}: "
        f"{some(small)}. They are kept and spread as far as they go, but are too small to judge"
    ]


def _seed(study: Study, *key: int) -> int:
    return int(np.random.SeedSequence([study.seed, *key]).generate_state(1)[0])
