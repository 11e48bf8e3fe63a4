"""The fast path for flows given as a dict or an array, which skips the file reader."""

import math
from collections.abc import Mapping
from functools import lru_cache
from types import EllipsisType
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.data.cells import MISSING
from gpu_ids.data.layouts.dialects import PYTHON_PORT, dialect_named
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, join_truncated
from gpu_ids.lite.format.contents import LiteContents


class PlainRows:
    """Converts a dict or an array to model input, where the reader would give the same result.

    Any other input is turned into a DataFrame and read in the usual way.
    """

    def __init__(self, lite: LiteContents) -> None:
        self._features = lite.features
        self._nominal = [j for j, feature in enumerate(lite.features) if feature.levels is not None]
        self._names = [feature.name for feature in lite.features]
        self._needs_unit_conversion = PYTHON_PORT in lite.about["extractors"]
        self._code = lru_cache(4096, typed=True)(self._code_of)
        self.dialect = dialect_named(lite.about.get("layout", ""))
        """The layout of the training flows, where the model's file records it."""
        fields = set(map(column_key, self.dialect.header if self.dialect.is_sparse else ()))
        self._optional = [name for name in self._names if column_key(name) in fields]

    def values(self, data: Any) -> np.ndarray | None:
        """Return (rows, features) numbers and codes, or None if the data needs the reader."""
        if self._needs_unit_conversion:
            return None
        if type(data) is np.ndarray and data.dtype.kind in "fiu" and not self._nominal:
            values = self._as_rows(data).astype(np.float64)
            values[np.isinf(values)] = np.nan
            return values
        if type(data) is np.ndarray and (rows := self._as_rows(data)).shape[0] == 1:
            cells = rows[0].tolist()
        elif type(data) is dict:
            flow = self._with_unset_fields(data)
            # An Ellipsis marks a cell that this path cannot handle.
            cells = [flow.get(name, ...) for name in self._names]
        else:
            return None
        for j in self._nominal:
            cell = "" if cells[j] is None or cells[j] is math.nan else cells[j]
            cells[j] = self._code(j, cell) if isinstance(cell, str | int) else ...
        if not all(isinstance(cell, int | float) for cell in cells):
            return None
        return np.array([[cell if math.isfinite(cell) else math.nan for cell in cells]], np.float64)

    def frame(self, data: np.ndarray | Mapping[str, Any]) -> pd.DataFrame:
        """Return the data as a DataFrame, for the reader."""
        if isinstance(data, np.ndarray):
            return pd.DataFrame(self._as_rows(data), columns=self._names).infer_objects()
        if all(map(_is_column, data.values())):
            return pd.DataFrame(dict(data))
        return pd.json_normalize(dict(self._with_unset_fields(data)))

    def _with_unset_fields(self, flow: Mapping[str, Any]) -> Mapping[str, Any]:
        """Add as missing the fields that a sensor leaves out when they are unset."""
        if not (absent := [name for name in self._optional if name not in flow]):
            return flow
        given = set(map(column_key, map(str, flow)))
        is_nested = any(isinstance(cell, Mapping) for cell in flow.values())
        if is_nested or given.isdisjoint(map(column_key, self.dialect.header)):
            return flow
        return {**flow, **{name: math.nan for name in absent if column_key(name) not in given}}

    def _as_rows(self, array: np.ndarray) -> np.ndarray:
        if array.ndim not in (1, 2) or array.shape[-1] != len(self._names):
            raise InputError(
                f"an array of shape {array.shape} does not fit this model. Give it a column for "
                f"each of model.features, in that order: {join_truncated(self._names)}."
            )
        return array.reshape(-1, len(self._names))

    def _code_of(self, j: int, cell: str | int) -> float | EllipsisType:
        """Return the code of a value of nominal feature ``j``, or Ellipsis if it is in doubt."""
        name = str(cell).strip()
        feature = self._features[j]
        if isinstance(cell, bool) and self.dialect.booleans:
            name = "T" if cell else "F"
        is_missing = name.casefold() in MISSING or name in self.dialect.unset
        code = float(feature.codes(["" if is_missing else name])[0])
        # Only the reader, which sees the other fields too, can tell what these values mean.
        is_unseen = code == len(feature.levels or ())
        return ... if is_unseen and (cell in (0, 1) or name in ("-", "(empty)")) else code


def _is_column(cells: Any) -> bool:
    return pd.api.types.is_list_like(cells) and not isinstance(cells, Mapping)
