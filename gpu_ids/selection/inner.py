"""Inner cross-validation: score subsets of the columns using only the training rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gpu_ids.device import HOST
from gpu_ids.evaluation.splits import inner_folds, row_groups
from gpu_ids.kernels.cpu.binning import bin_columns
from gpu_ids.kernels.subsets import BinnedSample, SubsetForests
from gpu_ids.models.base import SubsetScorer
from gpu_ids.models.foreign import as_model, seeded_clone
from gpu_ids.selection.base import Training
from gpu_ids.selection.forest import as_float32


class InnerFolds:
    """Cross-validates any model on subsets of the columns.

    The folds are stratified by ``strata``, and keep identical rows together.
    """

    def __init__(
        self, estimator: Any, training: Training, strata: np.ndarray, folds: int, seed: int
    ) -> None:
        self._model = model = seeded_clone(as_model(estimator), seed)
        self._training = training
        raw = training.on(HOST)
        nominal = training.nominal
        self.groups, self._folds = _groups_and_folds(raw, strata, folds, seed)

        # The model sees what it would see in a study. Scaling is learned from all these rows,
        # which are training rows: it cannot leak into the study's test.
        if model.uses_distances or (model.needs_scaling and training.scaling != "none"):
            self._X, encoding = training.encoded(model.encoding)
            self._places = encoding.places
        else:
            self._X = model.clip_and_cast(raw)
            self._places = np.arange(len(nominal) + 1)

    def predictions(self, subset: Sequence[int]) -> np.ndarray:
        """Each row's predicted class, from the model that was fitted to the other folds."""
        classes = np.empty_like(self._training.y)
        for rows, X in self._fit_each_fold(subset):
            classes[rows] = self._model.classify_prepared(X)
        return classes

    def shares(self, subset: Sequence[int]) -> np.ndarray:
        """Each row's (n, classes) out-of-fold class probabilities."""
        shares = np.empty((len(self._folds), self._training.classes))
        for rows, X in self._fit_each_fold(subset):
            shares[rows] = self._model.predict_prepared(X)
        return shares

    def _fit_each_fold(self, subset: Sequence[int]) -> Iterator[tuple[np.ndarray, Any]]:
        """Fit the model without each fold in turn, and yield that fold's row numbers and values."""
        subset = sorted(subset)
        training = self._training
        upload = self._model.device().place
        columns = self._X.T[[at for j in subset for at in range(*self._places[j : j + 2])]]
        for fold in range(self._folds.max() + 1):
            test, train = np.flatnonzero(self._folds == fold), np.flatnonzero(self._folds != fold)
            X = upload(columns.take(train, axis=1).T)
            held_out = upload(columns.take(test, axis=1).T)
            self._model.fit_prepared(
                X, training.y[train], training.classes, training.nominal[subset]
            )
            yield test, held_out

    def scorer(self) -> SubsetScorer:
        """The model's own fast subset scorer if it has one, or else a scorer that refits it."""
        y, classes, nominal = self._training.y, self._training.classes, self._training.nominal

        def refit(subset: Sequence[int], candidates: Sequence[int]) -> list[float]:
            return [np.mean(self.predictions([*subset, j]) == y) for j in candidates]

        return self._model.subset_scorer(self._X, y, classes, nominal, self._folds) or refit


class ForestFolds:
    """Cross-validates a random forest as ``InnerFolds`` does, on rows that are binned only once."""

    def __init__(
        self,
        engine: Callable[..., SubsetForests],
        training: Training,
        strata: np.ndarray,
        folds: int,
        seed: int,
    ) -> None:
        raw = training.on(HOST)
        labels = training.y.astype(np.int64)
        self.groups, row_folds = _groups_and_folds(raw, strata, folds, seed)
        codes = bin_columns(as_float32(raw)).codes
        sample = BinnedSample(codes, labels, training.classes, np.ones_like(labels), row_folds)
        self._forests = engine(sample, seed=seed)

    def shares(self, subset: Sequence[int]) -> np.ndarray:
        return self._forests.shares([sorted(subset)])[0].T


def _groups_and_folds(
    rows: np.ndarray, strata: np.ndarray, folds: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group of identical rows, and its fold."""
    groups = row_groups(rows)
    if not groups.any():
        raise ValueError("cannot cross-validate on 1 sample, or on copies of one")
    return groups, inner_folds(groups, strata, folds, seed)
