"""The base classes of feature selectors, and the training data that they are given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from gpu_ids.data.costs import Costs
from gpu_ids.device import HOST, Array, Device
from gpu_ids.errors import clamp
from gpu_ids.judge.rule import Rule
from gpu_ids.models.base import recoded, seen_values
from gpu_ids.options import NOT_NEGATIVE, whole
from gpu_ids.pipeline.cleaning import Column, clean
from gpu_ids.pipeline.encoding import Encoding, encode_with_numpy
from gpu_ids.pipeline.estimator import Estimator, category_columns, estimator_fields, option
from gpu_ids.threads import transposed

DEFAULT_K = 10


@dataclass(frozen=True)
class Training:
    """The rows that a selector may learn from: filled, but not scaled or one-hot encoded."""

    X: Array
    """(n, d) floats, on ``device`` if they fit; a nominal column holds codes from 0."""
    y: np.ndarray
    classes: int
    nominal: np.ndarray
    names: Sequence[str]
    device: Device = HOST
    scaling: str = "none"
    """The study's scaling, for a selector that runs a model."""
    kinds: np.ndarray | None = None
    """Each row's original class number (0 is benign), where ``y`` says only attack or benign."""
    rule: Rule = field(default_factory=Rule)
    """The study's rule for when a subset is as good as all features."""
    costs: Costs | None = None

    @property
    def verdict_labels(self) -> np.ndarray:
        """The classes that a subset must tell apart; 0 is benign."""
        return self.y if self.rule.multiclass else np.minimum(self.y, 1)

    @property
    def original_labels(self) -> np.ndarray:
        """Each row's original class number, even if the models learn only attack or benign."""
        return self.y if self.kinds is None else self.kinds

    def on(self, device: Device) -> Array:
        """The matrix ``X``, moved to ``device`` if it fits there."""
        return device.place(self.X if device == self.device else self.device.to_host(self.X))

    def encoded(
        self, encoding_of: Callable[[Sequence[Column], str], Encoding]
    ) -> tuple[np.ndarray, Encoding]:
        """Encode the rows on the host as a study would, with ranges learned from these rows."""
        raw = np.array(self.device.to_host(self.X), np.float64, order="F")
        encoding = encoding_of(clean(raw, self.nominal.tolist()).columns, self.scaling)
        return encode_with_numpy(raw, encoding), encoding

    def rows(self, rows: np.ndarray) -> Self:
        """A copy with only these rows."""
        X = self.device.take(self.X, rows)
        return replace(self, X=X, y=self.y[rows], kinds=self.original_labels[rows])

    def sampled(self, limits: np.ndarray, rng: np.random.Generator) -> Self:
        """A random sample with at most ``limits[c]`` rows of each original class c."""
        labels = self.original_labels
        if (np.bincount(labels, minlength=len(limits)) <= limits).all():
            return self
        drawn = [
            rng.permutation(np.flatnonzero(labels == c))[:size] for c, size in enumerate(limits)
        ]
        return self.rows(np.sort(np.concatenate(drawn)))

    def only(self, columns: Sequence[int] | np.ndarray) -> Self:
        """A copy with only these columns."""
        picked = np.asarray(columns, np.int64)
        X = self.device.take(self.X.T, picked).T
        names = [self.names[j] for j in picked]
        costs = self.costs.only(picked) if self.costs else None
        return replace(self, X=X, nominal=self.nominal[picked], names=names, costs=costs)


class Selector(SelectorMixin, Estimator):
    """A scikit-learn feature selector that a study can also fit on prepared rows.

    A subclass implements ``_select``. Once fitted, it has (d,) ``scores_``, where higher is better,
    and the mask ``support_`` of the kept features.
    """

    label: ClassVar[str] = "NumPy"
    """The name of the implementation for ``results.csv``, unless an ``engine`` does the work."""
    needs: ClassVar[tuple[str, ...]] = ()
    """The backend's stages or selectors that are passed in as ``engine``; several come as a
    tuple."""
    transformer_: Any = None
    """The fitted step that makes new columns, as PCA does, or None for a pure selector. It has
    ``encoding_``, ``encoding``, ``fit_encoded`` and ``apply``."""
    needs_attacks: ClassVar[bool] = True
    """Whether the selector uses the labels, and so cannot work on benign rows alone."""
    bytes_per_value = 7
    """The memory that fitting takes per value, besides the float64 input."""
    samples_rows: ClassVar[bool] = False
    """Whether the selector draws its own sample of many rows, so that a study need not."""
    ignores_data: ClassVar[bool] = False
    """Whether the selector chooses without reading the rows."""

    def details(self, names: list[str]) -> dict[str, Any]:
        """What a report may show of the fitted selector, as plain data."""
        return {}

    @property
    def by_name(self) -> bool:
        """Whether the selector picks columns by name, and so must also see those that cleaning
        drops."""
        return False

    def fit(self, X: Any, y: Any) -> Self:
        """Choose among the columns of (n, d) rows as they are, given (n,) labels."""
        X, y, _ = self._training_arrays(X, y)
        self.levels_ = seen_values(X, self.nominal_)
        X = transposed(recoded(X, self.levels_)).T
        names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(X.shape[1])])
        self.check_names(list(names))
        return self.fit_prepared(Training(X, y, len(self.classes_), self.nominal_, list(names)))

    def check_names(self, known: Sequence[str]) -> None:
        """Refuse to go on if a feature that the options name is not among these."""

    def fit_prepared(self, training: Training) -> Self:
        self.scores_, self.support_ = self._select(training)
        return self

    def transform(self, X: Any) -> Any:
        """The kept columns. A DataFrame with categories stays one, so that they stay marked."""
        if self.transformer_:
            rows = self._new_rows(X)[0]
            kept = recoded(rows, self.levels_)[:, self.support_]
            transformed = self.transformer_.apply(
                encode_with_numpy(kept, self.transformer_.encoding_)
            )
            return transformed.astype(rows.dtype)
        if not category_columns(X):
            return super().transform(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return X.iloc[:, self.get_support()]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        if not self.transformer_:
            return super().get_feature_names_out(input_features)
        width = self.transformer_.encoding_.places[-1]
        transformed = self.transformer_.apply(np.zeros((1, width), np.float32))
        return np.array([f"component{j}" for j in range(transformed.shape[1])], object)

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        """Return each feature's score, and the mask of the features to keep."""
        raise NotImplementedError

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@estimator_fields
class Filter(Selector):
    """A selector that scores each feature on its own.

    It keeps the ``k`` best scores, those above ``min``, or those that meet both conditions. With
    neither option it keeps the best ten.
    """

    k: int | None = option(None, whole())
    min: float | None = option(None, NOT_NEGATIVE)
    engine: Any = None
    categorical_features: Any = None

    bytes_per_value = 0

    def _scores(self, training: Training) -> np.ndarray:
        raise NotImplementedError

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        scores = self._scores(training)
        if self.min is None:
            return scores, best(scores, self.k or DEFAULT_K)
        return scores, best(scores, self.k or len(scores)) & (scores > self.min)


def best(scores: np.ndarray, k: int) -> np.ndarray:
    """A mask of the k highest scores. Ties go to the earlier column."""
    mask = np.zeros(len(scores), bool)
    mask[np.argsort(-scores, kind="stable")[: clamp("k", k, len(scores), "feature")]] = True
    return mask
