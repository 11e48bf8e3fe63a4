"""Make a study's folds. They are built once, from all features, and shared by every cell."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from gpu_ids.data.dataset import Dataset
from gpu_ids.errors import InputError, join_truncated, plural
from gpu_ids.evaluation.folds import Fold
from gpu_ids.evaluation.splits import assign_parts, balanced, sample_keeping_rare
from gpu_ids.judge.verdict import benign_needed, too_few_benign
from gpu_ids.pipeline.table import Table
from gpu_ids.study.hard_splits import SPLITS, Masks
from gpu_ids.study_options import Study

ALL_TRAINING = -1
"""The number of the fold that trains on every row given for training, as an export does."""


class Folds:
    """A study's folds, indexed by number.

    ``first`` holds those of the first round. Those of extra rounds are made on demand, and are the
    ones that a larger ``--repeats`` would have given.
    """

    def __init__(self, table: Table, study: Study, first: list[Fold]) -> None:
        self.table = table
        self.first = first
        self._study = study
        self._made = dict(enumerate(first))
        self._sampled: dict[int, Fold] = {}

    def __getitem__(self, number: int) -> Fold:
        if number not in self._made:
            self._make(number)
        return self._made[number]

    def with_test_sample(self, number: int) -> Fold:
        """Return a fold for a model of quadratic cost. On large data, its test rows are sampled."""
        fold = self[number]
        if not (rows := self._study.quadratic_test_rows):
            return fold
        if number not in self._sampled:
            labels = self.table.labels
            seed = _seed(self._study, 3, number)
            is_test = sample_keeping_rare(labels, fold.is_test, rows // len(self.first), seed)
            whole, drawn = (np.bincount(labels[mask]) for mask in (fold.is_test, is_test))
            sample = replace(fold, is_test=is_test, class_weights=whole / np.maximum(drawn, 1))
            self._sampled[number] = fold if (whole == drawn).all() else sample
        return self._sampled[number]

    @cached_property
    def everything(self) -> Fold:
        """A fold that trains on every row. A recipe's as-published run cleans and selects on it."""
        every = np.ones(len(self.table.labels), bool)
        return Fold(0, self.first[0].seed, "", every, every, every)

    def _make(self, number: int) -> None:
        table, study = self.table, self._study
        if number == ALL_TRAINING:
            given = np.arange(len(table.labels)) < table.given_rows
            self._made[number] = replace(
                make_fold(table, study, 0, "", given, ~given), number=number
            )
        elif study.single_split:
            self._made[number] = replace(self.first[0], number=number, seed=fit_seed(study, number))
        else:
            repeat = number // len(self.first)
            masks = _random_split(table, study, split_seed(study, repeat))
            for fold_number, mask in enumerate(masks, repeat * len(masks)):
                self._made[fold_number] = make_fold(table, study, fold_number, *mask)


def make_folds(table: Table, study: Study, data: Dataset, notes: list[str]) -> list[Fold]:
    """The folds of the first round. Anything that the user should know is added to ``notes``."""
    repeats = range(study.repeats or 1)
    if study.single_split:
        masks = _split(table, study, data, study.seed, notes) * len(repeats)
    else:
        masks = []
        for repeat in repeats:
            masks += _split(table, study, data, split_seed(study, repeat), notes)
    if not all(is_train.any() and is_test.any() for _, is_train, is_test in masks):
        distinct = plural(int(table.groups.max()) + 1, "distinct row")
        raise InputError(
            f"{data.name}: with {distinct}, a side of the split would be empty. "
            "Give more flows, fewer --folds or a --holdout nearer 0.5."
        )
    notes[:] = dict.fromkeys(
        notes + _notes_on_small_classes(table, study) + _notes_on_budget(table, study, masks)
    )
    return [make_fold(table, study, number, *mask) for number, mask in enumerate(masks)]


def make_fold(
    table: Table, study: Study, number: int, name: str, is_train: np.ndarray, is_test: np.ndarray
) -> Fold:
    """The fold of that number, with the seed and any undersampling that the study gives it."""
    is_offered = is_train
    if study.balancing == "under":
        seed = _seed(study, 2, 0 if study.single_split else number)
        is_train = balanced(table.targets(study.multiclass)[0], is_train, seed)
    return Fold(number, fit_seed(study, number), name, is_train, is_test, is_offered)


def fit_seed(study: Study, number: int) -> int:
    """The seed for the selectors and models of one fold."""
    return _seed(study, 1, number)


def split_seed(study: Study, repeat: int) -> int:
    """The seed for dividing the rows in one repeat."""
    return _seed(study, 0, repeat)


def _split(table: Table, study: Study, data: Dataset, seed: int, notes: list[str]) -> Masks:
    if study.split:
        return SPLITS[study.split](table, data, study, seed, notes)
    return _random_split(table, study, seed)


def _random_split(table: Table, study: Study, seed: int) -> Masks:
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


def _notes_on_small_classes(table: Table, study: Study) -> list[str]:
    """A note on the classes that have too few rows to be in every fold, if there are any."""
    if study.has_test or study.split:
        return []
    parts = study.folds or 2
    sizes = table.distinct_by_class(np.arange(len(table.labels)))
    small = [f"{name} ({n})" for name, n in zip(table.class_names, sizes, strict=True) if n < parts]
    if not small:
        return []
    return [
        f"too few distinct rows to reach {'every fold' if study.folds else 'both sides'}: "
        f"{join_truncated(small)}. They are kept and spread as far as they go, but are too "
        "small to judge"
    ]


def _notes_on_budget(table: Table, study: Study, masks: Masks) -> list[str]:
    """A note if the benign test flows are too few to measure ``--max-fpr``."""
    if not study.max_fpr:
        return []
    tested = np.any([is_test for _, _, is_test in masks], axis=0)
    benign = table.distinct(tested & (table.labels == 0))
    needed = benign_needed(study.max_fpr, is_budget=True)
    if benign >= needed:
        return []
    return [
        f"{too_few_benign(benign, study.max_fpr)}, so no verdict can be given. Test on at least "
        f"{needed:,}, or raise --max-fpr"
    ]


def _seed(study: Study, *key: int) -> int:
    """An independent seed for each key, derived from the study's."""
    return int(np.random.SeedSequence([study.seed, *key]).generate_state(1)[0])
