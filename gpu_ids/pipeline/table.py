"""A study's flows as plain arrays, with the training and test files aligned."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.data.cells import Values, join_names, join_values
from gpu_ids.data.columns.synonyms import (
    is_protocol,
    merge_attack_synonyms,
    merge_protocol_synonyms,
    value_key,
)
from gpu_ids.data.costs import Costs
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.labels.keys import label_key
from gpu_ids.data.layouts.dialects import dialect_named
from gpu_ids.data.layouts.families import families_of
from gpu_ids.data.loading.load import check_related, check_same_meaning
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError
from gpu_ids.evaluation.splits import column_groups
from gpu_ids.pipeline.cleaning import Column, fill
from gpu_ids.threads import in_parallel


@dataclass(frozen=True, eq=False)
class Table:
    """The features and labels of all of a study's flows: training rows first, then test rows."""

    columns: list[np.ndarray]
    """One array per feature, in a type that holds it exactly, and often not a copy. In a numeric
    column NaN is missing; a nominal column holds codes, with 0 for missing."""
    names: list[str]
    nominal: np.ndarray
    labels: np.ndarray
    """(n,) each row's position in ``class_names``; 0 is benign."""
    class_names: list[str]
    families: list[str]
    """Each class's family."""
    groups: np.ndarray
    """(n,) a group number that rows with identical features share."""
    given_rows: int
    """The number of rows from the training data. Any later rows came from the test file."""
    levels: dict[int, list[str]] = field(default_factory=dict)
    """For each nominal column, the names of its codes from 1."""
    by_family: bool = False
    """Whether the classes that models learn are the families."""
    needs: dict[str, str] = field(default_factory=dict)
    """Each feature's group, if known: the kind of data that a sensor must collect for it."""
    costs: Costs | None = None

    def column(self, j: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.columns[j][rows].astype(np.float64, copy=False)

    def take(self, rows: np.ndarray, columns: Sequence[int]) -> np.ndarray:
        """Copy these rows and columns into a column-major float64 matrix."""
        taken = np.empty((len(rows), len(columns)), order="F")
        in_parallel(
            lambda j: np.copyto(taken[:, j], self.columns[columns[j]].take(rows, mode="clip")),
            range(len(columns)),
        )
        return taken

    def filled(
        self, rows: np.ndarray, columns: Sequence[int], learned: Sequence[Column]
    ) -> np.ndarray:
        """Training rows as selectors see them: filled, and with nominal codes from 0."""
        return fill(self.take(rows, columns), learned)

    def to_encode(self, rows: np.ndarray, columns: Sequence[int]) -> Any:
        """A lazy view of these rows and columns, which is copied part by part as it is encoded."""
        return _LazyRows(self, rows, columns)

    def groups_on(self, columns: Sequence[int], rows: slice = slice(None)) -> np.ndarray:
        """Group numbers that are shared by the rows that are identical in these columns."""
        return column_groups([self.columns[j][rows] for j in columns])

    def targets(self, multiclass: bool) -> tuple[np.ndarray, int]:
        """The class numbers that the models learn, and the number of classes."""
        names = self.target_names(multiclass)
        if not multiclass:
            return self.labels.clip(0, 1), 2
        if not self.by_family:
            return self.labels, len(names)
        numbers = np.array([0, *(names.index(family, 1) for family in self.families[1:])])
        return numbers[self.labels], len(names)

    def target_names(self, multiclass: bool) -> list[str]:
        if not multiclass:
            return ["benign", "attack"]
        attacks = sorted(set(self.families[1:])) if self.by_family else self.class_names[1:]
        return [self.class_names[0], *attacks]

    def distinct(self, rows: np.ndarray) -> int:
        """Count the distinct feature vectors among these rows."""
        return int(np.count_nonzero(np.bincount(self.groups[rows])))

    def distinct_by_class(self, rows: np.ndarray) -> np.ndarray:
        """Count the distinct feature vectors of each class among these rows."""
        pairs = pd.unique(self.labels[rows] * len(self.labels) + self.groups[rows])
        return np.bincount(pairs // len(self.labels), minlength=len(self.class_names))

    def overlap(self, train: np.ndarray, test: np.ndarray) -> int:
        """How many test rows also occur in training."""
        return int(np.isin(self.groups[test], self.groups[train]).sum())


class _LazyRows:
    """Some rows and columns of a table. Slicing it copies only the requested part."""

    def __init__(self, table: Table, rows: np.ndarray, columns: Sequence[int]) -> None:
        self._columns = [table.columns[j] for j in columns]
        self._rows = rows
        self.shape = len(rows), len(columns)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: slice | tuple[slice, Sequence[int]]) -> np.ndarray:
        part, wanted = index if isinstance(index, tuple) else (index, range(self.shape[1]))
        rows = self._rows[part]
        columns = [self._columns[j] for j in wanted]
        taken = np.empty((len(columns), len(rows)))
        for column, target in zip(columns, taken, strict=True):
            if column.dtype == target.dtype:
                column.take(rows, out=target, mode="clip")
            else:
                target[:] = column.take(rows, mode="clip")
        return taken.T


def build_table(data: Dataset, test: Dataset | None) -> Table:
    """Join the training data and any test data on the columns that they share."""
    parts = [data] if test is None else [data, test]
    check_same_meaning(origin for part in parts for origin in part.origins)
    columns = [{column_key(str(name)): column for name, column in p.X.items()} for p in parts]
    names = {column_key(str(name)): str(name) for name in data.X.columns}
    check_related(names, columns[-1], data.name, parts[-1].name)
    shared = [key for key in names if key in columns[-1]]

    attack = np.concatenate([part.y for part in parts]) > 0
    levels = {}

    def column_of(j: int) -> np.ndarray:
        pieces = [_values(part[shared[j]]) for part in columns]
        is_numeric = [isinstance(piece, np.ndarray) for piece in pieces]
        is_text_only_in_test = is_numeric[0] and not is_numeric[-1]
        if is_text_only_in_test and not is_protocol(shared[j]):
            raise InputError(
                f"{parts[-1].name}: column '{names[shared[j]]}' holds text, but numbers in "
                f"{data.name}. Write it the same way in both, or leave it out with --drop."
            )
        joined = join_values(pieces, value_key(names[shared[j]]))
        if isinstance(joined, pd.Categorical):
            joined = merge_protocol_synonyms(joined) if is_protocol(shared[j]) else joined
            levels[j] = joined.categories.tolist()
            return joined.codes.astype(np.int32) + 1
        # Equal values must have equal bits, so -0.0 becomes 0.0.
        if np.isinf(joined).any() or (np.signbit(joined) & (joined == 0)).any():
            return np.where(np.isinf(joined), np.nan, joined + 0.0)
        return joined

    values = in_parallel(column_of, range(len(shared)))
    nominal = np.array([j in levels for j in range(len(shared))])
    classes = merge_attack_synonyms(
        join_names((pd.Categorical(part.labels) for part in parts), label_key)
    )
    attack_codes, numbers = np.unique(classes.codes[attack], return_inverse=True)
    labels = np.zeros(len(attack), np.int64)
    labels[attack] = numbers + 1
    benign = "benign"
    if not attack.all():  # use the data's most common name for benign flows
        benign = str(classes.categories[np.bincount(classes.codes[~attack]).argmax()])
    class_names = [benign, *classes.categories[attack_codes]]
    kept = [names[key] for key in shared]
    families = families_of(class_names, dialect_named(data.layout).families)
    return Table(
        values,
        kept,
        nominal,
        labels,
        class_names,
        families,
        column_groups(values),
        len(data.y),
        levels,
    )


def _values(column: pd.Series) -> Values:
    if column.dtype in (np.float32, np.int32):
        return column.to_numpy()
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    return pd.Categorical(column)
