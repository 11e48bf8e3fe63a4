"""Logistic regression."""

import warnings
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from gpu_ids.device import Array
from gpu_ids.errors import AdjustedWarning
from gpu_ids.kernels.cpu.logistic import loss_and_gradient
from gpu_ids.models.base import Model
from gpu_ids.options import POSITIVE, whole
from gpu_ids.pipeline.estimator import estimator_fields, option
from gpu_ids.threads import limit_blas


@estimator_fields
class Logistic(Model):
    """Logistic regression with an L2 penalty, by L-BFGS."""

    c: float = option(1.0, POSITIVE)
    iterations: int = option(1000, whole())
    categorical_features: Any = None

    label = "scikit-learn LogisticRegression"
    uses_distances = True
    takes_float64 = True
    takes_weights = True
    stored = ("coef_", "intercept_")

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


class KernelLogistic(Logistic):
    """scikit-learn's objective, solver and tolerances, with the loss computed by our kernel."""

    label = "Numba logistic regression"

    def _solve(self, X: Array, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        X = np.ascontiguousarray(X)
        classes = int(y.max()) + 1
        weights = self._row_weights(y)
        weights = np.ones(len(y)) if weights is None else weights
        shape = (classes if classes > 2 else 1, X.shape[1] + 1)
        total_weight = weights.sum()
        penalties = np.append(np.full(X.shape[1], 1 / self.c), 0)

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = flat.reshape(shape)
            loss, gradient = loss_and_gradient(X, y, weights, coefficients)
            penalty_gradient = penalties * coefficients
            penalty = (penalty_gradient * coefficients).sum() / 2
            return (loss + penalty) / total_weight, (
                gradient + penalty_gradient
            ).ravel() / total_weight

        stopping = {
            "maxiter": self.iterations,
            "maxls": 50,
            "gtol": 1e-4,
            "ftol": 64 * np.finfo(float).eps,
        }
        with limit_blas():  # whose threads would spin on the cores that the kernel needs
            result = minimize(
                objective, np.zeros(np.prod(shape)), method="L-BFGS-B", jac=True, options=stopping
            )
        if not result.success:
            message = f"its solver stopped after {result.nit:,} iterations, without converging"
            warnings.warn(message, AdjustedWarning, stacklevel=2)
        return result.x.reshape(shape)[:, :-1], result.x.reshape(shape)[:, -1]
