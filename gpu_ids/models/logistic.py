"""Logistic regression."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from gpu_ids.device import Array
from gpu_ids.models.base import Model
from gpu_ids.options import POSITIVE, whole


class Logistic(Model):
    """Logistic regression with an L2 penalty, by L-BFGS."""

    label = "scikit-learn LogisticRegression"
    options = {"c": POSITIVE, "iterations": whole()}
    uses_distances = True
    takes_float64 = True
    takes_weights = True
    stored = ("coef_", "intercept_")

    def __init__(
        self, c: float = 1.0, iterations: int = 1000, categorical_features: Any = None
    ) -> None:
        self.c = c
        self.iterations = iterations
        self.categorical_features = categorical_features

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        # With two classes the libraries give one row, and the first class scores 0.
        self.coef_, self.intercept_ = np.zeros((classes, X.shape[1])), np.zeros(classes)
        if classes > 1:
            coef, intercept = self._solve(X, y)
            self.coef_[-len(coef) :], self.intercept_[-len(coef) :] = coef, intercept

    def _solve(self, X: Array, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fitted = LogisticRegression(C=self.c, max_iter=self.iterations).fit(
            X, y, self._row_weights(y)
        )
        return fitted.coef_, fitted.intercept_

    def _predict_proba(self, X: Array) -> np.ndarray:
        weights = self.device().to_device(self.coef_.T)
        scores = self.device().by_rows(lambda rows: rows @ weights, X, X.shape[1])
        return softmax(scores + self.intercept_, axis=1)
