"""One table, read: its flows' labels, its columns, and what was set aside."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.data.cells import (
    DoubtfulComma,
    MixedDecimals,
    Values,
    join_names,
    names_of,
    read_cells,
    used_names,
)
from gpu_ids.data.columns import leaks
from gpu_ids.data.columns.clock import Clock
from gpu_ids.data.columns.growing import ColumnBuilder, holds_names
from gpu_ids.data.columns.synonyms import is_protocol
from gpu_ids.data.columns.units import UnitConverter, clock_keys, is_dated
from gpu_ids.data.dataset import Choices, Origin, SetAside
from gpu_ids.data.io.batches import Stream
from gpu_ids.data.io.decimals import NUMBER
from gpu_ids.data.io.rows import read_batches
from gpu_ids.data.io.text_format import LISTS
from gpu_ids.data.labels.values import (
    UNDECIDED,
    find_label,
    is_undecided,
    label_key,
    tidy_labels,
)
from gpu_ids.data.layouts.headers import FLOW_ID_PREFIX
from gpu_ids.data.names import SECOND_LABEL, column_key, is_behaviour, is_measure, may_name_classes
from gpu_ids.errors import InputError, NoLabels, join_truncated
from gpu_ids.threads import in_parallel

PARTIAL = "not under every header of the file"
_TEXT_SAMPLE = 300
_HOLD_IDENTIFIERS = ("row number", "identifier", "address", "port")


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
    features: dict[str, ColumnBuilder]
    excluded: dict[str, str]
    clock: Clock | None


@dataclass
class Reader:
    """Reads a stream's labelled rows. A table with no label column is refused at once."""

    stream: Stream
    choices: Choices
    aside: dict[str, SetAside] = field(default_factory=dict)
    parser: str = ""
    one_label: str = ""
    """With ``label_from_name``, the label of every flow."""

    def __post_init__(self) -> None:
        stream = self.stream
        self._keys, self._keep = list(stream.names), set(map(column_key, self.choices.keep))
        choices, self._label = self.choices, None
        if not choices.label_from_name:
            self._label = label_of(stream, choices.label, bool(choices.benign or choices.attack))
        drop, others = set(map(column_key, choices.drop)), self._keys.copy()
        if self._label:
            others.remove(self._label)
        self.excluded: dict[str, str] = {}
        for key in others:
            if key in drop:
                self.excluded[key] = "dropped on request"
            elif key not in self._keep and (why := stream.left_out_by_layout(key)):
                self.excluded[key] = why
        self.second_labels = [
            key
            for key in others
            if key not in drop | self._keep and stream.why_not_a_feature(key) == SECOND_LABEL
        ]
        self.second_labels += [
            key
            for key in self.features
            if not stream.why_not_a_feature(key) and self._may_name_classes(key)
        ]
        self.second_labels = self.second_labels if self._label else []
        self._cleared: set[str] = set()

    def trust(self, names: Iterable[str]) -> None:
        """Take these columns as features, whatever their values in this table look like."""
        self._keep |= set(map(column_key, names))

    def _may_name_classes(self, key: str) -> bool:
        if key in self._keep or is_protocol(key) or not may_name_classes(self.stream.names[key]):
            return False
        cells = self.stream.first_cells(self._keys.index(key))
        return not (cells and all(map(NUMBER.fullmatch, cells)))

    @property
    def codes(self) -> set[str]:
        """The columns whose numbers are names."""
        return {*self.stream.dialect.codes.split(), *map(column_key, self.choices.nominal)}

    @property
    def features(self) -> list[str]:
        return [key for key in self._keys if key != self._label and key not in self.excluded]

    def labels(self) -> Iterator[Labels]:
        """Each batch's, without a look at the other columns."""
        return (
            labels
            for _, labels in self._batches([self._label or self._keys[0], *self.second_labels])
        )

    def glimpse(self) -> list[Values]:
        """The first batch's features, which tell what kinds of column to expect."""
        columns, _ = next(self._batches([]))
        self._exclude_by_values(columns)
        converter, found = UnitConverter(self.stream, columns, ()), []
        for key in self.features:
            column = ColumnBuilder(0)
            column.add(converter.read(key).cells)
            found.append(column.finish(key in self.codes or holds_names([column])))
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
        claimed = *self.choices.benign, *self.choices.attack, *stream.dialect.benign.split()
        for batch in read_batches(stream, self._label or self._keys[0], only):
            if self._label:
                cells = names_of(batch.columns[self._label])
            else:
                cells = pd.Categorical.from_codes(np.zeros(len(batch.lines), int), [self.one_label])
            labels, self.parser = tidy_labels(cells), batch.parser
            is_blank, is_open = labels.isna(), is_undecided(labels, claimed)
            batch = batch.without("no label", is_blank).without(UNDECIDED, is_open[~is_blank])
            for reason, lines in batch.aside.items():
                if len(lines):
                    old = self.aside.get(reason, SetAside(reason, 0, int(lines.min())))
                    self.aside[reason] = replace(old, rows=old.rows + len(lines))
            if len(batch.lines):
                columns, found = batch.columns, True
                others = {key: tidy_labels(names_of(columns[key])) for key in self.second_labels}
                if len(batch.lines) < len(labels):
                    labels = used_names(labels[~(is_blank | is_open)])
                columns.pop(self._label or "", None)
                yield columns, Labels(self._label_name, labels, others)
            elif len(cells):
                written = list(cells.categories)
        if not found and written is None:
            raise InputError(
                f"{stream.where}: the file is empty below its header. Give it labelled flows."
            )
        if not found:
            raise NoLabels(
                f"{stream.where}: no flow has a label. Column '{self._label_name}' holds "
                f"only {join_truncated(written or ()) or 'empty cells'}. Label the flows, or give "
                "--label COLUMN, or --benign and --attack."
            )

    @property
    def _label_name(self) -> str:
        return self.stream.names[self._label] if self._label else "file name"

    def _gather(
        self, wanted: Callable[[Labels], np.ndarray] | None, digest: Callable[[], str]
    ) -> FileTable:
        stream, likely = self.stream, 0 if wanted else self.stream.likely_rows()
        builders = {key: ColumnBuilder(likely) for key in self.features}
        infinite, corrupt = Counter[str](), Counter[str]()
        parts: list[Labels] = []
        times: list[pa.ChunkedArray] = []
        timed: list[str] = []
        rows, synthetic = 0, False
        for columns, labels in self._batches([]):
            if not rows:
                self._exclude_by_values(columns)
                timed = clock_keys(stream, columns, self._cleared)
                first_id = str(columns["flow_id"][0]) if "flow_id" in columns else ""
                synthetic = first_id.strip().lower().startswith(FLOW_ID_PREFIX)
            rows += len(labels.first)
            if wanted:
                kept = np.flatnonzero(wanted(labels))
                columns = {key: column.take(kept) for key, column in columns.items()}
                others = {key: other[kept] for key, other in labels.others.items()}
                labels = Labels(labels.name, labels.first[kept], others)
            converter = UnitConverter(stream, columns, timed)

            def add(key: str, converter: UnitConverter = converter) -> None:
                read, name = converter.read(key), stream.names[key]
                builders[key].add(read.cells)
                infinite[name] += read.infinite
                corrupt[name] += read.corrupt

            in_parallel(add, self.features)
            parts.append(labels)
            if converter.clock is not None:
                times.append(_packed(converter.clock))

        pa.default_memory_pool().release_unused()
        names = stream.partial | stream.names
        for key in stream.partial.keys() - {self._label} - self._keep.intersection(builders):
            self.excluded.setdefault(key, PARTIAL)
        labels, features = join_labels(parts), {key: builders[key] for key in self.features}
        stray = {stream.names[key]: column.words for key, column in features.items()}
        origin = Origin(
            stream.where,
            stream.dialect.name,
            len(labels.first),
            digest(),
            self.parser,
            synthetic,
            tuple(self.aside.values()),
            infinite=dict(infinite),
            stray=stray,
            corrupt=dict(corrupt),
            path=stream.path,
            sampled_from=rows if wanted else None,
        )
        excluded = {key: self.excluded[key] for key in names if key in self.excluded}
        return FileTable(origin, labels, names, features, excluded, self._clock(timed, times))

    def _exclude_by_values(self, columns: dict[str, pa.ChunkedArray]) -> None:
        """Test what the names suggest on the first batch, so that identifiers need not be read."""
        stream, identifiers = self.stream, {}
        for key in self.features:
            why, name = stream.why_not_a_feature(key), stream.meanings[key]
            if pa.types.is_nested(columns[key].type):
                self.excluded[key] = LISTS
                continue
            if is_dated(columns[key].type):
                why = "time"
            elif not why:
                continue
            elif not leaks.confirms(why, name, values := self._values(columns[key])):
                self._cleared.add(key)
                continue
            elif why in _HOLD_IDENTIFIERS and (why != "port" or isinstance(values, np.ndarray)):
                identifiers[stream.names[key]] = values
            if key not in self._keep:
                self.excluded[key] = why
        if not identifiers:
            return
        for key in self.features:
            name = stream.names[key]
            if key in self._keep or is_measure(name) or is_behaviour(name):
                continue
            if owner := leaks.borrowed_from(self._values(columns[key]), identifiers):
                self.excluded[key] = f"holds values of {owner}"

    def _values(self, column: pa.ChunkedArray) -> Values:
        """Return all of a column of numbers, or a sample of one of text."""
        if not pa.types.is_primitive(column.type):
            column = column.take(np.arange(0, len(column), 1 + len(column) // _TEXT_SAMPLE))
        try:
            cells = read_cells(column, self.stream.layout.decimal or ".")
        except (MixedDecimals, DoubtfulComma):
            return names_of(column)
        return names_of(column) if 10 * cells.words > cells.numeric else cells.numbers

    def _clock(self, keys: list[str], cells: list[pa.ChunkedArray]) -> Clock | None:
        if not keys:
            return None
        stream = self.stream
        if len({column.type for column in cells}) > 1:
            cells = [pa.chunked_array([pa.array(names_of(c)).cast(pa.string())]) for c in cells]
        joined = pa.chunked_array([chunk for c in cells for chunk in c.chunks], cells[0].type)
        name, cic = stream.names[keys[0]], bool(stream.dialect.extractor)
        return Clock(stream.where, name, joined, cic, stream.layout.decimal or ".")


def label_of(stream: Stream, wanted: str | None, has_sides: bool = False) -> str:
    """Return the key of the label column. ``has_sides`` says that the user named some labels."""
    names = stream.layout.names if wanted else stream.layout.known_as or stream.layout.names
    at = find_label(stream.where, names, wanted, stream.first_cells, stream.few_values, has_sides)
    return list(stream.names)[at]


def join_labels(parts: list[Labels]) -> Labels:
    """One after the other, with the second labels that all of them have."""

    def joined(columns: Iterator[pd.Categorical]) -> pd.Categorical:
        return used_names(join_names(columns, label_key))

    others = {
        key: joined(part.others[key] for part in parts)
        for key in parts[0].others
        if all(key in part.others for part in parts)
    }
    return Labels(parts[0].name, joined(part.first for part in parts), others)


def _packed(times: pa.ChunkedArray) -> pa.ChunkedArray:
    return times.dictionary_encode() if pa.types.is_string(times.type) else times
