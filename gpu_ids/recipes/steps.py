"""What the papers do to a whole data set before they split it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from gpu_ids.data.dataset import Dataset
from gpu_ids.errors import InputError

_EM_ROUNDS = 200


def without(data: Dataset, columns: Iterable[str], why: str) -> Dataset:
    dropped = dict.fromkeys(columns, why)
    if len(dropped) == data.X.shape[1]:
        raise InputError(
            f"{data.name}: every feature is {why}, so this recipe has no column to use."
        )
    return replace(data, X=data.X.drop(columns=list(dropped)), excluded=data.excluded | dropped)


def numeric(data: Dataset) -> pd.DataFrame:
    return data.X.select_dtypes("number")


def clamped(data: Dataset) -> Dataset:
    """Infinite values, which were read as missing, become their column's largest finite one.

    A file's infinities and gaps cannot be told apart once it is read, so where a column had both,
    all are left to be imputed.
    """
    X = data.X.copy(deep=False)
    for name, column in numeric(data).items():
        infinite = sum(origin.infinite.get(str(name), 0) for origin in data.origins)
        if 0 < infinite == column.isna().sum():
            X[name] = column.fillna(column.max())
    return replace(data, X=X)


def normalised(data: Dataset) -> Dataset:
    numbers = numeric(data).astype(np.float64)
    span = (numbers.max() - numbers.min()).replace(0, 1)
    return _with(data, (numbers - numbers.min()) / span)


def imputed(data: Dataset) -> Dataset:
    numbers = numeric(data).loc[:, lambda frame: frame.max() > frame.min()]
    if not numbers.isna().any(axis=None):
        return data
    filled = conditional_means(numbers.to_numpy(np.float64))
    return _with(data, pd.DataFrame(filled, numbers.index, numbers.columns))


def conditional_means(X: np.ndarray) -> np.ndarray:
    """Fill NaN by one multivariate normal, fitted by EM. No column may be constant."""
    centre, scale = np.nanmean(X, axis=0), np.nanstd(X, axis=0)
    gaps, (n, d) = np.isnan(X), X.shape
    partly = gaps.any(axis=1)
    Z = np.nan_to_num((X - centre) / scale)
    whole, rest = Z[~partly], Z[partly]
    sums, products = whole.sum(axis=0), whole.T @ whole
    patterns, kind = np.unique(gaps[partly], axis=0, return_inverse=True)
    members = [np.flatnonzero(kind.ravel() == i) for i in range(len(patterns))]
    doubt = np.zeros((d, d))
    for _ in range(_EM_ROUNDS):
        mean = (sums + rest.sum(axis=0)) / n
        covariance = (products + rest.T @ rest + doubt) / n - np.outer(mean, mean)
        precision = np.linalg.inv(covariance + 1e-8 * np.eye(d))  # many columns are copies
        before, doubt = rest.copy(), np.zeros((d, d))
        for gap, rows in zip(patterns, members, strict=True):
            spread = np.linalg.inv(precision[np.ix_(gap, gap)])
            known = rest[np.ix_(rows, ~gap)] - mean[~gap]
            rest[np.ix_(rows, gap)] = mean[gap] - known @ precision[np.ix_(~gap, gap)] @ spread
            doubt[np.ix_(gap, gap)] += len(rows) * spread
        if np.abs(rest - before).max(initial=0) < 1e-5:
            break
    Z[partly] = rest
    return np.where(gaps, Z * scale + centre, X)


def _with(data: Dataset, columns: pd.DataFrame) -> Dataset:
    return replace(data, X=pd.DataFrame(dict(data.X.items()) | dict(columns.items()), copy=False))
