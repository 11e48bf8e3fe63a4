"""Support for a user's model that tunes itself, with ``GridSearchCV`` or ``RandomizedSearchCV``."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV, StratifiedKFold

from gpu_ids.evaluation.splits import assign_parts, column_groups

DEFAULT_FOLDS = 5
"""scikit-learn's number of folds where ``cv`` is not given."""


@dataclass(frozen=True)
class GroupedFolds:
    """A scikit-learn splitter into stratified folds that keep identical rows together.

    With a row's copy in the training folds, a search would favour settings that memorise.
    """

    n_splits: int

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return sum(1 for _ in self.split(X, y))

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each fold's training and test rows. With few distinct rows there are fewer."""
        values = np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64) + 0.0
        shares = [1 / self.n_splits] * self.n_splits
        parts = assign_parts(column_groups(list(values.T)), np.asarray(y), shares, seed=0)
        for part in np.unique(parts):
            yield np.flatnonzero(parts != part), np.flatnonzero(parts == part)


def keep_identical_rows_together(estimator: Any) -> None:
    """Replace the plain k-fold splits of an estimator's searches. Other splitters are kept."""
    for search in _searches(estimator):
        if search.cv is None or isinstance(search.cv, int):
            search.cv = GroupedFolds(search.cv or DEFAULT_FOLDS)
        elif type(search.cv) in (KFold, StratifiedKFold):
            search.cv = GroupedFolds(search.cv.n_splits)


def chosen_settings(fitted: Any) -> dict[str, str]:
    """Return the value that a fitted estimator's searches chose for each parameter, as text."""
    return {
        name: _as_text(value)
        for search in _searches(fitted)
        for name, value in getattr(search, "best_params_", {}).items()
    }


def describe_searches(fitted: Any) -> list[dict[str, Any]]:
    """Return what each of a fitted estimator's searches tried, and how, as plain data."""
    return [
        {
            "search": "grid" if isinstance(search, GridSearchCV) else "random",
            "estimator": str(getattr(search.estimator, "label", type(search.estimator).__name__)),
            "settings": len(search.cv_results_["params"]),
            "values": _values_tried(search.cv_results_["params"]),
            "scoring": _scoring_name(search),
            "folds": search.n_splits_,
            "grouped": isinstance(search.cv, GroupedFolds),
        }
        for search in _searches(fitted)
        if hasattr(search, "cv_results_")
    ]


def _searches(estimator: Any) -> list[Any]:
    """The searches in an estimator: itself, or any that it holds, such as a pipeline's step."""
    nested = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    parts = (estimator, *nested)
    return [part for part in parts if isinstance(part, GridSearchCV | RandomizedSearchCV)]


def _values_tried(settings: list[Mapping[str, Any]]) -> dict[str, list[str]]:
    tried: dict[str, list[str]] = {}
    for setting in settings:
        for name, value in setting.items():
            tried.setdefault(name, []).append(_as_text(value))
    return {name: list(dict.fromkeys(values)) for name, values in tried.items()}


def _scoring_name(search: Any) -> str:
    name = search.refit if isinstance(search.refit, str) else search.scoring
    if name is None:
        return "accuracy" if is_classifier(search) else "the estimator's own score"
    return name if isinstance(name, str) else "a custom score"


def _as_text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else " ".join(str(value).split())
