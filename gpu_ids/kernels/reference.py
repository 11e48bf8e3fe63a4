"""Reference versions of the stages that are not models, in scikit-learn or plain NumPy."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.special import xlogy
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path
from sklearn.metrics import pairwise_distances_argmin_min

from gpu_ids.kernels.arithmetic import ONE_VOTE
from gpu_ids.kernels.cpu.intervals import TIE, Intervals
from gpu_ids.kernels.edges import bin_ends, bins_for
from gpu_ids.kernels.subsets import SubsetForests, Subsets
from gpu_ids.threads import in_parallel, limit_blas, spans


class NumpyPoints:
    """(n, d) float32 rows, assigned to centres by matrix products."""

    def __init__(self, X: np.ndarray) -> None:
        self._rows = np.ascontiguousarray(X)
        # Float32 products are twice as fast, but lose the distances between large values.
        self._scaled = max(-X.min(), X.max()) < 100

    def nearest(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, distances = pairwise_distances_argmin_min(self._rows, centres.astype(np.float32))
        return labels, distances**2

    def labels(self, centres: np.ndarray) -> np.ndarray:
        return self.nearest(centres)[0]

    def sums(self, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centres = centres.astype(np.float32 if self._scaled else np.float64)
        k = len(centres)
        half_norms = (centres**2).sum(axis=1) / 2

        def add(part: slice) -> tuple[np.ndarray, np.ndarray]:
            rows = self._rows[part].astype(centres.dtype, copy=False)
            closeness = rows @ centres.T
            closeness -= half_norms
            labels = closeness.argmax(axis=1)
            n = len(rows)
            members = sparse.csc_array((np.ones(n, rows.dtype), labels, np.arange(n + 1)), (k, n))
            return members @ rows, np.bincount(labels, minlength=k)

        with limit_blas():
            sums, counts = zip(*in_parallel(add, spans(len(self._rows), 2048, 1024)), strict=True)
        return np.array(sums, np.float64).sum(axis=0), np.sum(counts, axis=0)


def lasso_weights(X: np.ndarray, target: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The lasso's (d, penalties) coefficients, for centred columns and a centred target."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return lasso_path(X, target, alphas=penalties, precompute=True, copy_X=False)[1]


def components(X: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns' means, and (k, d) principal components."""
    with np.errstate(all="ignore"):  # constant rows have no variance to share out
        fitted = PCA(k, svd_solver="covariance_eigh", copy=False).fit(X.astype(np.float64))
    return fitted.mean_, fitted.components_


def mdl_intervals(X: np.ndarray, nominal: np.ndarray, y: np.ndarray, classes: int) -> Intervals:
    """Fayyad and Irani's minimum description length intervals, by recursive cutting."""

    def cuts(counts: np.ndarray) -> np.ndarray:
        found, pending = [], [(0, len(counts))]
        while pending:
            low, high = pending.pop()
            if at := _best_cut(counts[low:high]):
                found.append(low + at)
                pending += [(low, low + at), (low + at, high)]
        return np.sort(np.array(found, int))

    return _intervals(X, nominal, y, classes, cuts)


def even_intervals(X: np.ndarray, nominal: np.ndarray, y: np.ndarray, classes: int) -> Intervals:
    """Intervals that are cut like the forest's bins, without using the class."""

    def cuts(counts: np.ndarray) -> np.ndarray:
        return bin_ends(counts.sum(axis=1), bins_for(len(y)))[:-1] + 1

    return _intervals(X, nominal, y, classes, cuts)


def _intervals(
    X: np.ndarray,
    nominal: np.ndarray,
    y: np.ndarray,
    classes: int,
    choose: Callable[[np.ndarray], np.ndarray],
) -> Intervals:
    def cut(j: int) -> tuple[np.ndarray, np.ndarray]:
        values, codes = np.unique(X[:, j].astype(np.float64), return_inverse=True)
        counts = np.bincount(codes * classes + y, minlength=len(values) * classes)
        counts = counts.reshape(-1, classes)
        cuts = np.arange(1, len(values)) if nominal[j] else choose(counts)
        return values[cuts - 1] / 2 + values[cuts] / 2, np.add.reduceat(counts, [0, *cuts])

    return in_parallel(cut, range(len(nominal)))


def total_entropy(counts: np.ndarray) -> np.ndarray:
    """Rows × class entropy, in nats, with the classes on the last axis."""
    rows = counts.sum(axis=-1)
    return xlogy(rows, rows) - xlogy(counts, counts).sum(axis=-1)


def _best_cut(counts: np.ndarray) -> int:
    """The number of values below the best cut, or 0 if that cut fails the MDL test."""
    totals = counts.sum(axis=0)
    if len(counts) < 2:
        return 0
    left = counts[:-1].cumsum(axis=0)
    split = total_entropy(left) + total_entropy(totals - left)
    best = int(np.argmax(split <= split.min() + TIE * totals.sum()))
    return best + 1 if _passes_mdl_test(left[best], totals, len(left)) else 0


def _passes_mdl_test(left: np.ndarray, totals: np.ndarray, candidates: int) -> bool:
    """Whether a cut removes more entropy than it takes to describe it, given class counts."""
    counts = np.array([totals, left, totals - left])
    entropy = total_entropy(counts)
    present = np.count_nonzero(counts, axis=1)
    if present[0] < 2:
        return False
    cost = np.log(candidates) + present[0] * np.log(3) + np.log1p(-2 * 3.0 ** -present[0])
    cost += (present * entropy / counts.sum(axis=1) * [-1, 1, 1]).sum()
    return bool(entropy[0] - entropy[1] - entropy[2] > cost)


class PlainSubsetForests(SubsetForests):
    """A scikit-learn forest for each subset and fold."""

    def _votes(self, subsets: Subsets) -> np.ndarray:
        sample = self.sample

        def held_out_votes(subset: Sequence[int]) -> np.ndarray:
            X = sample.codes[list(subset)].T
            shares = np.zeros((len(X), sample.classes))
            for fold in range(sample.fold_count):
                is_held = sample.folds == fold
                forest = RandomForestClassifier(
                    self.trees, max_depth=self.depth, random_state=self.seed + fold
                ).fit(X[~is_held], sample.labels[~is_held], sample.weights[~is_held])
                shares[np.ix_(is_held, forest.classes_)] = forest.predict_proba(X[is_held])
            return np.rint(shares.T * self.trees * ONE_VOTE).astype(np.int64)

        return np.array(in_parallel(held_out_votes, subsets))
