"""The classifier that every model is."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from gpu_ids.device import HOST, Array, Device
from gpu_ids.pipeline.balancing import repeated_rows
from gpu_ids.pipeline.cleaning import Column
from gpu_ids.pipeline.encoding import HOT, Encoding
from gpu_ids.pipeline.estimator import Estimator, largest_size
from gpu_ids.pipeline.shares import among_all_classes, default_to_benign

SubsetScorer = Callable[[Sequence[int], Sequence[int]], list[float]]
"""The accuracy of a subset of columns with each of some candidates added."""


class Model(ClassifierMixin, Estimator):
    """A subclass writes ``_fit`` and ``_predict_proba``, and sees only classes with rows."""

    label: ClassVar[str]
    """What runs, for ``results.csv``."""
    uses_distances: ClassVar[bool] = False
    """Whether the model measures distances, and so needs scaling and one-hot nominals."""
    needs_scaling: ClassVar[bool] = False
    """Whether it needs scaling all the same, though it takes nominals as codes."""
    sensitive_to_init: ClassVar[bool] = False
    """Whether its random start can decide if a whole class is caught."""
    takes_float64: ClassVar[bool] = False
    takes_weights: ClassVar[bool] = False
    """Whether ``_fit`` heeds ``class_weights_``. Otherwise it gets each row that many times."""
    learns_from_benign: ClassVar[bool] = False
    """Whether it is a ``NoveltyModel`` that can."""
    ignores_attacks: ClassVar[bool] = False
    """Whether it always does."""
    breaks_ties = False
    """Set before fitting, to ask a model that can for scores with fewer ties. A threshold for a
    small budget of false alarms cannot part equal scores."""
    class_weights_: np.ndarray | None = None
    stored: ClassVar[tuple[str, ...]] = ()
    """The fitted attributes that scoring needs. Their names are part of the export format."""

    @classmethod
    def device(cls) -> Device:
        return HOST

    def ran_on(self) -> str:
        """The name of the device that fitted it."""
        return self.device().name

    def details(self) -> dict[str, Any]:
        """What a report may show of the fitted model, as plain data."""
        return {}

    def restored(self) -> None:
        """Rebuild what scoring needs beyond the ``stored`` attributes, once those are set."""

    def encoding(self, columns: Sequence[Column], scaling: str) -> Encoding:
        """How a study prepares these columns for the model."""
        return Encoding(
            columns,
            scaling if self.uses_distances or self.needs_scaling else None,
            self.uses_distances,
        )

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to (n, d) rows as they are, unscaled, and (n,) labels."""
        X, y, largest = self._training_arrays(X, y)
        self.levels_ = seen_values(X, self.nominal_)
        self.classes_by_number_ = self.classes_[np.argsort(self.class_numbers_)]
        return self.fit_prepared(self._upload(X, largest), y, len(self.classes_), self.nominal_)

    def predict_proba(self, X: Any) -> np.ndarray:
        """(m, classes) shares, in the order of ``classes_``."""
        shares = self.predict_prepared(self._upload(*self._new_rows(X)))
        default_to_benign(shares)
        return shares[:, self.class_numbers_]

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row. A tie goes to the benign class, or else to the first."""
        numbers = self.classify_prepared(self._upload(*self._new_rows(X)))
        return self.classes_by_number_[numbers]

    def fit_prepared(
        self,
        X: Array,
        y: np.ndarray,
        classes: int,
        nominal: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> Self:
        """Fit to an encoded matrix on ``device()``, and class numbers below ``classes``.
        ``weights`` has one for each class, the least being 1."""
        self.present_ = np.bincount(y, minlength=classes) > 0
        self.nominal_ = nominal
        if weights is not None and self.takes_weights:
            self.class_weights_ = weights[self.present_] / weights[y].mean()
        elif weights is not None:
            rows = repeated_rows(y, weights)
            X, y = self.device().take(X, rows), y[rows]
        numbered = y if self.present_.all() else (np.cumsum(self.present_) - 1)[y]
        self._fit(X, numbered, int(self.present_.sum()))
        return self

    def predict_prepared(self, X: Array) -> np.ndarray:
        """(m, classes) shares, on the host. Those of an unclassified row are all 0."""
        return among_all_classes(np.asarray(self._predict_proba(X), np.float64), self.present_)

    def classify_prepared(self, X: Array, shares: np.ndarray | None = None) -> np.ndarray:
        """Each row's class number. ``shares`` are the rows', if they are already known."""
        return (self.predict_prepared(X) if shares is None else shares).argmax(axis=1)

    def subset_scorer(
        self, X: np.ndarray, y: np.ndarray, classes: int, nominal: np.ndarray, folds: np.ndarray
    ) -> SubsetScorer | None:
        """A way to cross-validate column subsets without refitting, if the model has one."""
        return None

    def castable(self, X: np.ndarray, largest: float | None = None) -> np.ndarray:
        """Unscaled rows, in the range and the precision that the model works in."""
        limit = self.encoding((), "none").limit
        if (largest or largest_size(X)) > limit:
            X = np.clip(X, -limit, limit)
        return X if self.takes_float64 else X.astype(np.float32, copy=False)

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        raise NotImplementedError

    def _predict_proba(self, X: Array) -> np.ndarray:
        raise NotImplementedError

    def _row_weights(self, y: np.ndarray) -> np.ndarray | None:
        return None if self.class_weights_ is None else self.class_weights_[y]

    def _weighed(self, counts: np.ndarray) -> np.ndarray:
        """Shares, from the rows of each class."""
        votes = counts if self.class_weights_ is None else counts * self.class_weights_
        return votes / votes.sum(axis=1, keepdims=True)

    def _upload(self, X: np.ndarray, largest: float) -> Array:
        if self.uses_distances and self.levels_:
            X = np.column_stack(
                [
                    (column[:, None] == self.levels_[j]) * HOT if j in self.levels_ else column
                    for j, column in enumerate(X.T)
                ]
            )
        return self.device().place(self.castable(X, largest))


def from_boosted(shares: np.ndarray, classes: int) -> np.ndarray:
    """XGBoost and LightGBM give only the second of two classes."""
    shares = shares.astype(np.float64)
    if shares.ndim == 1:
        shares = np.column_stack([1 - shares, shares])[:, :classes]
    return shares / shares.sum(axis=1, keepdims=True)


def seen_values(X: np.ndarray, nominal: np.ndarray) -> dict[int, np.ndarray]:
    return {j: np.unique(X[:, j]) for j in np.flatnonzero(nominal).tolist()}


def recoded(X: np.ndarray, seen: dict[int, np.ndarray]) -> np.ndarray:
    """Nominal values by their place among those seen; unseen ones come after the last."""
    X = X.copy(order="F") if seen else X
    for j, values in seen.items():
        place = np.searchsorted(values, X[:, j])
        known = values[np.minimum(place, len(values) - 1)] == X[:, j]
        X[:, j] = np.where(known, place, len(values))
    return X


def class_counts(codes: Array, y: Array, kinds: int, classes: int, xp: Any = np) -> Array:
    """(kinds, classes) how many rows have each code and class."""
    cells = codes.astype(np.int64) * classes + y
    return xp.bincount(cells, minlength=kinds * classes).reshape(kinds, classes)
