"""Estimate the memory that a study needs, so that one which cannot fit is refused at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gpu_ids.backends import get_backend
from gpu_ids.candidates import Lineup
from gpu_ids.data.cells import Values
from gpu_ids.data.columns.growing import MAX_NAMES
from gpu_ids.data.loading.load import COMPACT_ROWS, name_of
from gpu_ids.data.loading.reader import Reader
from gpu_ids.errors import InputError
from gpu_ids.pipeline.balancing import class_weights
from gpu_ids.pipeline.table import Table
from gpu_ids.study_options import Study

PROCESS = 400 << 20
"""The bytes that a process needs for the interpreter, its libraries and the compiled kernels."""
ROW = 150
"""The bytes that a row needs beside its values: its label, group, folds, scores and tree nodes."""


@dataclass(frozen=True)
class Shape:
    """The size of a study's flows, either measured or estimated from their files."""

    rows: int
    test_rows: int
    features: int
    width: int
    """The number of columns once the nominal features are one-hot encoded."""
    row_bytes: float
    classes: int = 2
    growth: float = 1.0
    """The factor by which balancing the classes multiplies the training rows."""

    @classmethod
    def of(cls, table: Table, study: Study) -> Self:
        """The shape of flows that have been read."""
        rows = table.given_rows
        features = len(table.names)
        width = features + sum(len(levels) - 1 for levels in table.levels.values())
        row_bytes = sum(column.itemsize for column in table.columns)
        y, classes = table.targets(study.multiclass)
        growth = 1.0
        if study.balance_by in ("weights", "smote"):
            growth = class_weights(y[:rows], classes)[y[:rows]].mean()
        return cls(rows, len(y) - rows, features, width, row_bytes, classes, growth)

    @classmethod
    def like(cls, columns: Sequence[Values], rows: int, test_rows: int) -> Self:
        """The shape of flows that are yet to be read, from the columns of their first rows."""
        levels = [
            len(column.categories) for column in columns if isinstance(column, pd.Categorical)
        ]
        width = len(columns) + sum(count - 1 for count in levels if count <= MAX_NAMES)
        row_bytes = sum(
            column.itemsize if isinstance(column, np.ndarray) else 4 for column in columns
        )
        return cls(rows, test_rows, len(columns), width, row_bytes)


@dataclass(frozen=True)
class Estimate:
    """A study's need for memory, set against what there is."""

    study: Study
    lineup: Lineup
    workers: int
    """The number of workers on this machine."""
    room: int
    """The bytes that are available."""

    def needed(self, shape: Shape) -> int:
        """The bytes that the study holds at its peak, in all its processes on this machine."""
        rows = shape.rows + shape.test_rows
        flows = rows * (shape.row_bytes if shape.rows > COMPACT_ROWS else 8 * shape.features)
        main_process = PROCESS + flows + rows * ROW
        # The flows are held twice while they are handed over, before any work starts.
        if not self.workers:
            return int(main_process + flows)
        pinned = max(get_backend(name).device().staging for name in self.study.backends)
        own_copy = flows if self.workers > 1 else 0
        worker = PROCESS + pinned + max(self._largest_unit(shape), flows) + own_copy
        return int(main_process + self.workers * worker)

    def _largest_unit(self, shape: Shape) -> float:
        """The working memory, in bytes, of the most demanding selection, fit or prediction."""
        study = self.study.for_size(shape.rows)
        train_rows: float = shape.rows
        if not (study.has_test or study.as_published):
            train_rows *= 1 - (study.holdout or 1 / (study.folds or 4))
        test_rows = shape.rows + shape.test_rows - train_rows

        # Each of these is in bytes per row.
        selectors = (each.example() for each in self.lineup.selections.values())
        selecting = shape.features * (8 + max(selector.bytes_per_value for selector in selectors))
        fitting = max(
            model.bytes_per_value * (shape.width if model.uses_distances else shape.features)
            for model in (each.example() for each in self.lineup.models.values())
        )
        # Imbalanced-learn holds its rows three times, and the raw ones are held beside them.
        smote = 12 * shape.width + 8 * shape.features if study.balance_by == "smote" else 0
        training = max(selecting, shape.growth * max(fitting, smote))
        predicting = fitting + 24 * (shape.classes if study.multiclass else 2)
        return max(train_rows * training, test_rows * predicting)

    def check_files(self, train: list[Reader], tests: list[Reader]) -> None:
        """Refuse files that look too large, before they are read."""
        rows = sum(reader.stream.likely_rows() for reader in train)
        rows = min(rows, self.study.sample or rows)
        test_rows = sum(reader.stream.likely_rows() for reader in tests)
        features = len(train[0].features)
        # A small study is not worth parsing a batch twice for; its table is checked once read.
        if self.needed(Shape(rows, test_rows, features, features, 8 * features)) >= self.room / 4:
            self.check(Shape.like(train[0].glimpse(), rows, test_rows), name_of(train))

    def check(self, shape: Shape, where: str) -> None:
        """Raise ``InputError`` if the study cannot fit, naming a ``--sample`` that would."""
        if (need := self.needed(shape)) <= self.room:
            return
        fixed = self.needed(replace(shape, rows=0))
        target = self.room - 0.15 * (self.room - fixed)  # leave some to spare
        rows = float(shape.rows)
        while rows >= 1000 and self.needed(replace(shape, rows=int(rows))) > target:
            rows *= 0.97
        step = 10 ** (int(math.log10(max(rows, 1000))) - 1)  # two significant digits
        remedy = f"--sample {int(rows // step * step)}" if rows >= 1000 else "No --sample"
        raise InputError(
            f"{where}: this study needs about {need / 2**30:.1f} GiB of memory for some "
            f"{shape.rows + shape.test_rows:,} rows, and {self.room / 2**30:.1f} GiB is available. "
            f"{remedy} would fit."
        )
