"""Flows that are given as a dict or an array, and so need no reading."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.data.cells import MISSING
from gpu_ids.data.dialects import PYTHON_PORT
from gpu_ids.errors import InputError, join_truncated
from gpu_ids.export.lite import Lite


class PlainRows:
    """It takes only what reading would leave as it is. The rest goes by way of a DataFrame."""

    def __init__(self, lite: Lite) -> None:
        self._features = lite.features
        self._nominal = [j for j, feature in enumerate(lite.features) if feature.levels is not None]
        self._names = [feature.name for feature in lite.features]
        self._has_units = PYTHON_PORT in lite.about["extractors"]
        self._code = lru_cache(4096)(self._code_of)

    def values(self, data: Any) -> np.ndarray | None:
        """(m, features) numbers and codes, or None."""
        if self._has_units:
            return None
        if type(data) is np.ndarray and data.dtype.kind in "fiu" and not self._nominal:
            values = self._as_rows(data).astype(np.float64)
            values[np.isinf(values)] = np.nan
            return values
        if type(data) is np.ndarray and (rows := self._as_rows(data)).shape[0] == 1:
            cells = rows[0].tolist()
        elif type(data) is dict:
            cells = [data.get(name, ...) for name in self._names]
        else:
            return None
        for j in self._nominal:
            cells[j] = self._code(j, cells[j]) if isinstance(cells[j], str | int) else ...
        if not all(isinstance(cell, int | float) for cell in cells):
            return None
        return np.array([[cell if math.isfinite(cell) else math.nan for cell in cells]], np.float64)

    def frame(self, data: np.ndarray | Mapping[str, Any]) -> pd.DataFrame:
        if isinstance(data, np.ndarray):
            return pd.DataFrame(self._as_rows(data), columns=self._names).infer_objects()
        is_one = not all(map(pd.api.types.is_list_like, data.values()))
        return pd.DataFrame([data] if is_one else dict(data))

    def _as_rows(self, array: np.ndarray) -> np.ndarray:
        if array.ndim not in (1, 2) or array.shape[-1] != len(self._names):
            raise InputError(
                f"an array of shape {array.shape} does not fit this model. Give it a column for "
                f"each of model.features, in that order: {join_truncated(self._names)}."
            )
        return array.reshape(-1, len(self._names))

    def _code_of(self, j: int, cell: str | int) -> float:
        name = str(cell).strip()
        return float(self._features[j].codes(["" if name.casefold() in MISSING else name])[0])
