"""An adapter that lets a study use a user's scikit-learn selector or transformer."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from gpu_ids.models.foreign import Foreign, study_threads, unwrapped
from gpu_ids.pipeline.cleaning import Column
from gpu_ids.pipeline.encoding import Encoding
from gpu_ids.selection.base import Selector, Training


class ForeignSelector(Foreign, Selector):  # type: ignore[override]
    """A user's selector or transformer, adapted to our ``Selector`` interface.

    A feature is kept if any of its one-hot columns is. An estimator that makes new columns, as PCA
    does, keeps every feature and becomes the ``transformer_``.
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
        chosen = np.ones(X.shape[1], bool) if chosen is None else chosen
        scores = np.asarray(getattr(self.fitted_, "scores_", chosen), np.float64)
        scores = np.nan_to_num(scores if scores.shape == chosen.shape else chosen, posinf=1e300)
        return np.maximum.reduceat(scores, places[:-1]), np.logical_or.reduceat(chosen, places[:-1])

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
