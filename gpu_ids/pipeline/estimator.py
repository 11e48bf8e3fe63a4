"""What models and selectors share: options, and scikit-learn's handling of input."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gpu_ids.data.labels.values import is_benign_name
from gpu_ids.options import Option
from gpu_ids.threads import ANY_NUMBER, in_parallel, spans

_FLOATS = [np.float64, np.float32]
_Class = TypeVar("_Class", bound="type[Estimator]")


def option(default: Any, allowed: Option) -> Any:
    """Declare a constructor argument that a spec such as ``knn:k=3`` may set."""
    return field(default=default, metadata={"allowed": allowed})


@dataclass_transform(eq_default=False)
def estimator_fields(cls: _Class) -> _Class:
    """Build an estimator's ``__init__`` and its ``options`` from its annotated fields.

    The constructor only stores its arguments, as scikit-learn requires; ``fit`` checks them.
    Equality, hashing and printing stay scikit-learn's.
    """
    declared: Any = dataclass(eq=False, repr=False)(cls)
    cls.options = {
        each.name: each.metadata["allowed"] for each in fields(declared) if each.metadata
    }
    return cls


class Estimator(BaseEstimator):
    """The base class of our models and selectors.

    ``fit`` validates and converts its input, as any scikit-learn estimator does. A study, whose
    arrays are already encoded and may be on a GPU, calls the ``*_prepared`` methods instead.
    """

    options: ClassVar[dict[str, Option]] = {}
    """The constructor's arguments that a spec may set. ``estimator_fields`` fills this in."""
    default_model: ClassVar[str] = ""
    """The spec of the default model, if this is a selector that takes an ``estimator``."""
    requires: ClassVar[tuple[str, ...]] = ()
    """The libraries that are imported only when the estimator is used."""
    bytes_per_value: ClassVar[int] = 12
    """The approximate memory that fitting takes, in bytes per training value."""
    categorical_features: Any
    random_state: Any

    @property
    def seeded(self) -> bool:
        """Whether the seed changes the result."""
        return "random_state" in self.get_params(deep=False)

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(1, 2**31))

    def _training_arrays(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, float]:
        """Validate training data, and return X as floats, y as class numbers, and max |X|.

        This sets ``classes_`` and ``nominal_``. Classes are numbered so that a benign label gets 0,
        and ``class_numbers_`` holds the number of each entry of ``classes_``.
        """
        for key, allowed in self.options.items():
            if (value := getattr(self, key)) is not None:
                allowed.parse(key, str(value))
        self.categories_ = {j: X.iloc[:, j].cat.categories for j in category_columns(X)}
        X, y = validate_data(self, self._as_codes(X), y, dtype=_FLOATS, ensure_all_finite=False)
        y = self._numbered(y)
        self.nominal_ = np.isin(np.arange(X.shape[1]), list(self.categories_))
        self.nominal_[self._marked_as_nominal()] = True
        return X, y, self._check_values(X)

    def _numbered(self, y: np.ndarray) -> np.ndarray:
        """Set ``classes_`` and ``class_numbers_``, and return each label's class number."""
        if y.dtype.kind not in "biu":
            check_classification_targets(y)
        self.classes_ = np.sort(pd.unique(y))
        self.class_numbers_ = np.arange(len(self.classes_))
        if y.dtype.kind in "iu" and np.array_equal(self.classes_, self.class_numbers_):
            return y.astype(np.int64)  # the usual case, in which there is nothing to look up
        benign = is_benign_name(pd.Categorical(self.classes_.astype(str)))
        self.class_numbers_ = np.argsort(np.argsort(~benign, kind="stable"))
        return self.class_numbers_[np.searchsorted(self.classes_, y)]

    def _new_rows(self, X: Any) -> tuple[np.ndarray, float]:
        """Validate rows to predict, and return them as floats with their largest absolute value."""
        if not self._is_plain(X):
            check_is_fitted(self)
            X = validate_data(
                self, self._as_codes(X), dtype=_FLOATS, reset=False, ensure_all_finite=False
            )
        return X, self._check_values(X)

    def _is_plain(self, X: Any) -> bool:
        """Whether X is an array that scikit-learn's validation would return unchanged."""
        fitted = self.__dict__
        return bool(
            type(X) is np.ndarray
            and X.shape[1:] == (fitted.get("n_features_in_"),)
            and X.dtype.char in "fd"
            and X.dtype.isnative
            and len(X)
            and "feature_names_in_" not in fitted
            and "nominal_" in fitted
        )

    def _marked_as_nominal(self) -> Any:
        """The columns that ``categorical_features`` marks, as positions or as a mask."""
        marked = self.categorical_features
        marked = [] if marked is None else list(marked)
        if marked and isinstance(marked[0], str):
            names = list(getattr(self, "feature_names_in_", ()))
            if unknown := [name for name in marked if name not in names]:
                raise ValueError(f"categorical_features names {unknown}, which X does not have")
            return [names.index(name) for name in marked]
        return marked

    def _as_codes(self, X: Any) -> Any:
        """Replace categories by their positions at ``fit``, from 1. Missing and unseen give 0."""
        if not isinstance(X, pd.DataFrame) or not self.categories_:
            return X
        X = X.copy(deep=False)
        for j, categories in self.categories_.items():
            if j < X.shape[1]:
                X.isetitem(j, categories.get_indexer(X.iloc[:, j]) + 1)
        return X

    def _check_values(self, X: np.ndarray) -> float:
        """Refuse NaN, infinity and fractional codes. Returns the largest absolute value."""
        if not np.isfinite(largest := max_abs(X)):
            raise ValueError("X contains NaN or infinity; fill those values first")
        codes = X[:, self.nominal_]
        if (codes != np.floor(codes)).any():
            raise ValueError("nominal columns must hold whole-number codes")
        return largest


def max_abs(X: np.ndarray) -> float:
    """The largest absolute value, or NaN if there is one, in one pass on all threads."""
    if X.size < 1 << 12:
        return float(np.abs(X).max())
    rows = X.T if X.flags.f_contiguous else X
    parts = spans(len(rows), max(1, (1 << 18) // rows.shape[1]), ANY_NUMBER)
    return float(np.max(in_parallel(lambda part: (-rows[part].min(), rows[part].max()), parts)))


def category_columns(X: Any) -> list[int]:
    """The positions of a DataFrame's ``category`` columns; none for any other input."""
    kinds = X.dtypes if isinstance(X, pd.DataFrame) else ()
    return [j for j, kind in enumerate(kinds) if isinstance(kind, pd.CategoricalDtype)]
