"""The stages of the ``rapids`` backend: adapters that pass CuPy arrays to cuML without a copy."""

from collections.abc import Callable

import numpy as np
from scipy.stats import binom

from gpu_ids.backends.cuda import OnCard
from gpu_ids.backends.probe import card
from gpu_ids.device import Array, Device
from gpu_ids.errors import join_truncated, plural
from gpu_ids.kernels.cpu.branches import Branches, from_cart
from gpu_ids.kernels.edges import BINS
from gpu_ids.models.forest import RandomForest
from gpu_ids.models.isolation_forest import IsolationForest
from gpu_ids.models.knn import KNN
from gpu_ids.models.logistic import Logistic
from gpu_ids.models.svm import MAX_ITERATIONS, SVM
from gpu_ids.pipeline.table import Table
from gpu_ids.threads import in_parallel

ROWS_PER_BIN = 4
"""cuML samples 4 × ``n_bins`` rows, and takes every fourth sorted value as a bin edge."""
MAX_NO_EDGE_CHANCE = 0.01
"""The highest acceptable probability that a fit gives a feature no bin edge to split on."""


def forest_risk(table: Table) -> str:
    """A warning that names the features that cuML's forest may never split on, or "" if none."""
    sampled = ROWS_PER_BIN * BINS

    def chance_of_no_edge(column: np.ndarray) -> float:
        values = column[: table.given_rows]
        present = values[~np.isnan(values)]
        if not len(present):
            return 0.0
        # Only a value that nearly all rows share can fill the sample, and it is then the median.
        usual = np.median(present[:: 1 + len(present) // sampled])
        above, below = np.count_nonzero(present > usual), np.count_nonzero(present < usual)
        if above + below == 0 or len(values) <= sampled:  # constant, or every row is sampled
            return 0.0
        too_few_below = binom.cdf(ROWS_PER_BIN - 1, sampled, below / len(values))
        return (1 - above / len(values)) ** sampled * too_few_below

    chances = in_parallel(chance_of_no_edge, table.columns)
    names = [
        name
        for name, chance in zip(table.names, chances, strict=True)
        if chance > MAX_NO_EDGE_CHANCE
    ]
    if not names:
        return ""
    return (
        f"cuML's forest takes its bin edges from {sampled:,} rows, and so may never split on "
        f"{plural(len(names), 'feature')} whose value rarely differs ({join_truncated(names, 40)})"
    )


class CumlForest(OnCard, RandomForest):
    """cuML's random forest, with as many bins as ours."""

    label = "cuML RandomForestClassifier"

    @property
    def feature_importances_(self) -> np.ndarray:
        # The importances are NaN if no tree has a split.
        return np.nan_to_num(self.forest_.feature_importances_.astype(float))

    def branches(self) -> list[Branches]:
        return [from_cart(member.tree_) for member in self.forest_.as_sklearn().estimators_]

    def _fit(self, X: Array, y: np.ndarray, classes: int) -> None:
        from cuml.ensemble import RandomForestClassifier

        self.forest_ = RandomForestClassifier(
            n_estimators=self.trees,
            max_depth=self.depth,  # always passed: the default has changed between releases
            max_features="sqrt",
            n_bins=max(2, min(BINS, len(X))),
            random_state=self._seed(),
            output_type="cupy",
        ).fit(self.device().to_device(X), self.device().to_device(y.astype(np.int32)))

    def _predict_proba(self, X: Array) -> np.ndarray:
        return _by_parts(self.forest_.predict_proba, X, self.device())


class CumlKNN(OnCard, KNN):
    """cuML's brute-force k nearest neighbours."""

    label = "cuML KNeighborsClassifier (brute)"

    def _index(self, X: Array, y: np.ndarray) -> None:
        from cuml.neighbors import KNeighborsClassifier

        self.index_ = KNeighborsClassifier(
            n_neighbors=self.k_, algorithm="brute", output_type="cupy"
        ).fit(self.device().to_device(X), self.device().to_device(y.astype(np.int32)))

    def _votes(self, X: Array) -> np.ndarray:
        shares = _by_parts(self.index_.predict_proba, X, self.device())
        return shares.astype(np.float64) * self.k_

    def _novelty(self, X: Array) -> np.ndarray:
        distances = _by_parts(lambda rows: self.index_.kneighbors(rows)[0], X, self.device())
        return distances.mean(axis=1, dtype=np.float64)


class CumlIsolationForest(OnCard, IsolationForest):
    """cuML's isolation forest."""

    label = "cuML IsolationForest"

    def _fit_benign(self, X: Array) -> None:
        from cuml.ensemble import IsolationForest as GpuIsolationForest

        self.isolating_ = GpuIsolationForest(
            n_estimators=self.trees,
            max_samples=min(self.sample, len(X)),
            random_state=self._seed(),
            output_type="cupy",
        ).fit(self.device().to_device(X))

    def _novelty(self, X: Array) -> np.ndarray:
        return -_by_parts(self.isolating_.score_samples, X, self.device()).astype(np.float64)


class CumlLogistic(OnCard, Logistic):
    """cuML's logistic regression."""

    label = "cuML LogisticRegression"

    def _solve(self, X: Array, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from cuml.linear_model import LogisticRegression

        device = self.device()
        weights = self._row_weights(y)
        arrays = [X, y.astype(np.int32)]
        if weights is not None:
            arrays.append(weights.astype(np.float32))
        fitted = LogisticRegression(C=self.c, max_iter=self.iterations, output_type="cupy").fit(
            *map(device.to_device, arrays)
        )
        return device.to_host(fitted.coef_), device.to_host(fitted.intercept_)


class CumlSVM(OnCard, SVM):
    """An SVM whose two-class problems are solved by cuML."""

    label = "cuML SVC"

    def _solve(
        self, rows: np.ndarray, second: np.ndarray, copies: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        from cuml.svm import SVC

        device = self.device()
        arrays = rows.astype(np.float32), second.astype(np.int32), copies.astype(np.float32)
        fitted = SVC(
            C=self.c,
            kernel=self.kernel,
            gamma=self.gamma_,
            max_iter=MAX_ITERATIONS,
            output_type="cupy",
        ).fit(*map(device.to_device, arrays))
        support, dual, bias = map(
            device.to_host, (fitted.support_, fitted.dual_coef_, fitted.intercept_)
        )
        return support, dual.ravel(), bias.item()


def lasso_weights(X: np.ndarray, target: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The lasso's (d, penalties) coefficients. cuML has no path solver, so each is its own fit."""
    from cuml.linear_model import Lasso

    arrays = [card().to_device(array.astype(np.float32)) for array in (X, target)]
    fits = (
        Lasso(alpha=penalty, fit_intercept=False, tol=1e-4, output_type="cupy").fit(*arrays)
        for penalty in penalties
    )
    return np.column_stack([card().to_host(fit.coef_) for fit in fits])


def components(X: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The column means and the first k principal components, by cuML."""
    from cuml.decomposition import PCA

    fitted = PCA(n_components=k, output_type="cupy").fit(card().to_device(X.astype(np.float64)))
    return card().to_host(fitted.mean_), card().to_host(fitted.components_)


def _by_parts(predict: Callable[[Array], Array], X: Array, device: Device) -> np.ndarray:
    """Apply a prediction method to as many rows at a time as fit on the GPU."""
    parts = (device.to_device(X[part]) for part in device.parts(len(X), 4 * X.shape[1]))
    return np.concatenate([device.to_host(predict(rows)) for rows in parts])
