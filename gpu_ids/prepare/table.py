"""A study's flows as plain arrays, with the training and test files aligned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpu_ids.data.cells import Values, join_names, join_values
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.families import families_of
from gpu_ids.data.labels import label_key
from gpu_ids.data.load import check_related, check_same_meaning
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError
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
    families: list[str]
    """Each class's family."""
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

    def distinct_by_class(self, rows: np.ndarray) -> np.ndarray:
        pairs = pd.unique(self.labels[rows] * len(self.labels) + self.groups[rows])
        return np.bincount(pairs // len(self.labels), minlength=len(self.class_names))

    def overlap(self, train: np.ndarray, test: np.ndarray) -> int:
        """How many test rows also occur in training."""
        return int(np.isin(self.groups[test], self.groups[train]).sum())


def build_table(data: Dataset, test: Dataset | None) -> Table:
    parts = [data] if test is None else [data, test]
    check_same_meaning(origin for part in parts for origin in part.origins)
    columns = [{column_key(str(name)): column for name, column in p.X.items()} for p in parts]
    names = {column_key(str(name)): str(name) for name in data.X.columns}
    check_related(names, columns[-1], data.name, parts[-1].name)
    shared = [key for key in names if key in columns[-1]]

    attack = np.concatenate([part.y for part in parts]) > 0
    values = np.empty((len(attack), len(shared)), order="F")

    def copy_column(j: int) -> bool:
        pieces = [_values(part[shared[j]]) for part in columns]
        if isinstance(pieces[0], np.ndarray) and not isinstance(pieces[-1], np.ndarray):
            raise InputError(
                f"{parts[-1].name}: column '{names[shared[j]]}' holds text, but numbers in "
                f"{data.name}. Write it the same way in both, or leave it out with --drop."
            )
        joined, column = join_values(pieces), values[:, j]
        if isinstance(joined, pd.Categorical):
            column[:] = joined.codes.astype(np.int64) + 1
            return True
        np.add(joined, 0.0, out=column)  # turns -0.0 into 0.0, so that equal values have equal bits
        column[np.isinf(column)] = np.nan
        return False

    nominal = np.array(in_parallel(copy_column, range(len(shared))))
    classes = join_names((pd.Categorical(part.labels) for part in parts), label_key)
    kinds, numbers = np.unique(classes.codes[attack], return_inverse=True)
    labels = np.zeros(len(attack), np.int64)
    labels[attack] = numbers + 1
    benign = (
        "benign"
        if attack.all()
        else str(classes.categories[np.bincount(classes.codes[~attack]).argmax()])
    )
    class_names = [benign, *classes.categories[kinds]]
    kept = [names[key] for key in shared]
    families = families_of(class_names, kdd="dst_host_srv_rerror_rate" in names)
    return Table(
        values, kept, nominal, labels, class_names, families, row_groups(values), len(data.y)
    )


def _values(column: pd.Series) -> Values:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    return pd.Categorical(column)
