"""A study's flows as plain arrays, with the training and test files aligned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpu_ids.data.cells import Values, join_names, join_values
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.labels import label_key
from gpu_ids.data.load import check_related
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, some
from gpu_ids.evaluation.splits import row_groups
from gpu_ids.threads import in_parallel


@dataclass(frozen=True, eq=False)
class Table:
    values: np.ndarray
    """(n, d) column-major float64. NaN is missing; a nominal column holds codes, 0 for missing."""
    names: list[str]
    nominal: np.ndarray
    labels: np.ndarray
    """(n,) numbers into ``class_names``; 0 is benign."""
    class_names: list[str]
    groups: np.ndarray
    """(n,) shared by the rows whose features are identical."""
    given_rows: int
    """The rows after these came from the test file."""

    def take(self, rows: np.ndarray, columns: Sequence[int]) -> np.ndarray:
        """A column-major copy."""
        taken = np.empty((len(rows), len(columns)), order="F")
        in_parallel(
            lambda j: np.take(self.values[:, columns[j]], rows, out=taken[:, j], mode="clip"),
            range(len(columns)),
        )
        return taken

    def targets(self, multiclass: bool) -> tuple[np.ndarray, int]:
        """What the models learn, and the number of classes."""
        return (self.labels, len(self.class_names)) if multiclass else (self.labels.clip(0, 1), 2)

    def distinct(self, rows: np.ndarray) -> int:
        return int(np.count_nonzero(np.bincount(self.groups[rows])))


def build_table(data: Dataset, test: Dataset | None) -> Table:
    parts = [data] if test is None else [data, test]
    for part in parts:
        if part.y.min() == part.y.max():
            lacking = "benign flows" if part.y[0] else "attacks"
            raise InputError(
                f"{part.name}: every flow is of one class ({some(map(str, part.labels.unique()))})"
                f". Add a file that has {lacking}."
            )
    columns = [{column_key(str(name)): column for name, column in p.X.items()} for p in parts]
    names = {column_key(str(name)): str(name) for name in data.X.columns}
    check_related(names, columns[-1], data.name, parts[-1].name)
    shared = [key for key in names if key in columns[-1]]

    attack = np.concatenate([part.y for part in parts]) > 0
    values = np.empty((len(attack), len(shared)), order="F")
    nominal = np.zeros(len(shared), bool)
    for j, key in enumerate(shared):
        pieces = [_values(part[key]) for part in columns]
        if isinstance(pieces[0], np.ndarray) and not isinstance(pieces[-1], np.ndarray):
            raise InputError(
                f"{parts[-1].name}: column '{names[key]}' holds text, but numbers in {data.name}. "
                "Write it the same way in both, or leave it out with --drop."
            )
        joined = join_values(pieces)
        nominal[j] = isinstance(joined, pd.Categorical)
        # Adding zero turns -0.0 into 0.0, so that equal values have equal bits.
        values[:, j] = joined.codes + 1 if isinstance(joined, pd.Categorical) else joined + 0.0
        values[np.isinf(values[:, j]), j] = np.nan

    classes = join_names((pd.Categorical(part.labels) for part in parts), label_key)
    kinds, numbers = np.unique(classes.codes[attack], return_inverse=True)
    labels = np.zeros(len(attack), np.int64)
    labels[attack] = numbers + 1
    class_names = [str(classes[int(attack.argmin())]), *classes.categories[kinds]]
    kept = [names[key] for key in shared]
    return Table(values, kept, nominal, labels, class_names, row_groups(values), len(data.y))


def _values(column: pd.Series) -> Values:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    return pd.Categorical(column)
