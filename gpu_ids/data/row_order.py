"""Recover the order in which a table's rows were read, after the user has edited it.

A row's time and file are stored by its original position, so a split by either needs that order. A
few rows, the *landmarks*, are copied at load time, to check it against.
"""

import numpy as np
import pandas as pd

_LANDMARKS = 256


def landmarks_of(X: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of a few evenly spaced rows, indexed by their positions."""
    positions = np.unique(np.linspace(0, len(X) - 1, min(len(X), _LANDMARKS)).astype(np.int64))
    return X.iloc[positions].set_axis(positions)


def places_of(X: pd.DataFrame, landmarks: pd.DataFrame) -> np.ndarray | None:
    """Return the position at which each row was read, or None if that cannot be recovered."""
    positions = np.arange(len(X))
    if len(landmarks) and landmarks.index[-1] != len(X) - 1:
        return None
    # Sorting or shuffling a DataFrame keeps its index, unless that is reset.
    if X.index.dtype.kind == "i" and np.array_equal(np.sort(X.index), positions):
        positions = X.index.to_numpy()
    current = X.iloc[np.argsort(positions)[landmarks.index]]
    columns_agree = [
        _is_same_order(original, current[name])
        for name, original in landmarks.items()
        if name in current and original.nunique() > 1
    ]
    return positions if 2 * sum(columns_agree) >= len(columns_agree) else None


def _is_same_order(original: pd.Series, current: pd.Series) -> bool:
    """Whether one column is the other, perhaps scaled, clipped, filled or recoded."""
    pairs = pd.DataFrame({"original": original.to_numpy(), "current": current.to_numpy()}).dropna()
    if all(map(pd.api.types.is_numeric_dtype, pairs.dtypes)):
        return bool(pairs.sort_values(["original", "current"]).current.is_monotonic_increasing)
    return len(pairs.drop_duplicates()) == pairs.original.nunique()
