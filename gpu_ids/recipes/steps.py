"""Preprocessing that the papers apply to a whole data set, before they split it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from gpu_ids.data.dataset import Dataset
from gpu_ids.errors import InputError

_EM_ROUNDS = 200


def without(data: Dataset, columns: Iterable[str], why: str) -> Dataset:
    """Drop columns, and record ``why`` as the reason that they were left out."""
    dropped = dict.fromkeys(columns, why)
    if len(dropped) == data.X.shape[1]:
        raise InputError(
            f"{data.name}: every feature is {why}, so this recipe has no column to use."
        )
    return replace(data, X=data.X.drop(columns=list(dropped)), excluded=data.excluded | dropped)


def numeric(data: Dataset) -> pd.DataFrame:
    return data.X.select_dtypes("number")


def clamped(data: Dataset) -> Dataset:
    """Replace infinite values, which were read as missing, by their column's largest finite value.

    Infinite and missing values cannot be told apart once a file is read, so in a column that had
    both, all are left to be imputed.
    """
    X = data.X.copy(deep=False)
    for name, column in numeric(data).items():
        infinite = sum(origin.infinite.get(str(name), 0) for origin in data.origins)
        if 0 < infinite == column.isna().sum():
            X[name] = column.fillna(column.max())
    return replace(data, X=X)


def normalised(data: Dataset) -> Dataset:
    """Scale each numeric column to the range from 0 to 1."""
    numbers = numeric(data).astype(np.float64)
    span = (numbers.max() - numbers.min()).replace(0, 1)
    return _with_columns(data, (numbers - numbers.min()) / span)


def imputed(data: Dataset) -> Dataset:
    """Fill the missing values of the numeric columns that vary, by ``conditional_means``."""
    numbers = numeric(data).loc[:, lambda frame: frame.max() > frame.min()]
    if not numbers.isna().any(axis=None):
        return data
    filled = conditional_means(numbers.to_numpy(np.float64))
    return _with_columns(data, pd.DataFrame(filled, numbers.index, numbers.columns))


def conditional_means(X: np.ndarray) -> np.ndarray:
    """Fill NaN with its expected value under a multivariate normal. No column may be constant.

    The normal is fitted by expectation-maximisation (EM). With precision matrix P, a row's missing
    values m given its observed values o have the mean μ_m − inv(P_mm) P_mo (x_o − μ_o).
    """
    centre, scale = np.nanmean(X, axis=0), np.nanstd(X, axis=0)
    missing = np.isnan(X)
    n, d = X.shape
    is_incomplete = missing.any(axis=1)
    Z = np.nan_to_num((X - centre) / scale)
    complete, incomplete = Z[~is_incomplete], Z[is_incomplete]
    sums, products = complete.sum(axis=0), complete.T @ complete
    patterns, pattern_of_row = np.unique(missing[is_incomplete], axis=0, return_inverse=True)
    members = [np.flatnonzero(pattern_of_row.ravel() == i) for i in range(len(patterns))]
    residual_covariance = np.zeros((d, d))
    for _ in range(_EM_ROUNDS):
        mean = (sums + incomplete.sum(axis=0)) / n
        covariance = (products + incomplete.T @ incomplete + residual_covariance) / n - np.outer(
            mean, mean
        )
        precision = np.linalg.inv(covariance + 1e-8 * np.eye(d))  # many columns are copies
        before = incomplete.copy()
        residual_covariance = np.zeros((d, d))
        for absent, rows in zip(patterns, members, strict=True):
            conditional_covariance = np.linalg.inv(precision[np.ix_(absent, absent)])
            known = incomplete[np.ix_(rows, ~absent)] - mean[~absent]
            incomplete[np.ix_(rows, absent)] = (
                mean[absent] - known @ precision[np.ix_(~absent, absent)] @ conditional_covariance
            )
            residual_covariance[np.ix_(absent, absent)] += len(rows) * conditional_covariance
        if np.abs(incomplete - before).max(initial=0) < 1e-5:
            break
    Z[is_incomplete] = incomplete
    return np.where(missing, Z * scale + centre, X)


def _with_columns(data: Dataset, columns: pd.DataFrame) -> Dataset:
    return replace(data, X=pd.DataFrame(dict(data.X.items()) | dict(columns.items()), copy=False))
