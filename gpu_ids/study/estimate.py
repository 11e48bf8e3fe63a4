"""How much memory a study needs, so that one which cannot fit is refused at once."""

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
"""The interpreter, its libraries and the compiled kernels."""
ROW = 150
"""Bytes beside a row's values: its label, group, folds, scores and share of the trees."""


@dataclass(frozen=True)
class Shape:
    """The flows of a study, as they are or as their files suggest."""

    rows: int
    test_rows: int
    features: int
    width: int
    """With the nominal features one-hot encoded."""
    row_bytes: float
    classes: int = 2
    growth: float = 1.0
    """Of the training rows, as their classes are evened out."""

    @classmethod
    def of(cls, table: Table, study: Study) -> Self:
        rows, features = table.given_rows, len(table.names)
        width = features + sum(len(levels) - 1 for levels in table.levels.values())
        row_bytes = sum(column.itemsize for column in table.columns)
        (y, classes), growth = table.targets(study.multiclass), 1.0
        if study.balance_by in ("weights", "smote"):
            growth = class_weights(y[:rows], classes)[y[:rows]].mean()
        return cls(rows, len(y) - rows, features, width, row_bytes, classes, growth)

    @classmethod
    def like(cls, columns: Sequence[Values], rows: int, test_rows: int) -> Self:
        """Of flows that are yet to be read, from their first rows."""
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
    study: Study
    lineup: Lineup
    workers: int
    """On this machine."""
    room: int
    """Bytes."""

    def needed(self, shape: Shape) -> int:
        """Bytes at the peak."""
        study, rows = self.study, shape.rows + shape.test_rows
        flows = rows * (shape.row_bytes if shape.rows > COMPACT_ROWS else 8 * shape.features)
        if not self.workers:
            return int(PROCESS + 2 * flows + rows * ROW)
        share = 1 - (study.holdout or 1 / (study.folds or 4))
        train = shape.rows if study.has_test or study.as_published else shape.rows * share
        selectors = (each.example() for each in self.lineup.selections.values())
        selecting = shape.features * (8 + max(selector.bytes_a_value for selector in selectors))
        fitting = max(
            model.bytes_a_value * (shape.width if model.uses_distances else shape.features)
            for model in (each.example() for each in self.lineup.models.values())
        )
        # Imbalanced-learn holds its rows three times, and the raw ones are held beside them.
        evening = 12 * shape.width + 8 * shape.features if study.balance_by == "smote" else 0
        fitting_all = shape.growth * max(fitting, evening)
        scores = 24 * (shape.classes if study.multiclass else 2)
        work = max(train * max(selecting, fitting_all), (rows - train) * (fitting + scores))
        # The flows are held twice while they are handed over, before any work starts.
        pinned = max(get_backend(name).device().staging for name in study.backends)
        each = PROCESS + pinned + max(work, flows) + (flows if self.workers > 1 else 0)
        return int(PROCESS + flows + rows * ROW + self.workers * each)

    def check_files(self, train: list[Reader], tests: list[Reader]) -> None:
        rows, test_rows = (sum(r.stream.likely_rows() for r in side) for side in (train, tests))
        rows, features = min(rows, self.study.sample or rows), len(train[0].features)
        # A small study is not worth parsing a batch twice for; its table is weighed once read.
        if self.needed(Shape(rows, test_rows, features, features, 8 * features)) >= self.room / 4:
            self.check(Shape.like(train[0].glimpse(), rows, test_rows), name_of(train))

    def check(self, shape: Shape, where: str) -> None:
        if (need := self.needed(shape)) <= self.room:
            return
        fixed = self.needed(replace(shape, rows=0))
        target, rows = self.room - 0.15 * (self.room - fixed), float(shape.rows)  # some to spare
        while rows >= 1000 and self.needed(replace(shape, rows=int(rows))) > target:
            rows *= 0.97
        step = 10 ** (int(math.log10(max(rows, 1000))) - 1)
        remedy = f"--sample {int(rows // step * step)}" if rows >= 1000 else "No --sample"
        raise InputError(
            f"{where}: this study needs about {need / 2**30:.1f} GiB of memory for some "
            f"{shape.rows + shape.test_rows:,} rows, and {self.room / 2**30:.1f} GiB is available. "
            f"{remedy} would fit."
        )
