"""The base class of every model, and helpers that several models share."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from gpu_ids.device import HOST, Array, Device
from gpu_ids.pipeline.balancing import repeated_rows
from gpu_ids.pipeline.cleaning import Column
from gpu_ids.pipeline.encoding import HOT, Encoding
from gpu_ids.pipeline.estimator import Estimator, max_abs
from gpu_ids.pipeline.shares import default_to_benign, expand_to_classes

SubsetScorer = Callable[[Sequence[int], Sequence[int]], list[float]]
"""A function (subset, candidates) that gives the accuracy of the subset plus each candidate."""


class Model(ClassifierMixin, Estimator):
    """A scikit-learn classifier that a study can also fit on encoded arrays.

    A subclass implements ``_fit`` and ``_predict_proba``. Those see only the classes that have
    training rows, renumbered from 0; the mask ``present_`` records which these are.
    """

    label: ClassVar[str]
    """The name of the implementation, as recorded in ``results.csv``."""
    uses_distances: ClassVar[bool] = False
    """Whether the model measures distances, and so needs scaling and one-hot nominals."""
    needs_scaling: ClassVar[bool] = False
    """Whether the model needs scaled numbers, although it takes nominal columns as codes."""
    sensitive_to_init: ClassVar[bool] = False
    """Whether the random initialisation can decide if a whole attack class is caught."""
    takes_float64: ClassVar[bool] = False
    """Whether the model can work in float64. Otherwise its input is cast to float32."""
    takes_weights: ClassVar[bool] = False
    """Whether ``_fit`` uses ``class_weights_``. Otherwise rows are repeated by their weight."""
    learns_from_benign: ClassVar[bool] = False
    """Whether the model can be trained on benign rows alone (see ``NoveltyModel``)."""
    is_quadratic: ClassVar[bool] = False
    """Whether scoring a row may take time in proportion to the number of training rows."""
    ignores_attacks: ClassVar[bool] = False
    """Whether the model always trains on benign rows alone, even when it is given attacks."""
    breaks_ties = False
    """Set this before fitting to ask for scores with fewer ties, if the model supports it. A
    threshold for a small false-positive budget cannot separate equal scores."""
    class_weights_: np.ndarray | None = None
    stored: ClassVar[tuple[str, ...]] = ()
    """The fitted attributes that scoring needs. Their names are part of the export format."""

    @classmethod
    def device(cls) -> Device:
        """The device on which the model's arrays live."""
        return HOST

    def ran_on(self) -> str:
        """The name of the device that the model was fitted on."""
        return self.device().name

    def details(self) -> dict[str, Any]:
        """What a report may show of the fitted model, as plain data."""
        return {}

    def tuned(self) -> dict[str, str]:
        """The value that fitting chose for each parameter, if the model tunes itself."""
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
        """The (m, classes) class probabilities, in the order of ``classes_``."""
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
        """Fit to an encoded matrix on ``device()``, and to class numbers below ``classes``.

        ``weights`` has one weight for each class, the smallest being 1.
        """
        self.present_ = np.bincount(y, minlength=classes) > 0
        self.nominal_ = nominal
        if weights is not None and self.takes_weights:
            self.class_weights_ = weights[self.present_] / weights[y].mean()
        elif weights is not None:
            rows = repeated_rows(y, weights)
            X = self.device().take(X, rows)
            y = y[rows]
        numbered = y if self.present_.all() else (np.cumsum(self.present_) - 1)[y]
        self._fit(X, numbered, int(self.present_.sum()))
        return self

    def predict_prepared(self, X: Array) -> np.ndarray:
        """The (m, classes) probabilities of encoded rows. An unclassified row has all zeros."""
        return expand_to_classes(np.asarray(self._predict_proba(X), np.float64), self.present_)

    def classify_prepared(self, X: Array, shares: np.ndarray | None = None) -> np.ndarray:
        """Each encoded row's predicted class number. Pass ``shares`` if already computed."""
        return (self.predict_prepared(X) if shares is None else shares).argmax(axis=1)

    def subset_scorer(
        self, X: np.ndarray, y: np.ndarray, classes: int, nominal: np.ndarray, folds: np.ndarray
    ) -> SubsetScorer | None:
        """A way to cross-validate column subsets without refitting, if the model has one."""
        return None

    def clip_and_cast(self, X: np.ndarray, largest: float | None = None) -> np.ndarray:
        """Clip and cast unscaled rows to the range and the precision that the model works in."""
        limit = self.encoding((), "none").limit
        if (largest or max_abs(X)) > limit:
            X = np.clip(X, -limit, limit)
        return X if self.takes_float64 else X.astype(np.float32, copy=False)

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        raise NotImplementedError

    def _predict_proba(self, X: Array) -> np.ndarray:
        raise NotImplementedError

    def _row_weights(self, y: np.ndarray) -> np.ndarray | None:
        return None if self.class_weights_ is None else self.class_weights_[y]

    def _weighted_shares(self, counts: np.ndarray) -> np.ndarray:
        """Turn each row of class counts into probabilities, applying any class weights."""
        votes = counts if self.class_weights_ is None else counts * self.class_weights_
        return votes / votes.sum(axis=1, keepdims=True)

    def _upload(self, X: np.ndarray, largest: float) -> Array:
        """One-hot encode nominal columns if the model needs it, and move the rows to its device."""
        if self.uses_distances and self.levels_:
            X = np.column_stack(
                [
                    (column[:, None] == self.levels_[j]) * HOT if j in self.levels_ else column
                    for j, column in enumerate(X.T)
                ]
            )
        return self.device().place(self.clip_and_cast(X, largest))


def boosting_probabilities(shares: np.ndarray, classes: int) -> np.ndarray:
    """Complete XGBoost's or LightGBM's output, which for two classes is only the second's."""
    shares = shares.astype(np.float64)
    if shares.ndim == 1:
        shares = np.column_stack([1 - shares, shares])[:, :classes]
    return shares / shares.sum(axis=1, keepdims=True)


def seen_values(X: np.ndarray, nominal: np.ndarray) -> dict[int, np.ndarray]:
    """The sorted distinct values of each nominal column, by the column's position."""
    return {j: np.unique(X[:, j]) for j in np.flatnonzero(nominal).tolist()}


def recoded(X: np.ndarray, seen: dict[int, np.ndarray]) -> np.ndarray:
    """Replace nominal values by their position in ``seen``. Unseen values get the next number."""
    X = X.copy(order="F") if seen else X
    for j, values in seen.items():
        place = np.searchsorted(values, X[:, j])
        known = values[np.minimum(place, len(values) - 1)] == X[:, j]
        X[:, j] = np.where(known, place, len(values))
    return X


def class_counts(codes: Array, y: Array, levels: int, classes: int, xp: Any = np) -> Array:
    """The (levels, classes) contingency table of codes against classes."""
    cells = codes.astype(np.int64) * classes + y
    return xp.bincount(cells, minlength=levels * classes).reshape(levels, classes)
