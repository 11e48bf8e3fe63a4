"""Join the columns of several tables, and leave out those that prove not to be features."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.data.cells import Values, join_values
from gpu_ids.data.columns import leaks
from gpu_ids.data.columns.clock import Clock, is_start_time
from gpu_ids.data.columns.growing import MAX_NAMES, is_nominal_column
from gpu_ids.data.columns.synonyms import is_protocol, merge_protocol_synonyms, value_key
from gpu_ids.data.dataset import Dataset, Origin
from gpu_ids.data.labels.values import tidy_labels
from gpu_ids.data.layouts.dialects import CORRECTED, GENERIC, METER
from gpu_ids.data.layouts.meters import DIFFERING_KEYS
from gpu_ids.data.loading.file_table import FileTable
from gpu_ids.data.loading.reader import Reader
from gpu_ids.data.names import SECOND_LABEL, column_key
from gpu_ids.errors import InputError


class JoinedFeatures:
    """The feature columns that all the tables share, each joined into one array.

    For a test set, ``like`` is the training set, whose features and nominal columns it takes over.
    ``excluded`` gives the reason for each column that is left out.
    """

    def __init__(
        self, where: str, readers: list[Reader], tables: list[FileTable], like: Dataset | None
    ) -> None:
        self._where = where
        self._tables = tables
        self._names = {key: name for table in reversed(tables) for key, name in table.names.items()}
        self.excluded = {
            self._names[key]: why for table in tables for key, why in table.excluded.items()
        }
        self.clocks = tuple(table.clock for table in tables)
        shared = [
            key for key in tables[0].features if all(key in table.features for table in tables)
        ]
        for table in tables:
            for key in table.features:
                if key not in shared:
                    self.excluded.setdefault(self._names[key], "not in every file")

        if {CORRECTED, METER} <= {table.origin.extractor for table in tables}:
            # A model would tell the files apart by these, whatever their flows are.
            differing = [key for key in shared if key in DIFFERING_KEYS]
            self.excluded |= {
                self._names[key]: "defined differently in some files" for key in differing
            }
            shared = [key for key in shared if key not in differing]

        # What the training set has settled is not judged again on a test set, which may be small.
        trained = (
            {column_key(str(name)): kind for name, kind in like.X.dtypes.items()} if like else {}
        )
        self._kept = {*map(column_key, readers[0].choices.keep), *trained}
        implied = (set(map(column_key, reader.stream.text_format.implied)) for reader in readers)
        never_filled = set.intersection(*implied) - self._kept
        codes = {key for key, kind in trained.items() if kind == "category"}
        codes = codes.union(*(reader.codes for reader in readers))
        self._values = {
            key: self._join_column(key, key in codes) for key in shared if key not in never_filled
        }
        if like:
            for name, why in like.excluded.items():
                key = column_key(name)
                if key in self._values and key not in self._kept:
                    self._leave_out(key, why)
        self._leave_out_repeats()
        self._leave_out_identifiers()
        self._check_sizes(is_known_layout=all(r.stream.dialect is not GENERIC for r in readers))

    def by_name(self) -> dict[str, Values]:
        """Return the values of each feature, under the first file's name for it."""
        return {self._names[key]: values for key, values in self._values.items()}

    def possible_labels(self) -> dict[str, pd.Categorical]:
        """Return the text columns that could name the classes, by key."""
        return {
            key: tidy_labels(values)
            for key, values in self._open_to_judgement().items()
            if isinstance(values, pd.Categorical)
            and len(values.categories) <= leaks.MOST_CLASSES
            and leaks.may_be_label(self._names[key], values)
        }

    def leave_out_labels(self, benign: np.ndarray) -> None:
        """Leave out the columns that restate the label, given a mask of the benign rows."""
        for key, values in self._open_to_judgement().items():
            if leaks.restates_label(self._names[key], values, benign):
                self._leave_out(key, SECOND_LABEL)

    def origins(self) -> tuple[Origin, ...]:
        """Return the tables' origins, with bad values counted only in the numeric features."""
        numeric = {key for key, values in self._values.items() if isinstance(values, np.ndarray)}

        def of_numeric(counts: dict[str, int]) -> dict[str, int]:
            return {
                name: count
                for name, count in sorted(counts.items())
                if count and column_key(name) in numeric
            }

        return tuple(
            replace(
                origin,
                infinite=of_numeric(origin.infinite),
                stray=of_numeric(origin.stray),
                corrupt=of_numeric(origin.corrupt),
            )
            for origin in (table.origin for table in self._tables)
        )

    def _join_column(self, key: str, is_code: bool) -> Values:
        """Join one column of all the tables, freeing each table's part as soon as it is used."""
        parts = [table.features.pop(key) for table in self._tables]
        # One file may write protocols as names, and another as numbers.
        is_mixed = is_protocol(key) and any(is_nominal_column([part]) for part in parts)
        is_nominal = is_code or is_mixed or is_nominal_column(parts)
        finished = [parts.pop(0).finish(is_nominal) for _ in self._tables]
        values = join_values(finished, value_key(self._names[key]))
        return merge_protocol_synonyms(values) if is_nominal and is_protocol(key) else values

    def _open_to_judgement(self) -> dict[str, Values]:
        """Return the features that neither ``--keep`` nor a training set has fixed as features."""
        return {key: values for key, values in self._values.items() if key not in self._kept}

    def _leave_out(self, key: str, why: str) -> None:
        self.excluded[self._names[key]] = why
        del self._values[key]

    def _leave_out_repeats(self) -> None:
        """Leave out a column that repeats both the name and the values of another."""
        for key, values in self._open_to_judgement().items():
            original = column_key(re.sub(r"(\.\d+|_duplicated_\d+)$", "", self._names[key]))
            if original != key and original in self._values:
                first = pd.Series(self._values[original], copy=False)
                if pd.Series(values, copy=False).equals(first):
                    self._leave_out(key, f"repeats {self._names[original]}")

    def _leave_out_identifiers(self) -> None:
        """Leave out identifiers and clocks. A clock found here serves files with no time column."""
        sizes = [table.origin.rows for table in self._tables]
        times = {}
        for key, values in self._open_to_judgement().items():
            why = leaks.why_left_out(self._names[key], values)
            if not why and len(sizes) > 1 and isinstance(values, np.ndarray):
                why = self._identifier_in_each_file(key, values, sizes)
            # A table whose only column rises with its rows is a toy, and would have none left.
            if why and (why != leaks.COUNTER or len(self._values) > 1):
                self._leave_out(key, why)
                if why == leaks.TIME and isinstance(values, np.ndarray):
                    times[key] = values
        if times and None in self.clocks:
            # Prefer a clock that nearly every row fills, and then a start time to an end time.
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
        """Detect a counter or a clock that restarts in each file, from the two largest files."""
        parts = sorted(np.split(values, np.cumsum(sizes)[:-1]), key=len)
        first = leaks.identifier_in(self._names[key], parts[-1])
        second = leaks.identifier_in(self._names[key], parts[-2])
        return first if first == second and first in (leaks.COUNTER, leaks.TIME) else None

    def _check_sizes(self, is_known_layout: bool) -> None:
        """Leave out a nominal column with too many values, or refuse it if it may be a feature."""
        for key, values in list(self._values.items()):
            if isinstance(values, pd.Categorical) and len(values.categories) > MAX_NAMES:
                if not is_known_layout or key in self._kept:
                    raise InputError(
                        f"{self._where}: column '{self._names[key]}' has at least "
                        f"{len(values.categories):,} different text values; the limit is "
                        f"{MAX_NAMES:,}. Leave it out with --drop."
                    )
                self._leave_out(key, f"has over {MAX_NAMES:,} values")
