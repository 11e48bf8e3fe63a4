"""An adapter that lets a study use a user's scikit-learn selector or transformer."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from gpu_ids.models.foreign import Foreign, study_threads, unwrapped
from gpu_ids.pipeline.cleaning import Column
from gpu_ids.pipeline.encoding import Encoding
from gpu_ids.selection.base import Selector, Training

SIZE_PARAMETERS = ("k", "n_features_to_select", "max_features", "n_components")
"""The names under which scikit-learn's selectors and transformers take the size of their output."""


def size_parameter(estimator: Any) -> tuple[str, int] | None:
    """The name and the value of the parameter that sets a selector's size, if it has one."""
    inner = unwrapped(estimator)
    parameters = inner.get_params() if hasattr(inner, "get_params") else {}
    prefix = f"{inner.steps[-1][0]}__" if isinstance(inner, Pipeline) else ""
    for name in SIZE_PARAMETERS:
        if isinstance(size := parameters.get(prefix + name), Integral):
            return prefix + name, int(size)
    return None


class ForeignSelector(Foreign, Selector):  # type: ignore[override]
    """A user's selector or transformer, adapted to our ``Selector`` interface.

    A feature is kept if any of its one-hot columns is, and the estimator's size counts features.
    An estimator that makes new columns, as PCA does, keeps every feature and becomes the
    ``transformer_``.
    """

    bytes_per_value = 24

    @property
    def needs_attacks(self) -> bool:  # type: ignore[override]
        inner = unwrapped(self.estimator)
        steps = [step for _, step in inner.steps] if isinstance(inner, Pipeline) else [inner]
        return any(
            not isinstance(step, BaseEstimator) or get_tags(step).target_tags.required
            for step in steps
        )

    def encoding(self, columns: Sequence[Column], scaling: str) -> Encoding:
        return Encoding(columns, scaling if self.uses_distances else None, self.uses_distances)

    def apply(self, X: np.ndarray) -> np.ndarray:
        with study_threads():
            transformed = self.fitted_.transform(X)
        transformed = np.asarray(
            transformed.toarray() if sparse.issparse(transformed) else transformed, np.float64
        )
        if (
            transformed.ndim != 2
            or len(transformed) != len(X)
            or not np.isfinite(transformed).all()
        ):
            raise ValueError(f"{self.label}.transform must give each row some finite numbers")
        return transformed

    def _select(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        X, self.encoding_ = training.encoded(self.encoding)
        places = self.encoding_.places
        self.fit_encoded(X, training.y)
        chosen = self._chosen_columns(X)
        self.transformer_ = self if chosen is None else None
        if chosen is None:
            chosen = np.ones(X.shape[1], bool)
        else:
            chosen = self._widened(chosen, X, training.y)
        scores = np.asarray(getattr(self.fitted_, "scores_", chosen), np.float64)
        scores = np.nan_to_num(scores if scores.shape == chosen.shape else chosen, posinf=1e300)
        return np.maximum.reduceat(scores, places[:-1]), np.logical_or.reduceat(chosen, places[:-1])

    def _widened(self, chosen: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Ask for more columns, until they come from as many features as the estimator's size.

        Several chosen columns may belong to one nominal feature. Without this, the user's selector
        would keep fewer features than a built-in one of the same size.
        """
        sized = size_parameter(self.estimator)
        if sized is None:
            return chosen
        parameter, wanted = sized
        starts = self.encoding_.places[:-1]
        asked = wanted
        # If it returns another number than was asked, the parameter is not its only limit.
        while chosen.sum() == asked < len(chosen):
            lacking = wanted - int(np.logical_or.reduceat(chosen, starts).sum())
            if lacking <= 0:
                break
            asked = min(asked + lacking, len(chosen))
            if isinstance(self.fitted_, SelectKBest):  # it cuts its scores only when it is asked
                self.fitted_.set_params(k=asked)
            else:
                with study_threads():
                    self.fitted_ = clone(self.fitted_).set_params(**{parameter: asked}).fit(X, y)
            if (wider := self._chosen_columns(X)) is None:  # it keeps every column
                return np.ones(len(chosen), bool)
            chosen = wider
        return chosen

    def _chosen_columns(self, X: np.ndarray) -> np.ndarray | None:
        """A mask of the encoded columns that the estimator keeps, or None if it makes new ones."""
        fitted = self.fitted_
        positions = np.arange(X.shape[1])
        if hasattr(fitted, "get_support") or hasattr(fitted, "support_"):
            support = fitted.get_support() if hasattr(fitted, "get_support") else fitted.support_
            return np.isin(positions, positions[support])  # a mask, or positions
        steps = [step for _, step in fitted.steps] if isinstance(fitted, Pipeline) else []
        named = all(hasattr(step, "get_feature_names_out") for step in steps)
        if steps and named and hasattr(steps[-1], "get_support"):  # such as a scaler and a filter
            names = np.array([f"x{j}" for j in positions], object)
            if np.isin(kept := fitted.get_feature_names_out(names), names).all():
                return np.isin(names, kept)
        # Probe with a row of unique values: a pure selector returns some of them unchanged.
        row = (np.random.default_rng(0).permutation(positions) + 0.37).astype(X.dtype) / len(
            positions
        )
        transformed = self.apply(row[None])[0]
        return (
            np.isin(row, transformed)
            if len(transformed) < len(row) and np.isin(transformed, row).all()
            else None
        )
