"""The checks of ``gpu-ids doctor``: each stage against scikit-learn's, on synthetic flows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min, roc_auc_score

from gpu_ids.backends.stages import Backend
from gpu_ids.backends.tables import BACKENDS
from gpu_ids.data.loading.load import read_frame
from gpu_ids.datasets.synthetic import synthetic_flows
from gpu_ids.device import HOST
from gpu_ids.errors import describe
from gpu_ids.kernels.cpu.binning import bin_columns
from gpu_ids.kernels.subsets import BinnedSample
from gpu_ids.models import MODELS
from gpu_ids.models.clustering import Clustering
from gpu_ids.pipeline.cleaning import Cleaning
from gpu_ids.pipeline.detector import encode_on
from gpu_ids.pipeline.encoding import Encoding
from gpu_ids.pipeline.resident import table_on
from gpu_ids.pipeline.table import build_table
from gpu_ids.reading_options import ReadingOptions
from gpu_ids.selection.base import Training
from gpu_ids.selection.forest import as_float32

_REFERENCE = BACKENDS["sklearn"]
_SAME_START = {"cluster-vote": {"second": "som", "epochs": 3}}  # k-means starts differ
_SMALL: dict[str, Any] = {
    "kmeans": {"clusters": 3, "iterations": 5},
    "som": {"grid": "2x2", "epochs": 3},
    "random-forest": {"trees": 5},
}


@dataclass(frozen=True)
class Check:
    """The outcome of comparing one stage with the reference."""

    stage: str
    implementation: str
    passed: bool
    detail: str


def check_backend(backend: Backend, rows: int = 4000) -> Iterator[Check]:
    """Check each of the backend's own stages whose libraries are installed.

    A stage that raises an error fails its check.
    """
    # The simulator runs kernels as Python, so it gets very little to do.
    comparisons = _Comparisons(rows, backend.device().simulated)
    labels = {name: stage.label for name, stage in backend.stages.items()}
    if "clean" in labels:  # a backend that keeps the table on its device also encodes it there
        labels["encode"] = "NumPy" if backend is _REFERENCE else "Numba CUDA"
    for name, label in labels.items():
        if name in MODELS and not all(map(find_spec, MODELS[name].requires)):
            continue
        if name in MODELS:
            check = partial(comparisons.model, name)
        else:
            check = getattr(comparisons, name.replace("-", "_"))
        try:
            what, gap, tolerance = check(backend)
            passed = gap <= tolerance
            detail = f"{what} {gap:.3g} (at most {tolerance:g})"
        except Exception as error:
            passed = False
            detail = describe(error)
        yield Check(name, label, bool(passed), detail)


_Gap = tuple[str, float, float]
"""What was compared, its difference from the reference, and the tolerance."""


class _Comparisons:
    """Synthetic flows, and for each stage a method that compares it with the reference."""

    def __init__(self, rows: int, tiny: bool) -> None:
        self.tiny = tiny
        flows = synthetic_flows(120 if tiny else rows)
        self.table = build_table(read_frame("synthetic flows", flows, ReadingOptions()), None)
        self.raw = self.table.take(
            np.arange(self.table.given_rows), range(12 if tiny else len(self.table.names))
        )
        self.raw[::7, 1] = -np.nan  # as 0/0 gives it, with the sign bit set
        self.nominal = np.arange(self.raw.shape[1]) == 0  # the protocol, so that codes are tried
        self.y = self.table.targets(False)[0]

    def clean(self, backend: Backend) -> _Gap:
        ours, theirs = self._clean(backend)[0], self._learned[0]
        found = np.array([column.profile for column in ours.columns])
        expected = np.array([column.profile for column in theirs.columns])
        same = np.isclose(found, expected, 1e-12, 0).all(axis=1) & np.equal(ours.twin, theirs.twin)
        return "columns that differ:", (~same).sum(), 0

    def encode(self, backend: Backend) -> _Gap:
        """Encode as a study does: by row numbers, from the table on the backend's device."""
        device = backend.device()
        table = replace(self.table, columns=list(self.raw.T))
        rows = table_on(device, table).to_encode(np.arange(len(self.raw)), range(len(self.nominal)))
        ours = device.to_host(encode_on(device, rows, self._encoding("log")))
        return "largest difference", np.abs(ours - self._encoded("log")).max(), 1e-6

    def mdl(self, backend: Backend) -> _Gap:
        return self._scores("info-gain", backend)

    def bins(self, backend: Backend) -> _Gap:
        return self._scores("mutual-info", backend)

    def subset_forests(self, backend: Backend) -> _Gap:
        """Compare losses loosely, since the two forests make different random draws."""
        codes = bin_columns(as_float32(self._learned[1])).codes
        rows = np.arange(len(self.y))
        sample = BinnedSample(codes, self.y.astype(np.int64), 2, np.ones_like(rows), rows % 2)
        subsets = [[1, 2], range(len(codes))]
        trees = 2 if self.tiny else 20
        ours = backend.stage("subset-forests").run(sample, trees, 0).losses(subsets)
        theirs = _REFERENCE.stage("subset-forests").run(sample, trees, 0).losses(subsets)
        return "largest difference in loss", np.abs(ours - theirs).max(), 0.2 if self.tiny else 0.02

    def lasso_path(self, backend: Backend) -> _Gap:
        """Compare fitted values, since collinear columns can divide their weight in any way."""
        X = self._encoded("log").astype(np.float64)
        X, target = X - X.mean(axis=0), self.y - self.y.mean()
        penalties = np.abs(target @ X).max() / len(X) * np.array([0.5, 0.1])
        ours = backend.stage("lasso-path").run(X, target, penalties)
        theirs = _REFERENCE.stage("lasso-path").run(X, target, penalties)
        return "largest difference in fit", np.abs(X @ (ours - theirs)).max(), 0.01

    def components(self, backend: Backend) -> _Gap:
        return self._scores("pca", backend, "log", 1e-4)

    def _scores(
        self, selector: str, backend: Backend, scaling: str = "none", tolerance: float = 1e-9
    ) -> _Gap:
        training = Training(
            self._learned[1],
            self.y,
            2,
            self.nominal,
            self.table.names[: len(self.nominal)],
            scaling=scaling,
        )
        ours = backend.selector(selector).fit_prepared(training)
        theirs = _REFERENCE.selector(selector).fit_prepared(training)
        return "largest difference in score", np.abs(ours.scores_ - theirs.scores_).max(), tolerance

    def model(self, name: str, backend: Backend) -> _Gap:
        """Fit both implementations on half of the rows, and compare them on the other half."""
        options = (_SAME_START | (_SMALL if self.tiny else {})).get(name, {})
        X = self._encoded("log" if MODELS[name].uses_distances else None)
        half = len(X) // 2
        our_model = backend.model(name, **options).fit(X[:half], self.y[:half])
        their_model = _REFERENCE.model(name, **options).fit(X[:half], self.y[:half])
        ours, theirs = our_model.predict(X[half:]), their_model.predict(X[half:])
        if isinstance(our_model, Clustering):
            nearest, distances = pairwise_distances_argmin_min(X[half:], our_model.cluster_centers_)
            _, their_distances = pairwise_distances_argmin_min(
                X[half:], their_model.cluster_centers_
            )
            wrong = np.mean(our_model.cluster_shares_[nearest].argmax(axis=1) != ours)
            if wrong > 0.002:
                return "share of rows in the wrong cluster", wrong, 0.002
            excess = distances.mean() / their_distances.mean() - 1
            return "excess distance to the centres", excess, 0.3 if self.tiny else 0.05
        if our_model.ignores_attacks:
            our_area = roc_auc_score(self.y[half:], our_model.predict_proba(X[half:])[:, 1])
            their_area = roc_auc_score(self.y[half:], their_model.predict_proba(X[half:])[:, 1])
            return "ROC AUC lost", their_area - our_area, 0.15 if self.tiny else 0.05
        if our_model.seeded:
            truth = self.y[half:]
            lost = np.mean(theirs == truth) - np.mean(ours == truth)
            return "accuracy lost", lost, 0.15 if self.tiny else 0.015
        # Different solvers stop at slightly different points near the optimum.
        tolerance = 0.01 if name == "logistic" else 0.002
        return "share of labels that differ", np.mean(ours != theirs), tolerance

    @cached_property
    def _learned(self) -> tuple[Cleaning, np.ndarray]:
        return self._clean(_REFERENCE)

    def _clean(self, backend: Backend) -> tuple[Cleaning, np.ndarray]:
        stage = backend.stage("clean")
        X = stage.device().place(self.raw.copy(order="F"))
        return stage.run(X, self.nominal.tolist()), stage.device().to_host(X)

    def _encoding(self, scaling: str | None) -> Encoding:
        return Encoding(self._learned[0].columns, scaling, one_hot=bool(scaling))

    def _encoded(self, scaling: str | None) -> np.ndarray:
        return encode_on(HOST, self.raw, self._encoding(scaling))
