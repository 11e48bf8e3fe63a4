"""One table, read: its flows' labels, its columns, and what was set aside."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.data.batches import Stream
from gpu_ids.data.cells import Values, as_names, join_names, names_of
from gpu_ids.data.clock import Clock
from gpu_ids.data.columns import ColumnBuilder
from gpu_ids.data.dataset import Choices, Origin, SetAside
from gpu_ids.data.labels import find_label, label_key, tidy_labels
from gpu_ids.data.names import column_key, why_not_a_feature
from gpu_ids.data.rows import read_batches
from gpu_ids.data.synthetic import FLOW_ID_PREFIX
from gpu_ids.data.units import UnitConverter
from gpu_ids.errors import InputError, join_truncated
from gpu_ids.threads import in_parallel


@dataclass
class Labels:
    """A table's label column, and by key its other columns that name a class."""

    name: str
    first: pd.Categorical
    others: dict[str, pd.Categorical]


@dataclass
class FileTable:
    """Columns are held by key; ``names`` has the file's own spelling."""

    origin: Origin
    labels: Labels
    names: dict[str, str]
    features: dict[str, Values]
    excluded: dict[str, str]
    clock: Clock | None


@dataclass
class Reader:
    """Reads a stream's labelled rows. A table with no label column is refused at once."""

    stream: Stream
    choices: Choices
    aside: dict[str, SetAside] = field(default_factory=dict)
    parser: str = ""

    def __post_init__(self) -> None:
        stream = self.stream
        self._keys, self._keep = list(stream.names), set(map(column_key, self.choices.keep))
        self._label = self._keys[find_label(stream.where, stream.layout.names, self.choices.label)]
        drop = set(map(column_key, self.choices.drop))
        self.excluded: dict[str, str] = {}
        for key in (key for key in self._keys if key != self._label):
            why = stream.dialect.leaks.get(key) or why_not_a_feature(key)
            if key in drop or (why and key not in self._keep):
                self.excluded[key] = "dropped on request" if key in drop else str(why)
        self.second_labels = [key for key, why in self.excluded.items() if why == "second label"]

    @property
    def features(self) -> list[str]:
        return [key for key in self._keys if key != self._label and key not in self.excluded]

    def labels(self) -> Iterator[Labels]:
        """Each batch's, without a look at the other columns."""
        return (labels for _, labels in self._batches([self._label, *self.second_labels]))

    def glimpse(self) -> list[Values]:
        """The first batch's features, which tell what kinds of column to expect."""
        columns, _ = next(self._batches([]))
        self._exclude_by_type(columns)
        converter, codes, found = UnitConverter(self.stream, columns), self.stream.dialect.codes, []
        for key in self.features:
            column = ColumnBuilder(0)
            column.add(converter.read(key).cells)
            found.append(as_names(column.finish()) if key in codes.split() else column.finish())
        return found

    def read(self, wanted: Callable[[Labels], np.ndarray] | None = None) -> FileTable:
        """All the rows, or of each batch those that are ``wanted``."""
        with ThreadPoolExecutor(1) as pool:
            hashing = pool.submit(self.stream.sha256)
            return self._gather(wanted, hashing.result)

    def _batches(self, only: list[str]) -> Iterator[tuple[dict[str, pa.ChunkedArray], Labels]]:
        stream, self.aside = self.stream, {}
        written: list[str] | None = None
        found = False
        for batch in read_batches(stream, self._label, only):
            cells = names_of(batch.columns[self._label])
            labels = tidy_labels(cells)
            batch, self.parser = batch.without("no label", labels.isna()), batch.parser
            for reason, lines in batch.aside.items():
                if len(lines):
                    old = self.aside.get(reason, SetAside(reason, 0, int(lines.min())))
                    self.aside[reason] = replace(old, rows=old.rows + len(lines))
            if len(batch.lines):
                columns, found = batch.columns, True
                others = {key: tidy_labels(names_of(columns[key])) for key in self.second_labels}
                del columns[self._label]
                labels = (
                    labels.dropna().remove_unused_categories()
                    if "no label" in batch.aside
                    else labels
                )
                yield columns, Labels(stream.names[self._label], labels, others)
            elif len(cells):
                written = list(cells.categories)
        if not found and written is None:
            raise InputError(
                f"{stream.where}: the file is empty below its header. Give it labelled flows."
            )
        if not found:
            raise InputError(
                f"{stream.where}: no flow has a label. Column '{stream.names[self._label]}' holds "
                f"only {join_truncated(written or ()) or 'empty cells'}. Label the flows, or give "
                "--label COLUMN."
            )

    def _gather(
        self, wanted: Callable[[Labels], np.ndarray] | None, digest: Callable[[], str]
    ) -> FileTable:
        stream, likely = self.stream, 0 if wanted else self.stream.likely_rows()
        builders = {key: ColumnBuilder(likely) for key in self.features}
        infinite, corrupt = Counter[str](), Counter[str]()
        parts: list[Labels] = []
        times: list[tuple[str, pa.ChunkedArray]] = []
        rows, synthetic = 0, False
        for columns, labels in self._batches([]):
            if not rows:
                self._exclude_by_type(columns)
                first_id = str(columns["flow_id"][0]) if "flow_id" in columns else ""
                synthetic = first_id.strip().lower().startswith(FLOW_ID_PREFIX)
            rows += len(labels.first)
            if wanted:
                kept = np.flatnonzero(wanted(labels))
                columns = {key: column.take(kept) for key, column in columns.items()}
                others = {key: other[kept] for key, other in labels.others.items()}
                labels = Labels(labels.name, labels.first[kept], others)
            converter = UnitConverter(stream, columns)

            def add(key: str, converter: UnitConverter = converter) -> None:
                read, name = converter.read(key), stream.names[key]
                builders[key].add(read.cells)
                infinite[name] += read.infinite
                corrupt[name] += read.corrupt

            in_parallel(add, self.features)
            parts.append(labels)
            if converter.clock:
                times.append((converter.clock[0], _packed(converter.clock[1])))

        pa.default_memory_pool().release_unused()
        labels, stray = join_labels(parts), Counter[str]()
        features = {}
        for key in self.features:
            column = builders.pop(key)
            features[key] = values = column.finish()
            stray[stream.names[key]] = column.words * isinstance(values, np.ndarray)
        for key in features.keys() & stream.dialect.codes.split():
            features[key] = as_names(features[key])
        self._exclude_repeats(features)

        def by_column(counts: Counter[str]) -> dict[str, int]:
            return {
                n: counts[n] for n in sorted(map(stream.names.__getitem__, features)) if counts[n]
            }

        origin = Origin(
            stream.where,
            stream.dialect.name,
            len(labels.first),
            digest(),
            self.parser,
            synthetic,
            tuple(self.aside.values()),
            infinite=by_column(infinite),
            stray=by_column(stray),
            corrupt=by_column(corrupt),
            path=stream.path,
            sampled_from=rows if wanted else None,
        )
        excluded = {key: self.excluded[key] for key in self._keys if key in self.excluded}
        return FileTable(origin, labels, stream.names, features, excluded, self._clock(times))

    def _exclude_by_type(self, columns: dict[str, pa.ChunkedArray]) -> None:
        for key in self.features:
            if pa.types.is_nested(columns[key].type):
                self.excluded[key] = "holds lists or records"
            elif pa.types.is_temporal(columns[key].type) and key not in self._keep:
                self.excluded[key] = "time"

    def _exclude_repeats(self, features: dict[str, Values]) -> None:
        names = self.stream.names
        for key in [key for key in features if key not in self._keep]:
            original = column_key(re.sub(r"(\.\d+|_duplicated_\d+)$", "", names[key]))
            if original != key and original in features:
                copy, first = (pd.Series(features[k], copy=False) for k in (key, original))
                if copy.equals(first):
                    self.excluded[key] = f"repeats {names[original]}"
                    del features[key]

    def _clock(self, times: list[tuple[str, pa.ChunkedArray]]) -> Clock | None:
        if not times:
            return None
        stream, cells = self.stream, [column for _, column in times]
        if len({column.type for column in cells}) > 1:
            cells = [pa.chunked_array([pa.array(names_of(c)).cast(pa.string())]) for c in cells]
        joined = pa.chunked_array([chunk for c in cells for chunk in c.chunks], cells[0].type)
        name, cic = stream.names[times[0][0]], bool(stream.dialect.extractor)
        return Clock(stream.where, name, joined, cic, stream.layout.decimal)


def join_labels(parts: list[Labels]) -> Labels:
    """One after the other, with the second labels that all of them have."""

    def joined(columns: Iterator[pd.Categorical]) -> pd.Categorical:
        return join_names(columns, label_key).remove_unused_categories()

    others = {
        key: joined(part.others[key] for part in parts)
        for key in parts[0].others
        if all(key in part.others for part in parts)
    }
    return Labels(parts[0].name, joined(part.first for part in parts), others)


def _packed(times: pa.ChunkedArray) -> pa.ChunkedArray:
    return times.dictionary_encode() if pa.types.is_string(times.type) else times
