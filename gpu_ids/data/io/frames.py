"""Convert the tables that other libraries hold in memory to a pandas DataFrame."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.errors import InputError


def on_host(data: Any) -> Any:
    """Return any Arrow-compatible frame as a DataFrame, and a CuPy array as a NumPy array.

    Polars, PyArrow and cuDF all offer Arrow's stream interface. Anything else, such as a path, is
    returned as it is.
    """
    if isinstance(data, pd.DataFrame | pd.Series):
        return data
    if hasattr(data, "__arrow_c_stream__"):
        try:
            table = pa.table(data)
        except pa.ArrowInvalid as error:
            raise InputError(f"this {type(data).__name__} is not a table ({error}).") from error
        columns = [_without_dictionary(column) for column in table.columns]
        # The metadata marks any column that is only a stored index.
        return pa.table(columns, table.column_names, metadata=table.schema.metadata).to_pandas()
    if hasattr(type(data), "__cuda_array_interface__"):
        return data.get()
    return data


def with_label_column(data: Any, labels: Any) -> tuple[pd.DataFrame, str]:
    """Join features and their labels, which were given apart. Also return the new column's name.

    The columns of an array are named x0, x1 and so on, as in scikit-learn.
    """
    data = on_host(data)
    labels = np.asarray(labels.to_pandas() if hasattr(labels, "to_pandas") else on_host(labels))
    if isinstance(data, np.ndarray) and data.ndim == 2:
        names = [f"x{j}" for j in range(data.shape[1])]
        data = pd.DataFrame(data, columns=names).infer_objects()
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            "label must name a column, unless the flows are a frame or an array with a row for "
            "each flow."
        )
    if labels.shape not in ((len(data),), (len(data), 1)):
        raise InputError(
            f"there are {len(data):,} flows, but label has the shape {labels.shape}. Give one "
            "label for each flow."
        )
    name = "label"
    while name in {str(column).strip().casefold() for column in data.columns}:
        name = f"given {name}"
    return data.assign(**{name: labels.ravel()}), name


def _without_dictionary(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell out a categorical column, since pandas cannot take the unsigned codes of Polars."""
    if not pa.types.is_dictionary(column.type):
        return column
    is_view = pa.types.is_string_view(column.type.value_type)
    value_type = pa.large_string() if is_view else column.type.value_type
    chunks = [chunk.dictionary.cast(value_type).take(chunk.indices) for chunk in column.chunks]
    return pa.chunked_array(chunks, value_type)
