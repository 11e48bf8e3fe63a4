"""Score a table of new flows, a batch at a time."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpu_ids.data.cells import Cells, as_names, names_of
from gpu_ids.data.columns.growing import ColumnBuilder
from gpu_ids.data.columns.synonyms import PROTOCOLS, is_protocol
from gpu_ids.data.columns.units import UNIT_COLUMNS, UnitConverter, clock_keys
from gpu_ids.data.io.batches import Stream
from gpu_ids.data.io.parsers import DAMAGED, HARMLESS
from gpu_ids.data.io.rows import Batch, read_batches
from gpu_ids.data.labels.values import has_labels, tidy_labels
from gpu_ids.data.layouts.dialects import PYTHON_PORT
from gpu_ids.data.loading.reader import label_of
from gpu_ids.data.names import column_key, label_rank
from gpu_ids.errors import InputError, join_truncated, plural
from gpu_ids.lite.format.contents import LiteContents
from gpu_ids.lite.serve.drift_monitor import NO_SKETCH, DriftMonitor
from gpu_ids.lite.serve.tally import Tally
from gpu_ids.results.files import join_list
from gpu_ids.threads import in_parallel

UNREADABLE = "unreadable"
_ADDED = ("file", "row", "label", "score", "verdict", "class", "out_of_range", "because")
_IDENTIFYING = ("row number", "identifier", "address", "port", "time")
_ALERT_PAUSE = 10
"""Seconds before a stream repeats an alert with the same cause."""


@dataclass
class _Source:
    """Which of a stream's columns are read, by key."""

    stream: Stream
    label: str | None
    finer: str | None
    """A second label, which may name the classes where the first is 0 or 1."""
    identifiers: list[str]
    wanted: list[str]
    text: list[str]


@dataclass
class Scorer:
    """Refuses at once the streams that cannot be scored. It counts as it goes."""

    lite: LiteContents
    streams: Sequence[Stream]
    label: str | None = None
    explain: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    filled: Counter[str] = field(default_factory=Counter)
    far: Counter[str] = field(default_factory=Counter)
    unread: Counter[str] = field(default_factory=Counter)
    aside: Counter[str] = field(default_factory=Counter)
    """The lines that are no flows, by the reason."""

    def __post_init__(self) -> None:
        self._keys = [column_key(feature.name) for feature in self.lite.features]
        self._sources = [self._plan(stream) for stream in self.streams]
        self._identifiers = {
            key: f"{name} (input)" if name.casefold() in _ADDED else name
            for source in self._sources
            for key in source.identifiers
            for name in [self._spelling(key)]
        }
        self._causes: dict[str, int] = {}
        self._alerted: dict[str, float] = {}
        self._lacking: dict[str, None] = {}
        self.tally, self.watch = Tally(self.lite), DriftMonitor(self.lite)
        if self.explain:
            from gpu_ids.lite.serve.explain import Explainer  # it needs every kind of model

            self._explainer = Explainer(self.lite)

    @property
    def schema(self) -> pa.Schema:
        before = ["file"] if self.streams[1:] else []
        label = ["label"] if any(source.label for source in self._sources) else []
        after = ["verdict", *(["class"] if self.lite.classes[2:] else []), "out_of_range"]
        after += ["because"] if self.explain else []
        kinds = {"row": pa.int64(), "score": pa.float64()}
        names = [*before, "row", *self._identifiers.values(), *label, "score", *after]
        return pa.schema([(name, kinds.get(name, pa.string())) for name in names])

    def tables(self) -> Iterator[pa.Table]:
        """A row for each flow, in order."""
        for source in self._sources:
            stream, probe, rows = source.stream, source.label or self._keys[0], 0
            # Each row of a DataFrame or a Parquet file is answered, so that the two line up.
            every_row = not stream.has_lines
            for batch in read_batches(stream, probe, source.wanted, source.text, every_row):
                self.aside.update({why: len(batch.aside.get(why, ())) for why in HARMLESS})
                table = self._score(source, batch, rows)
                rows += len(table)
                yield table

    def alerts(self) -> Iterator[str]:
        """Say why flows of the latest batch could not be read, unless that was said just now."""
        now = time.monotonic()
        for cause, count in self._causes.items():
            if now - self._alerted.get(cause, -np.inf) >= _ALERT_PAUSE:
                self._alerted[cause] = now
                yield (
                    f"{plural(count, 'flow')} up to row {self.counts['flows']:,} could not be "
                    f"read ({cause}); the verdict is {UNREADABLE}"
                )

    def notes(self) -> Iterator[str]:
        """What a user should know of the flows so far."""
        if self.lite.about["synthetic"]:
            yield "this model was trained on synthetic flows"
        if not self.lite.sketch:
            yield NO_SKETCH
        ours = self.lite.about["extractors"]
        theirs = {source.stream.dialect.extractor for source in self._sources} - {"", *ours}
        if ours and theirs:
            yield (
                f"these flows were measured by {min(theirs)} and the training flows by {ours[0]}, "
                "whose values differ; check the scores on labelled flows"
            )
        if far := self.counts["far"]:
            names = join_truncated(name for name, _ in (+self.far).most_common())
            yield f"{plural(far, 'flow')} far outside training ({names}); see out_of_range"
        if filled := +self.filled:
            names = join_truncated(name for name, _ in filled.most_common())
            yield f"filled {plural(filled.total(), 'missing value')} as in training ({names})"
        if unreadable := self.counts[UNREADABLE]:
            lines = plural(unreadable, "line")
            yield f"{lines} with too few or too many cells, or otherwise damaged: {UNREADABLE}"
        if self._lacking:
            names, flows = join_truncated(self._lacking), plural(self.counts["lacking"], "flow")
            yield f"{flows} under a header that lacks {names}: {UNREADABLE}"
        if unread := +self.unread:
            names = join_truncated(name for name, _ in unread.most_common())
            flows = plural(self.counts["unread"], "flow")
            yield f"{flows} with words among numbers ({names}): {UNREADABLE}"

    def _spelling(self, key: str) -> str:
        return next(stream.names[key] for stream in self.streams if key in stream.names)

    def _plan(self, stream: Stream) -> _Source:
        names, about = stream.names, self.lite.about
        if lacking := [
            feature.name for feature in self.lite.features if column_key(feature.name) not in names
        ]:
            raise InputError(
                f"{stream.where}: it lacks {plural(len(lacking), 'column')} that the model needs: "
                f"{join_truncated(lacking, 20)}. Give flows that have them all."
            )
        extractors = {stream.dialect.extractor, *about["extractors"]} - {""}
        if PYTHON_PORT in extractors and extractors != {PYTHON_PORT}:
            raise self._other_meanings(stream, stream.dialect.extractor)
        label, finer = self._labels(stream)
        identifiers = [
            key for key in names if stream.why_not_a_feature(key) in _IDENTIFYING and key != label
        ]
        units = set(UNIT_COLUMNS) if extractors and set(UNIT_COLUMNS) <= names.keys() else set()
        numbers = {*self._keys, *units}
        text = {*identifiers, *filter(None, [label, finer])} - numbers
        return _Source(stream, label, finer, identifiers, list(numbers | text), list(text))

    def _labels(self, stream: Stream) -> tuple[str | None, str | None]:
        """The label column and a second one, if it has them. That of the training flows leads."""
        if self.label:
            return label_of(stream, self.label), None
        ranks = {key: label_rank(name) for key, name in stream.meanings.items()}
        ranks |= dict.fromkeys(ranks.keys() & {column_key(self.lite.about["label"])}, -1)
        features = {*self._keys, *map(column_key, self.lite.about.get("not_labels", ()))}
        known = {
            key: rank for key, rank in ranks.items() if rank is not None and key not in features
        }
        places = list(stream.names)
        found = sorted(known, key=known.__getitem__)
        if found[1:]:
            found.sort(key=lambda key: not has_labels(stream.first_cells(places.index(key))))
        return (*found, None, None)[0], (*found, None, None)[1]

    def _other_meanings(self, stream: Stream, extractor: str) -> InputError:
        return InputError(
            f"{stream.where}: it is from {extractor}, and the model learned from "
            f"{self.lite.about['extractors'][0]}. Their columns share names, but packet lengths "
            "and times mean other things. Train on flows from the same program."
        )

    def _score(self, source: _Source, batch: Batch, before: int) -> pa.Table:
        columns = batch.columns
        self._causes = {why: len(batch.aside[why]) for why in DAMAGED if why in batch.aside}
        values, unread, written = self._values(source.stream, columns, is_first=not before)
        self._count_unread(unread, batch.lacking)
        shares = self.lite.shares(values)
        scores, called = 1 - shares[:, 0], self.lite.called(shares)
        # A value that is there but cannot be read may be the very one that shows an attack.
        is_unread = unread.any(axis=0)
        called[is_unread], read = 0, np.flatnonzero(~is_unread)
        found = {
            "score": pa.array(scores, mask=is_unread),
            "verdict": pa.array(["benign", "attack", UNREADABLE]).take(
                np.where(is_unread, 2, called.clip(0, 1))
            ),
            "class": pa.array(self.lite.classes).take(pa.array(called, mask=is_unread)),
            "out_of_range": self._marks(values, unread),
        }
        self.watch.add(*(part[read] if is_unread.any() else part for part in (values, scores)))
        if self.explain:
            places = pa.array(np.cumsum(called > 0) - 1, mask=called == 0)
            written = {j: cells[called > 0] for j, cells in written.items()}
            found["because"] = self._explainer.because(values[called > 0], written).take(places)
        found |= {self._identifiers[key]: _as_text(columns[key]) for key in source.identifiers}
        if source.label:
            found["label"] = _as_text(columns[source.label])
            labels = tidy_labels(names_of(columns[source.label]))[read]
            self.tally.add(labels, scores[read], called[read])
            if source.finer and set(labels.categories) <= {"0", "1"}:
                self.tally.add_classes(
                    tidy_labels(names_of(columns[source.finer]))[read], labels, called[read]
                )

        table = pa.table(found)
        if damaged := [batch.aside[why] for why in DAMAGED if why in batch.aside]:
            table = _with_unreadable(table, batch.lines, np.concatenate(damaged))
        self.counts.update(flows=len(table), attacks=int(np.count_nonzero(called)))
        self.counts[UNREADABLE] += len(table) - len(called)
        found = dict(zip(table.column_names, table.columns, strict=True))
        found["file"] = pa.repeat(source.stream.where, len(table))
        found["row"] = pa.array(np.arange(len(table)) + before + 1)
        blank, schema = pa.nulls(len(table), pa.string()), self.schema
        return pa.table([found.get(name, blank) for name in schema.names], schema=schema)

    def _count_unread(self, unread: np.ndarray, lacking: frozenset[str]) -> None:
        """Count the flows with words for numbers, and mark those whose header lacks a feature."""
        names = np.array([feature.name for feature in self.lite.features])
        if rows := int(unread.any(axis=0).sum()):
            self.counts["unread"] += rows
            self._causes[f"words among numbers in {join_truncated(names[unread.any(axis=1)])}"] = (
                rows
            )
        is_lacking, rows = np.isin(self._keys, list(lacking)), unread.shape[1]
        if rows and is_lacking.any():
            unread[is_lacking] = True
            self.counts["lacking"] += rows
            self._lacking |= dict.fromkeys(names[is_lacking].tolist())
            self._causes[f"their header lacks {join_truncated(names[is_lacking])}"] = rows

    def _values(
        self, stream: Stream, columns: dict[str, pa.ChunkedArray], is_first: bool
    ) -> tuple[np.ndarray, np.ndarray, dict[int, pd.Categorical]]:
        """(m, features) numbers and codes; (features, m) whether a cell could not be read; and the
        nominal features' cells."""
        timed = clock_keys(stream, columns) if stream.dialect.extractor else []
        converter, trained_on = UnitConverter(stream, columns, timed), self.lite.about["extractors"]
        if stream.dialect.extractor != PYTHON_PORT and trained_on and converter.in_seconds():
            raise InputError(
                f"{stream.where}: its durations are in seconds, as {PYTHON_PORT} writes them, but "
                "its columns are not in that program's order. Give the file as it was written."
            )
        values = np.empty((len(columns[self._keys[0]]), len(self._keys)), order="F")
        unread, written = np.zeros(values.shape[::-1], bool), {}

        def read(j: int) -> None:
            feature, key = self.lite.features[j], self._keys[j]
            cells = converter.read(key, as_numbers=feature.levels is None).cells
            if feature.levels is not None:
                column = ColumnBuilder(len(values))
                column.add(cells)
                names = written[j] = as_names(column.finish(is_nominal=True))
                values[:, j] = feature.codes([*names.categories, ""])[names.codes]
                return
            cells = _with_protocol_numbers(cells) if is_protocol(key) else cells
            is_text = is_first and not stream.is_live and cells.words > max(cells.numeric, 2)
            if is_text and cells.names is not None:
                raise InputError(
                    f"{stream.where}: column '{stream.names[key]}' holds text, such as "
                    f"'{cells.names.categories[-1]}', but the model needs numbers."
                )
            np.add(cells.numbers, 0.0, out=values[:, j])
            unread[j] = False if cells.is_word is None else cells.is_word
            self.unread[feature.name] += cells.words
            self.filled[feature.name] += int(np.isnan(cells.numbers).sum()) - cells.words

        in_parallel(read, range(len(self._keys)))
        return values, unread, written

    def _marks(self, values: np.ndarray, unread: np.ndarray) -> pa.Array:
        """The features in which each row is far from training or unread, joined by ``;``."""
        features = self.lite.features
        far = np.array(
            [feature.is_far(column) for feature, column in zip(features, values.T, strict=True)]
        )
        self.counts["far"] += int(far.any(axis=0).sum())
        self.far.update(
            {feature.name: int(mask.sum()) for feature, mask in zip(features, far, strict=True)}
        )
        far |= unread
        rows, kind = np.flatnonzero(far.any(axis=0)), np.zeros(len(values), np.int64)
        patterns = np.ascontiguousarray(np.packbits(far[:, rows], axis=0).T)
        _, first, pattern = np.unique(patterns.view(f"V{patterns.shape[1]}"), True, True)
        kind[rows] = pattern.ravel() + 1
        names = (
            join_list(features[j].name for j in np.flatnonzero(far[:, rows[i]])) for i in first
        )
        return pa.array([None, *names], pa.string()).take(kind)


def _with_protocol_numbers(cells: Cells) -> Cells:
    if cells.names is None or cells.is_word is None:
        return cells
    known = [PROTOCOLS.get(name.casefold(), np.nan) for name in cells.names.categories]
    numbers = np.where(cells.is_word, np.append(known, np.nan)[cells.names.codes], cells.numbers)
    is_word = cells.is_word & np.isnan(numbers)
    return Cells(numbers, int((~np.isnan(numbers)).sum()), int(is_word.sum()), cells.names, is_word)


def _with_unreadable(table: pa.Table, lines: np.ndarray, damaged: np.ndarray) -> pa.Table:
    """A line that could not be split into its cells keeps its place, with no score."""
    order = np.argsort(np.append(lines, damaged))
    table = table.take(pa.array(order, mask=order >= len(lines)))
    at = table.column_names.index("verdict")
    return table.set_column(at, "verdict", table.column(at).fill_null(UNREADABLE))


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(column.cast(pa.string()))
