"""Test whether a subset is as good as all features, using only folds of the training rows.

This is the study's own non-inferiority test, applied to out-of-fold predictions.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from gpu_ids.errors import AdjustedWarning
from gpu_ids.judge.bounds import Design
from gpu_ids.judge.comparison import Predictions, TestedRows, compare
from gpu_ids.judge.roc import Scores
from gpu_ids.judge.verdict import GOOD, benign_needed
from gpu_ids.pipeline.shares import default_to_benign
from gpu_ids.selection.base import Training
from gpu_ids.selection.cheapest import Passes
from gpu_ids.selection.inner import ForestFolds, InnerFolds

FOLDS, SAMPLE = 3, 50_000
MIN_CLASS_ROWS = 500
"""A sample keeps at least this many rows of each class."""
BUDGET_ALARMS = 100
"""A sample keeps enough benign rows to raise this many false alarms at a budget."""
CrossValidator = Callable[[Training, np.ndarray, int, int], InnerFolds | ForestFolds]


def subset_test(
    cross_validate: CrossValidator,
    training: Training,
    rng: np.random.Generator,
    folds: int = FOLDS,
    sample: int = SAMPLE,
) -> Passes:
    """Build a function that says whether a subset of the columns passes ``training.rule``."""
    sizes = np.bincount(training.original_labels)
    rule = training.rule
    if len(training.y) > sample:
        message = f"judged subsets on about {sample:,} of the {len(training.y):,} rows"
        warnings.warn(message, AdjustedWarning, stacklevel=2)
        rows = np.maximum(sizes * sample // sizes.sum(), MIN_CLASS_ROWS)
        rows[0] = max(rows[0], BUDGET_ALARMS / rule.max_fpr if rule.max_fpr else 0)
        training = training.sampled(rows, rng)
    labels = training.original_labels
    inner = cross_validate(training, labels, folds, int(rng.integers(1 << 31)))
    class_names = [f"class {number}" for number in range(len(sizes))]
    tested = TestedRows([np.arange(len(labels))], labels, training.y, inner.groups, class_names)
    design = Design(tested.sides, test_to_train=0)

    def predictions(subset: Sequence[int]) -> Predictions:
        shares = inner.shares(subset)
        default_to_benign(shares)
        return Predictions([shares.argmax(axis=1)], [Scores.of(1 - shares[:, 0])])

    full = predictions(range(len(training.names)))
    # If all features do not pass against themselves, the rows are too few for any subset to.
    best_possible = compare(rule, tested, design, full, full).verdict
    has_enough_rows = best_possible.name in GOOD
    if rule.max_fpr and tested.sides.benign.distinct < benign_needed(rule.max_fpr, is_budget=True):
        warnings.warn(f"kept every feature: {best_possible.reason}", AdjustedWarning, stacklevel=2)
        return lambda subset: False
    if not has_enough_rows:
        message = "chose by the measured errors alone, as the rows are too few to bound them"
        warnings.warn(message, AdjustedWarning, stacklevel=2)

    @cache
    def passes(subset: frozenset[int]) -> bool:
        comparison = compare(rule, tested, design, predictions(sorted(subset)), full)
        return comparison.is_level and (comparison.verdict.name in GOOD or not has_enough_rows)

    return passes
