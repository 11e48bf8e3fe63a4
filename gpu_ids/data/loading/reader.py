"""Read the labelled rows of one table into a ``FileTable``, counting the lines set aside."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from gpu_ids.data.cells import Values, drop_unused_names, names_of
from gpu_ids.data.columns.clock import Clock
from gpu_ids.data.columns.growing import ColumnBuilder, is_nominal_column
from gpu_ids.data.columns.units import UnitConverter, clock_keys, has_faulty_clock
from gpu_ids.data.dataset import Origin, SetAside
from gpu_ids.data.io.rows import Batch, read_batches
from gpu_ids.data.io.stream import Stream
from gpu_ids.data.labels.values import UNDECIDED, find_label, is_undecided, tidy_labels
from gpu_ids.data.layouts.headers import FLOW_ID_PREFIX
from gpu_ids.data.loading.column_roles import ColumnRoles
from gpu_ids.data.loading.file_table import FileTable, Labels, join_labels
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, NoLabels, join_truncated
from gpu_ids.reading_options import ReadingOptions
from gpu_ids.threads import in_parallel

PARTIAL = "not under every header of the file"
RowPicker = Callable[[Labels], np.ndarray]
"""A function from a batch's labels to a mask of the rows to keep."""


class Reader:
    """Reads the labelled rows of a stream. A table with no label column is refused at once.

    With ``choices.label_from_name``, no column is the label, and every flow gets ``one_label``.
    """

    def __init__(self, stream: Stream, choices: ReadingOptions, one_label: str = "") -> None:
        self.stream = stream
        self.choices = choices
        self._one_label = one_label
        self._label: str | None = None
        if stream.capture and not (choices.label_from_name or choices.label_rules):
            raise NoLabels(
                f"{stream.where}: a packet capture has no labels. Give --label-from-name, with a "
                "capture for each class, or --label-rules FILE."
            )
        if not choices.label_from_name:
            user_named_labels = bool(choices.benign or choices.attack)
            self._label = find_label_key(stream, choices.label, user_named_labels)
        self._label_name = stream.names[self._label] if self._label else "file name"
        self._probe = self._label or next(iter(stream.names))
        self._roles = ColumnRoles(stream, choices, self._label)
        self._set_aside: dict[str, SetAside] = {}
        self._parser = ""

    @property
    def features(self) -> list[str]:
        """The keys of the columns that have not been left out so far."""
        return self._roles.features

    @property
    def second_labels(self) -> list[str]:
        """The keys of the other columns that may name a class."""
        return self._roles.second_labels

    @property
    def codes(self) -> set[str]:
        """The keys of the columns whose numbers are categories."""
        return {*self.stream.dialect.codes.split(), *map(column_key, self.choices.nominal)}

    def trust(self, names: Iterable[str]) -> None:
        """Take these columns as features, whatever their values in this table look like."""
        self._roles.keep.update(map(column_key, names))

    def labels(self) -> Iterator[Labels]:
        """Yield each batch's labels, without parsing the other columns."""
        for _, labels in self._labelled_batches([self._probe, *self.second_labels]):
            yield labels

    def glimpse(self) -> list[Values]:
        """Return the features of the first batch, which show what types of column to expect."""
        columns, _ = next(self._labelled_batches())
        self._roles.exclude_by_values(columns)
        converter = UnitConverter(self.stream, columns, ())
        features = []
        for key in self.features:
            builder = ColumnBuilder(0)
            builder.add(converter.read(key).cells)
            features.append(builder.finish(key in self.codes or is_nominal_column([builder])))
        return features

    def read(self, pick_rows: RowPicker | None = None) -> FileTable:
        """Read all the rows, or those of each batch that ``pick_rows`` picks."""
        with ThreadPoolExecutor(1) as pool:
            hashing = pool.submit(self.stream.sha256)
            return self._read_table(pick_rows, hashing.result)

    def _labelled_batches(
        self, only: Iterable[str] = ()
    ) -> Iterator[tuple[dict[str, pa.ChunkedArray], Labels]]:
        """Yield the columns and the labels of each batch, without the rows that have no class."""
        stream = self.stream
        self._set_aside = {}
        has_labelled_rows = False
        unusable_labels: list[str] | None = None
        claimed = [*self.choices.benign, *self.choices.attack, *stream.dialect.benign.split()]
        for batch in read_batches(stream, self._probe, list(only)):
            self._parser = batch.parser
            if self._label:
                cells = names_of(batch.columns[self._label])
            else:
                cells = pd.Categorical.from_codes(
                    np.zeros(len(batch.lines), int), [self._one_label]
                )
            labels = tidy_labels(cells)
            blank = labels.isna()
            undecided = is_undecided(labels, claimed)
            batch = batch.without("no label", blank).without(UNDECIDED, undecided[~blank])
            self._count_set_aside(batch)
            if len(batch.lines):
                has_labelled_rows = True
                columns = batch.columns
                others = {key: tidy_labels(names_of(columns[key])) for key in self.second_labels}
                if len(batch.lines) < len(labels):
                    labels = drop_unused_names(labels[~(blank | undecided)])
                if self._label:
                    del columns[self._label]
                yield columns, Labels(self._label_name, labels, others)
            elif len(cells):
                unusable_labels = list(cells.categories)
        if has_labelled_rows:
            return
        if stream.capture:
            stream.capture.check_has_flows()
        if unusable_labels is None:
            raise InputError(
                f"{stream.where}: the file is empty below its header. Give it labelled flows."
            )
        raise NoLabels(
            f"{stream.where}: no flow has a label. Column '{self._label_name}' holds "
            f"only {join_truncated(unusable_labels) or 'empty cells'}. Label the flows, or give "
            "--label COLUMN, or --benign and --attack."
        )

    def _count_set_aside(self, batch: Batch) -> None:
        for reason, lines in batch.aside.items():
            if len(lines):
                so_far = self._set_aside.get(reason, SetAside(reason, 0, int(lines.min())))
                self._set_aside[reason] = replace(so_far, rows=so_far.rows + len(lines))

    def _read_table(self, pick_rows: RowPicker | None, checksum: Callable[[], str]) -> FileTable:
        stream = self.stream
        roles = self._roles
        likely_rows = 0 if pick_rows else stream.likely_rows()
        builders = {key: ColumnBuilder(likely_rows) for key in self.features}
        infinite = Counter[str]()
        corrupt = Counter[str]()
        label_batches: list[Labels] = []
        time_batches: list[pa.ChunkedArray] = []
        time_keys: list[str] = []
        labelled_rows = 0
        is_synthetic = False
        for columns, labels in self._labelled_batches():
            if labelled_rows == 0:
                roles.exclude_by_values(columns)
                time_keys = clock_keys(stream, columns, roles.cleared)
                is_synthetic = _is_synthetic(columns)
            labelled_rows += len(labels.main)
            if pick_rows:
                kept = np.flatnonzero(pick_rows(labels))
                columns = {key: column.take(kept) for key, column in columns.items()}
                others = {key: other[kept] for key, other in labels.others.items()}
                labels = Labels(labels.name, labels.main[kept], others)
            converter = UnitConverter(stream, columns, time_keys)

            def add_column(key: str, converter: UnitConverter = converter) -> None:
                converted = converter.read(key)
                builders[key].add(converted.cells)
                infinite[stream.names[key]] += converted.infinite
                corrupt[stream.names[key]] += converted.corrupt

            in_parallel(add_column, self.features)
            label_batches.append(labels)
            if converter.clock is not None:
                time_batches.append(_compact(converter.clock))
        pa.default_memory_pool().release_unused()

        for key in stream.partial:
            is_kept = key in roles.keep and key in builders
            if key != self._label and not is_kept:
                roles.excluded.setdefault(key, PARTIAL)
        labels = join_labels(label_batches)
        features = {key: builders[key] for key in self.features}
        origin = Origin(
            name=stream.where,
            dialect=stream.dialect.name,
            rows=len(labels.main),
            sha256=checksum(),
            parser=self._parser,
            synthetic=is_synthetic,
            set_aside=tuple(self._set_aside.values()),
            infinite=dict(infinite),
            stray={stream.names[key]: builder.words for key, builder in features.items()},
            corrupt=dict(corrupt),
            path=stream.path,
            sampled_from=labelled_rows if pick_rows else None,
            packets=stream.capture.counts if stream.capture else None,
        )
        names = stream.partial | stream.names
        excluded = {key: roles.excluded[key] for key in names if key in roles.excluded}
        clock = _join_clock(stream, time_keys[0], time_batches) if time_keys else None
        return FileTable(origin, labels, names, features, excluded, clock)


def find_label_key(stream: Stream, wanted: str | None, user_named_labels: bool = False) -> str:
    """Return the key of the label column. ``wanted`` is the user's name for it, if any."""
    names = stream.text_format.names
    if not wanted and stream.text_format.known_as:
        names = stream.text_format.known_as
    position = find_label(
        stream.where, names, wanted, stream.first_cells, stream.few_values, user_named_labels
    )
    return list(stream.names)[position]


def _is_synthetic(columns: dict[str, pa.ChunkedArray]) -> bool:
    """Whether the first flow's id shows that ``gpu-ids synth`` wrote it."""
    first_id = str(columns["flow_id"][0]) if "flow_id" in columns else ""
    return first_id.strip().lower().startswith(FLOW_ID_PREFIX)


def _compact(times: pa.ChunkedArray) -> pa.ChunkedArray:
    """Store each distinct text once, since many flows share a time."""
    return times.dictionary_encode() if pa.types.is_string(times.type) else times


def _join_clock(stream: Stream, key: str, batches: list[pa.ChunkedArray]) -> Clock:
    """Concatenate the batches of a time column, as text if they were parsed to different types."""
    if len({batch.type for batch in batches}) > 1:
        batches = [
            pa.chunked_array([pa.array(names_of(batch)).cast(pa.string())]) for batch in batches
        ]
    cells = pa.chunked_array(
        [chunk for batch in batches for chunk in batch.chunks], batches[0].type
    )
    is_cic = has_faulty_clock(stream)
    return Clock(stream.where, stream.names[key], cells, is_cic, stream.text_format.decimal or ".")
