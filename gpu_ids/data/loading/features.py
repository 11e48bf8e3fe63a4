"""The columns of several tables, joined, less those that their values show to be no features."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.data.cells import Values, join_values
from gpu_ids.data.columns import leaks
from gpu_ids.data.columns.clock import Clock, is_start_time
from gpu_ids.data.columns.growing import MAX_NAMES, holds_names
from gpu_ids.data.columns.synonyms import is_protocol, one_name_a_protocol, value_key
from gpu_ids.data.dataset import Dataset, Origin
from gpu_ids.data.labels.values import tidy_labels
from gpu_ids.data.layouts.dialects import GENERIC
from gpu_ids.data.loading.reader import FileTable, Reader
from gpu_ids.data.names import SECOND_LABEL, column_key
from gpu_ids.errors import InputError


class Features:
    def __init__(
        self, where: str, readers: list[Reader], tables: list[FileTable], like: Dataset | None
    ) -> None:
        self._where, self._tables = where, tables
        self._names = {key: name for table in reversed(tables) for key, name in table.names.items()}
        self.excluded = {
            self._names[key]: why for table in tables for key, why in table.excluded.items()
        }
        self.clocks = tuple(table.clock for table in tables)
        shared = [
            key for key in tables[0].features if all(key in table.features for table in tables)
        ]
        for key in (key for table in tables for key in table.features if key not in shared):
            self.excluded.setdefault(self._names[key], "not in every file")

        # What the training set has settled is not judged again on a test set, which may be small.
        trained = (
            {column_key(str(name)): kind for name, kind in like.X.dtypes.items()} if like else {}
        )
        self._kept = {*map(column_key, readers[0].choices.keep), *trained}
        implied = (set(map(column_key, reader.stream.layout.implied)) for reader in readers)
        unseen = set.intersection(*implied) - self._kept
        codes = {key for key, kind in trained.items() if kind == "category"}
        codes = codes.union(*(reader.codes for reader in readers))
        self._values = {key: self._joined(key, key in codes) for key in shared if key not in unseen}
        for name, why in like.excluded.items() if like else ():
            if column_key(name) in self._values.keys() - self._kept:
                self._leave_out(column_key(name), why)
        self._leave_out_repeats()
        self._leave_out_identifiers()
        self._check_sizes(is_known=all(r.stream.dialect is not GENERIC for r in readers))

    def by_name(self) -> dict[str, Values]:
        return {self._names[key]: values for key, values in self._values.items()}

    def possible_labels(self) -> dict[str, pd.Categorical]:
        """The text columns that could name the classes."""
        return {
            key: tidy_labels(values)
            for key, values in self._unsettled().items()
            if isinstance(values, pd.Categorical)
            and len(values.categories) <= leaks.MOST_CLASSES
            and leaks.may_be_label(self._names[key], values)
        }

    def leave_out_labels(self, benign: np.ndarray) -> None:
        for key, values in self._unsettled().items():
            if leaks.restates_label(self._names[key], values, benign):
                self._leave_out(key, SECOND_LABEL)

    def origins(self) -> tuple[Origin, ...]:
        """Counting only the values of the numeric features."""
        numeric = {key for key, values in self._values.items() if isinstance(values, np.ndarray)}

        def of_numeric(counts: dict[str, int]) -> dict[str, int]:
            return {n: counts[n] for n in sorted(counts) if counts[n] and column_key(n) in numeric}

        return tuple(
            replace(
                o,
                infinite=of_numeric(o.infinite),
                stray=of_numeric(o.stray),
                corrupt=of_numeric(o.corrupt),
            )
            for o in (table.origin for table in self._tables)
        )

    def _joined(self, key: str, is_code: bool) -> Values:
        parts = [table.features.pop(key) for table in self._tables]
        is_mixed = is_protocol(key) and any(holds_names([part]) for part in parts)
        is_nominal = is_code or is_mixed or holds_names(parts)
        finished = [parts.pop(0).finish(is_nominal) for _ in self._tables]
        values = join_values(finished, value_key(self._names[key]))
        return one_name_a_protocol(values) if is_nominal and is_protocol(key) else values

    def _unsettled(self) -> dict[str, Values]:
        return {key: values for key, values in self._values.items() if key not in self._kept}

    def _leave_out(self, key: str, why: str) -> None:
        self.excluded[self._names[key]] = why
        del self._values[key]

    def _leave_out_repeats(self) -> None:
        for key, values in self._unsettled().items():
            original = column_key(re.sub(r"(\.\d+|_duplicated_\d+)$", "", self._names[key]))
            if original != key and original in self._values:
                copy, first = (pd.Series(v, copy=False) for v in (values, self._values[original]))
                if copy.equals(first):
                    self._leave_out(key, f"repeats {self._names[original]}")

    def _leave_out_identifiers(self) -> None:
        sizes, times = [table.origin.rows for table in self._tables], {}
        for key, values in self._unsettled().items():
            why = leaks.why_left_out(self._names[key], values)
            if not why and len(sizes) > 1 and isinstance(values, np.ndarray):
                why = self._identifier_in_each_file(key, values, sizes)
            # A table whose only column rises with its rows is a toy, and would have none left.
            if why and (why != leaks.COUNTER or len(self._values) > 1):
                self._leave_out(key, why)
                if why == leaks.TIME and isinstance(values, np.ndarray):
                    times[key] = values
        if times and None in self.clocks:
            key = min(
                times, key=lambda key: (np.mean(times[key] > 0) < 0.99, not is_start_time(key))
            )
            parts = np.split(times[key], np.cumsum(sizes)[:-1])
            self.clocks = tuple(
                Clock(table.origin.name, self._names[key], pa.chunked_array([part]), cic=False)
                for table, part in zip(self._tables, parts, strict=True)
            )

    def _identifier_in_each_file(
        self, key: str, values: np.ndarray, sizes: list[int]
    ) -> str | None:
        """A counter or a clock may start again in each file."""
        parts = sorted(np.split(values, np.cumsum(sizes)[:-1]), key=len)[-2:]
        first, second = (leaks.identifier_in(self._names[key], part) for part in parts)
        return first if first == second and first in (leaks.COUNTER, leaks.TIME) else None

    def _check_sizes(self, is_known: bool) -> None:
        for key, values in list(self._values.items()):
            if isinstance(values, pd.Categorical) and len(values.categories) > MAX_NAMES:
                if not is_known or key in self._kept:
                    raise InputError(
                        f"{self._where}: column '{self._names[key]}' has at least "
                        f"{len(values.categories):,} different text values; the limit is "
                        f"{MAX_NAMES:,}. Leave it out with --drop."
                    )
                self._leave_out(key, f"has over {MAX_NAMES:,} values")
