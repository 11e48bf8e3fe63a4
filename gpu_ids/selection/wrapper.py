"""Wrapper selection: search for the subset on which a given model is most accurate."""

import warnings
from typing import Any

import numpy as np

from gpu_ids.errors import AdjustedWarning, clamp
from gpu_ids.evaluation.splits import assign_parts
from gpu_ids.options import FOLDS, ROWS, one_of, whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.selection import search
from gpu_ids.selection.base import DEFAULT_K, Selector, Training
from gpu_ids.selection.inner import InnerFolds


@estimator_fields
class Wrapper(Selector):
    """The subset on which a model is most accurate, in folds of the training rows.

    The search is forward where ``k`` is given and best-first otherwise. ``merit_`` is the chosen
    subset's accuracy. ``scores_`` ranks its features by when they were added, from 1 downwards.
    """

    estimator: Any
    search: str | None = option(None, one_of("best-first", "forward"))
    k: int | None = option(None, whole())
    folds: int = option(5, FOLDS)
    sample: int | None = option(None, ROWS)
    categorical_features: Any = None
    random_state: Any = 0

    bytes_per_value = 24
    default_model = "naive-bayes"

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        d = len(training.names)
        seed = self._seed()
        if self.sample and self.sample < len(training.y):
            share = self.sample / len(training.y)
            all_rows = np.arange(len(training.y))
            drawn = assign_parts(all_rows, training.y, [share, 1 - share], seed) == 0
            message = f"searched on about {self.sample:,} of the {len(drawn):,} rows"
            warnings.warn(message, AdjustedWarning, stacklevel=2)
            training = training.rows(np.flatnonzero(drawn))
        forward = self.search == "forward" or (self.search is None and self.k is not None)
        k = clamp("k", self.k or (DEFAULT_K if forward else d), d, "feature")
        scorer = InnerFolds(self.estimator, training, training.y, self.folds, seed).scorer()
        run_search = search.forward if forward else search.best_first
        path = run_search(scorer, d, k)
        scores = np.zeros(d)
        scores[[column for column, _ in path]] = np.arange(len(path), 0, -1) / len(path)
        self.merit_ = path[-1][1]
        return scores, scores > 0

    def details(self, names: list[str]) -> dict[str, Any]:
        return {"merit": float(self.merit_)}
