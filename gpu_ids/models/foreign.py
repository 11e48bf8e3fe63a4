"""Adapters that let a study treat a user's scikit-learn classifier as one of our models."""

from contextlib import AbstractContextManager
from typing import Any

import joblib
import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone, is_outlier_detector
from sklearn.utils.validation import has_fit_parameter

from gpu_ids.device import Array
from gpu_ids.models.base import Model
from gpu_ids.models.novelty import NoveltyModel
from gpu_ids.models.tuning import chosen_settings, describe_searches, keep_identical_rows_together
from gpu_ids.pipeline.estimator import Estimator, estimator_fields
from gpu_ids.threads import thread_count


@estimator_fields
class WithCodes(BaseEstimator):
    """Have a study give an estimator of yours unscaled values, and nominal columns as codes.

    Without this it sees scaled values and one-hot columns. Trees do better, and run faster, on
    codes. The first value that training saw in a column is 0, and one that it never saw is -1.

    Parameters
    ----------
    estimator : scikit-learn classifier, selector, transformer or ``Pipeline``
        It is cloned for each fit.

    Examples
    --------
    >>> import gpu_ids
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = gpu_ids.WithCodes(DecisionTreeClassifier(max_depth=4))
    >>> run = gpu_ids.bench(select=[], models={"tree": tree}, sample=500)
    >>> run.summary.model.tolist()
    ['tree']
    """

    estimator: Any


def unwrapped(estimator: Any) -> Any:
    """The user's estimator, without any ``WithCodes`` around it."""
    return estimator.estimator if isinstance(estimator, WithCodes) else estimator


def seed_names(estimator: Any) -> list[str]:
    """The names of an estimator's ``random_state`` parameters, nested ones included."""
    names = estimator.get_params() if hasattr(estimator, "get_params") else ()
    return [name for name in names if name.rpartition("__")[2] == "random_state"]


def seeded_clone(estimator: Any, seed: int) -> Any:
    """Clone an estimator and set all its seeds.

    A seed that the user set is replaced too, or all repeats would be the same fit.
    """
    copy = clone(estimator, safe=False)
    return copy.set_params(**dict.fromkeys(names, seed)) if (names := seed_names(copy)) else copy


def study_threads() -> AbstractContextManager[Any]:
    """A context in which an unset ``n_jobs`` means as many threads as our own models use."""
    return joblib.parallel_config("threading", n_jobs=thread_count())


@estimator_fields
class Foreign(Estimator):
    """What the adapters of a user's model and of a user's selector share."""

    estimator: Any
    categorical_features: Any = None
    random_state: Any = 0

    @property
    def label(self) -> str:
        kind = type(unwrapped(self.estimator))
        return f"{kind.__module__.partition('.')[0]}.{kind.__name__}"

    @property
    def uses_distances(self) -> bool:
        return not isinstance(self.estimator, WithCodes)

    @property
    def seeded(self) -> bool:
        return bool(seed_names(self.estimator))

    def fit_encoded(self, X: np.ndarray, y: np.ndarray | None, **fit_params: Any) -> None:
        self.fitted_ = seeded_clone(unwrapped(self.estimator), self._seed())
        if y is not None:
            keep_identical_rows_together(self.fitted_)
        with study_threads():
            self.fitted_.fit(X, y, **fit_params)


class ForeignModel(Foreign, NoveltyModel):  # type: ignore[override]
    """A user's classifier or outlier detector, adapted to our ``Model`` interface.

    A classifier's ``predict`` gives the class. Its ``predict_proba``, or else its
    ``decision_function``, ranks the rows. An outlier detector is trained on benign rows alone, and
    its ``decision_function`` ranks.
    """

    @property
    def ignores_attacks(self) -> bool:  # type: ignore[override]
        inner = unwrapped(self.estimator)
        return isinstance(inner, BaseEstimator) and is_outlier_detector(inner)

    learns_from_benign = ignores_attacks

    @property
    def takes_weights(self) -> bool:  # type: ignore[override]
        return has_fit_parameter(unwrapped(self.estimator), "sample_weight")

    def tuned(self) -> dict[str, str]:
        return chosen_settings(getattr(self, "fitted_", None))

    def details(self) -> dict[str, Any]:
        searches = describe_searches(getattr(self, "fitted_", None))
        return {"tuning": searches} if searches else {}

    def classify_prepared(self, X: Array, shares: np.ndarray | None = None) -> np.ndarray:
        if self.ignores_attacks:
            return super().classify_prepared(X, shares)
        return np.flatnonzero(self.present_)[self._predict(X)]

    def _fit(self, X: np.ndarray, y: np.ndarray, classes: int) -> None:
        if classes > 1:  # many estimators refuse a single class, which needs no model
            weights = self._row_weights(y)
            if weights is None:
                self.fit_encoded(X, y)
            else:
                self.fit_encoded(X, y, sample_weight=weights)

    def _fit_benign(self, X: np.ndarray) -> None:
        self.fit_encoded(X, None)

    def _novelty(self, X: np.ndarray) -> np.ndarray:
        with study_threads():
            return np.exp(-np.arcsinh(self.fitted_.decision_function(X), dtype=np.float64))

    def _predict(self, X: np.ndarray) -> np.ndarray:
        if self.present_.sum() == 1:
            return np.zeros(len(X), np.int64)
        with study_threads():
            predicted = np.ravel(self.fitted_.predict(X))
        if len(predicted) != len(X) or not np.isin(predicted, np.arange(self.present_.sum())).all():
            raise ValueError(f"{self.label}.predict must give each row a class that it was taught")
        return predicted.astype(np.int64)

    def _predict_proba(self, X: np.ndarray) -> np.ndarray:
        classes = int(self.present_.sum())
        with study_threads():
            if classes > 1 and hasattr(self.fitted_, "predict_proba"):
                # Threads add up their parts in any order; rounding keeps a tie a tie on every run.
                shares = np.asarray(self.fitted_.predict_proba(X), np.float64).round(12)
            elif classes > 1 and hasattr(self.fitted_, "decision_function"):
                shares = _from_margins(np.asarray(self.fitted_.decision_function(X), np.float64))
            else:
                shares = np.eye(classes)[self._predict(X)]
        if shares.shape != (len(X), classes) or not np.isfinite(shares).all():
            raise ValueError(f"{self.label} must give each row a finite score for each class")
        return shares


def _from_margins(margins: np.ndarray) -> np.ndarray:
    """Map margins to scores that sum to 1. The arcsinh keeps large margins from all giving 1."""
    both = np.column_stack([-margins, margins]) if margins.size == len(margins) else margins
    return softmax(np.arcsinh(both) / 2, axis=1)


def as_model(estimator: Any) -> Model:
    """Adapt a user's estimator to our interface. One of our own models is returned as it is."""
    return estimator if isinstance(estimator, Model) else ForeignModel(estimator)
