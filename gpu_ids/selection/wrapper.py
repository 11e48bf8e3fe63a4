"""Subset search around a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from gpu_ids.device import HOST
from gpu_ids.errors import clamp
from gpu_ids.evaluation.splits import assign_parts, row_groups
from gpu_ids.models.base import Model, SubsetScorer
from gpu_ids.options import MODEL, Option, one_of, whole
from gpu_ids.prepare.cleaning import clean, profile_by_sorting
from gpu_ids.prepare.encoding import encode_with_arrays
from gpu_ids.selection import search
from gpu_ids.selection.base import DEFAULT_K, Selector, Training


class Wrapper(Selector):
    """The subset on which a model is most accurate, in folds of the training rows.

    The search is forward where ``k`` is given and best-first otherwise. ``merit_`` is the chosen
    subset's accuracy. ``scores_`` ranks its features by when they were added, from 1 downwards.
    """

    options = {
        "model": MODEL,
        "search": one_of("best-first", "forward"),
        "k": whole(),
        "folds": Option("a whole number from 2 to 100", int, lambda value: 2 <= value <= 100),
        "sample": Option("a whole number of rows, at least 10", int, lambda value: value >= 10),
    }

    def __init__(
        self,
        model: str = "naive-bayes",
        search: str | None = None,
        k: int | None = None,
        folds: int = 5,
        sample: int | None = None,
        engine: Any = None,
        categorical_features: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.model = model
        self.search = search
        self.k = k
        self.folds = folds
        self.sample = sample
        self.engine = engine
        self.categorical_features = categorical_features
        self.random_state = random_state

    @classmethod
    def needs(cls, options: Mapping[str, Any]) -> str:
        return str(options.get("model", "naive-bayes"))

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        d, seed = len(training.names), self._seed()
        if self.sample and self.sample < len(training.y):
            share, every = self.sample / len(training.y), np.arange(len(training.y))
            drawn = assign_parts(every, training.y, [share, 1 - share], seed) == 0
            training = training.rows(np.flatnonzero(drawn))
        forward = self.search == "forward" or (self.search is None and self.k is not None)
        k = clamp("k", self.k or (DEFAULT_K if forward else d), d, "feature")
        path = (search.forward if forward else search.best_first)(
            self._scorer(training, seed), d, k
        )
        scores = np.zeros(d)
        scores[[column for column, _ in path]] = np.arange(len(path), 0, -1) / len(path)
        self.merit_ = path[-1][1]
        return scores, scores > 0

    def _scorer(self, training: Training, seed: int) -> SubsetScorer:
        model: Model = clone(self.engine)
        model.set_params(**{"random_state": seed} if model.seeded else {})
        raw, y, nominal = training.on(HOST), training.y, training.nominal
        groups = row_groups(raw)
        if not groups.any():
            raise ValueError("the wrapper cannot cross-validate on 1 sample, or on copies of one")
        parts = assign_parts(groups, y, [1 / self.folds] * self.folds, seed)
        folds = (np.cumsum(np.bincount(parts) > 0) - 1)[parts]  # few rows may leave some empty

        # The model sees what it would see in a study. Scaling is learned from all these rows,
        # which are training rows: it cannot leak into the study's test.
        if model.geometric or (model.scaled and training.scaling != "none"):
            cleaned = clean(
                np.array(raw, np.float64, order="F"), nominal.tolist(), profile_by_sorting, HOST
            )
            encoding = model.encoding(cleaned.columns, training.scaling)
            X, places = encode_with_arrays(raw, encoding, HOST), encoding.places()
        else:
            X, places = model.castable(raw), np.arange(len(nominal) + 1)
        fast = model.subset_scorer(X, y, training.classes, nominal, folds)
        return fast or _Refitting(model, X, places, training, folds)


class _Refitting:
    """Scores a subset by fitting the model in every fold."""

    def __init__(
        self, model: Model, X: np.ndarray, places: np.ndarray, training: Training, folds: np.ndarray
    ) -> None:
        self._model, self._X, self._places, self._training = model, X, places, training
        self._tests = [folds == fold for fold in range(folds.max() + 1)]

    def __call__(self, subset: Sequence[int], candidates: Sequence[int]) -> list[float]:
        return [self._accuracy(sorted([*subset, candidate])) for candidate in candidates]

    def _accuracy(self, subset: list[int]) -> float:
        X = self._X[:, [at for j in subset for at in range(*self._places[j : j + 2])]]
        y, upload, correct = self._training.y, self._model.device().place, 0
        for test in self._tests:
            self._model.fit_prepared(
                upload(X[~test]), y[~test], self._training.classes, self._training.nominal[subset]
            )
            correct += (
                self._model.predict_prepared(upload(X[test])).argmax(axis=1) == y[test]
            ).sum()
        return correct / len(y)
