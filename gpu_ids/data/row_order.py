"""Whether an edited table still has its rows in the order in which they were read.

Times and files are known by a row's place, so a split by either needs that order.
"""

import numpy as np
import pandas as pd

_LANDMARKS = 256


def landmarks_of(X: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of a few evenly spaced rows, indexed by their places."""
    places = np.unique(np.linspace(0, len(X) - 1, min(len(X), _LANDMARKS)).astype(np.int64))
    return X.iloc[places].set_axis(places)


def places_of(X: pd.DataFrame, landmarks: pd.DataFrame) -> np.ndarray | None:
    """Return the place at which each row was read, or None if that can no longer be told."""
    places = np.arange(len(X))
    if len(landmarks) and landmarks.index[-1] != len(X) - 1:
        return None
    # Sorting or shuffling a DataFrame keeps its index, unless that is reset.
    if X.index.dtype.kind == "i" and np.array_equal(np.sort(X.index), places):
        places = X.index.to_numpy()
    now = X.iloc[np.argsort(places)[landmarks.index]]
    agree = [
        _is_same_order(then, now[name])
        for name, then in landmarks.items()
        if name in now and then.nunique() > 1
    ]
    return places if 2 * sum(agree) >= len(agree) else None


def _is_same_order(then: pd.Series, now: pd.Series) -> bool:
    """Whether one column is the other, perhaps scaled, clipped, filled or recoded."""
    pairs = pd.DataFrame({"then": then.to_numpy(), "now": now.to_numpy()}).dropna()
    if all(map(pd.api.types.is_numeric_dtype, pairs.dtypes)):
        return bool(pairs.sort_values(["then", "now"]).now.is_monotonic_increasing)
    return len(pairs.drop_duplicates()) == pairs.then.nunique()
