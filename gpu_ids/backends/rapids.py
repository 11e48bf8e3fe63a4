"""Adapters for cuDF and cuML. Matrices are CuPy arrays, which both take without a copy."""

import io
from typing import Any

import numpy as np

from gpu_ids.backends.cuda import OnCard
from gpu_ids.data.layout import Layout
from gpu_ids.data.parsers import Parsed, parse_with_arrow
from gpu_ids.device import Array, Device
from gpu_ids.kernels.cpu.branches import Branches, from_cart
from gpu_ids.kernels.edges import BINS
from gpu_ids.models.forest import RandomForest
from gpu_ids.models.knn import KNN
from gpu_ids.models.logistic import Logistic
from gpu_ids.models.svm import MOST_ITERATIONS, SVM
from gpu_ids.prepare.cleaning import Profile


def parse_with_cudf(block: bytes, layout: Layout) -> Parsed:
    import cudf

    # cuDF has no encoding option and assumes LF, so it is given clean UTF-8.
    text = io.TextIOWrapper(io.BytesIO(block), "utf-8-sig", errors="replace").read()
    text = text.removesuffix("\n") + "\n"
    # It also pads short lines and cuts long ones without a word; Arrow counts them.
    if text.count(layout.separator) != text.count("\n") * (len(layout.names) - 1):
        return parse_with_arrow(block, layout)
    frame = cudf.read_csv(
        io.StringIO(text),
        sep=layout.separator,
        decimal=layout.decimal,
        quotechar=layout.quote,
        header=None,
        names=[str(i) for i in range(len(layout.names))],
        keep_default_na=False,
        na_values=["", "NaN", "nan"],
    )
    return Parsed(frame.to_arrow(preserve_index=False), "cuDF")


def profile_with_cudf(X: Array, device: Device) -> list[Profile]:
    import cudf

    frame = cudf.DataFrame(X, nan_as_null=True)
    figures = (frame.min(), frame.max(), frame.median(), len(frame) - frame.count())
    columns = zip(*(figure.fillna(0).to_numpy().tolist() for figure in figures), strict=True)
    return [Profile(*column) for column in columns]


class CumlForest(OnCard, RandomForest):
    label = "cuML RandomForestClassifier"

    @property
    def feature_importances_(self) -> np.ndarray:
        return np.nan_to_num(
            self.forest_.feature_importances_.astype(float)
        )  # NaN: no split at all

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

    def _shares(self, X: Array) -> np.ndarray:
        return _by_parts(self.forest_, X, self.device())


class CumlKNN(OnCard, KNN):
    label = "cuML KNeighborsClassifier (brute)"

    def _index(self, X: Array, y: np.ndarray) -> None:
        from cuml.neighbors import KNeighborsClassifier

        self.index_ = KNeighborsClassifier(
            n_neighbors=self.k_, algorithm="brute", output_type="cupy"
        ).fit(self.device().to_device(X), self.device().to_device(y.astype(np.int32)))

    def _shares(self, X: Array) -> np.ndarray:
        return _by_parts(self.index_, X, self.device())


class CumlLogistic(OnCard, Logistic):
    label = "cuML LogisticRegression"

    def _solve(self, X: Array, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from cuml.linear_model import LogisticRegression

        device = self.device()
        fitted = LogisticRegression(C=self.c, max_iter=self.iterations, output_type="cupy").fit(
            device.to_device(X), device.to_device(y.astype(np.int32))
        )
        return device.to_host(fitted.coef_), device.to_host(fitted.intercept_)


class CumlSVM(OnCard, SVM):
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
            max_iter=MOST_ITERATIONS,
            output_type="cupy",
        ).fit(*map(device.to_device, arrays))
        support, dual, bias = map(
            device.to_host, (fitted.support_, fitted.dual_coef_, fitted.intercept_)
        )
        return support, dual.ravel(), bias.item()


def _by_parts(fitted: Any, X: Array, device: Device) -> np.ndarray:
    parts = (device.to_device(X[part]) for part in device.parts(len(X), 4 * X.shape[1]))
    return np.concatenate([device.to_host(fitted.predict_proba(rows)) for rows in parts])
