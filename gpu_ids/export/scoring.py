"""Score a table of new flows, a batch at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_ids.data.batches import Stream, TextStream
from gpu_ids.data.cells import names_of
from gpu_ids.data.dialects import PYTHON_PORT
from gpu_ids.data.labels import find_label, tidy_labels
from gpu_ids.data.names import LABEL_KEYS, column_key, why_not_a_feature
from gpu_ids.data.rows import RAGGED, Batch, read_batches
from gpu_ids.data.units import UNIT_COLUMNS, UnitConverter
from gpu_ids.errors import InputError, join_truncated, plural
from gpu_ids.export.lite import Lite
from gpu_ids.export.tally import Tally
from gpu_ids.results.files import join_list
from gpu_ids.threads import in_parallel

UNREADABLE = "unreadable"
_ADDED = ("file", "row", "label", "score", "verdict", "class", "out_of_range")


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

    lite: Lite
    streams: Sequence[Stream]
    label: str | None = None
    counts: Counter[str] = field(default_factory=Counter)
    filled: Counter[str] = field(default_factory=Counter)
    far: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._keys = [column_key(feature.name) for feature in self.lite.features]
        self._sources = [self._plan(stream) for stream in self.streams]
        self._identifiers = {
            key: f"{name} (input)" if name.casefold() in _ADDED else name
            for source in self._sources
            for key in source.identifiers
            for name in [self._spelling(key)]
        }
        self.tally = Tally(self.lite)

    @property
    def schema(self) -> pa.Schema:
        before = ["file"] if self.streams[1:] else []
        label = ["label"] if any(source.label for source in self._sources) else []
        after = ["verdict", *(["class"] if self.lite.classes[2:] else []), "out_of_range"]
        kinds = {"row": pa.int64(), "score": pa.float64()}
        names = [*before, "row", *self._identifiers.values(), *label, "score", *after]
        return pa.schema([(name, kinds.get(name, pa.string())) for name in names])

    def tables(self) -> Iterator[pa.Table]:
        """A row for each flow, in order."""
        for source in self._sources:
            stream, probe, rows = source.stream, source.label or self._keys[0], 0
            # Each row of a DataFrame or a Parquet file is answered, so that the two line up.
            every_row = not isinstance(stream, TextStream)
            for batch in read_batches(stream, probe, source.wanted, source.text, every_row):
                table = self._score(source, batch, rows)
                rows += len(table)
                yield table

    def notes(self) -> Iterator[str]:
        """What a user should know of the flows so far."""
        if self.lite.about["synthetic"]:
            yield "this model was trained on synthetic flows"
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
            yield f"filled {plural(filled.total(), 'missing value')} with medians ({names})"
        if unreadable := self.counts[UNREADABLE]:
            yield f"{plural(unreadable, 'line')} with too few or too many cells: {UNREADABLE}"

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
        known = dict.fromkeys((column_key(about["label"]), *LABEL_KEYS))
        label, finer, *_ = *(key for key in known if key in names.keys() - self._keys), None, None
        if self.label:
            label = list(names)[find_label(stream.where, stream.layout.names, self.label)]
            finer = None
        reasons = {key: why_not_a_feature(key) for key in names}
        identifiers = [
            key
            for key, why in reasons.items()
            if why not in (None, "second label") and key != label
        ]
        units = set(UNIT_COLUMNS) if extractors and set(UNIT_COLUMNS) <= names.keys() else set()
        numbers = {*self._keys, *units}
        text = {*identifiers, *filter(None, [label, finer])} - numbers
        return _Source(stream, label, finer, identifiers, list(numbers | text), list(text))

    def _other_meanings(self, stream: Stream, extractor: str) -> InputError:
        return InputError(
            f"{stream.where}: it is from {extractor}, and the model learned from "
            f"{self.lite.about['extractors'][0]}. Their columns share names, but packet lengths "
            "and times mean other things. Train on flows from the same program."
        )

    def _score(self, source: _Source, batch: Batch, before: int) -> pa.Table:
        columns = batch.columns
        values = self._values(source.stream, columns)
        shares = self.lite.shares(values)
        scores, called = 1 - shares[:, 0], self.lite.called(shares)
        found = {
            "score": pa.array(scores),
            "verdict": pa.array(["benign", "attack"]).take(called.clip(0, 1)),
            "class": pa.array(self.lite.classes).take(called),
            "out_of_range": self._marks(values),
        }
        found |= {self._identifiers[key]: _as_text(columns[key]) for key in source.identifiers}
        if source.label:
            found["label"] = _as_text(columns[source.label])
            labels = tidy_labels(names_of(columns[source.label]))
            self.tally.add(labels, scores, called)
            if source.finer and set(labels.categories) <= {"0", "1"}:
                self.tally.add_classes(tidy_labels(names_of(columns[source.finer])), labels, called)

        table = pa.table(found)
        if len(batch.aside[RAGGED]):
            table = _with_unreadable(table, batch)
        self.counts.update(flows=len(table), attacks=int(np.count_nonzero(called)))
        self.counts[UNREADABLE] += len(table) - len(called)
        found = dict(zip(table.column_names, table.columns, strict=True))
        found["file"] = pa.repeat(source.stream.where, len(table))
        found["row"] = pa.array(np.arange(len(table)) + before + 1)
        blank, schema = pa.nulls(len(table), pa.string()), self.schema
        return pa.table([found.get(name, blank) for name in schema.names], schema=schema)

    def _values(self, stream: Stream, columns: dict[str, pa.ChunkedArray]) -> np.ndarray:
        converter, trained_on = UnitConverter(stream, columns), self.lite.about["extractors"]
        if stream.dialect.extractor != PYTHON_PORT and trained_on and converter.in_seconds():
            raise InputError(
                f"{stream.where}: its durations are in seconds, as {PYTHON_PORT} writes them, but "
                "its columns are not in that program's order. Give the file as it was written."
            )
        values = np.empty((len(columns[self._keys[0]]), len(self._keys)), order="F")

        def read(j: int) -> None:
            feature, key = self.lite.features[j], self._keys[j]
            if feature.levels is not None:
                names = names_of(columns[key])
                values[:, j] = feature.codes([*names.categories, ""])[names.codes]
                return
            cells = converter.read(key).cells
            if cells.names is not None and cells.words > max(cells.numeric, 2):
                raise InputError(
                    f"{stream.where}: column '{stream.names[key]}' holds text, such as "
                    f"'{cells.names.categories[-1]}', but the model needs numbers."
                )
            np.add(cells.numbers, 0.0, out=values[:, j])
            self.filled[feature.name] += int(np.isnan(cells.numbers).sum())

        in_parallel(read, range(len(self._keys)))
        return values

    def _marks(self, values: np.ndarray) -> pa.Array:
        """The features in which each row is far from training, joined by ``;``."""
        features = self.lite.features
        far = np.array(
            [feature.is_far(column) for feature, column in zip(features, values.T, strict=True)]
        )
        rows, kind = np.flatnonzero(far.any(axis=0)), np.zeros(len(values), np.int64)
        self.counts["far"] += len(rows)
        self.far.update(
            {feature.name: int(mask.sum()) for feature, mask in zip(features, far, strict=True)}
        )
        patterns = np.ascontiguousarray(np.packbits(far[:, rows], axis=0).T)
        _, first, pattern = np.unique(patterns.view(f"V{patterns.shape[1]}"), True, True)
        kind[rows] = pattern.ravel() + 1
        names = (
            join_list(features[j].name for j in np.flatnonzero(far[:, rows[i]])) for i in first
        )
        return pa.array([None, *names], pa.string()).take(kind)


def _with_unreadable(table: pa.Table, batch: Batch) -> pa.Table:
    """A line that could not be split into its cells keeps its place, with no score."""
    order = np.argsort(np.append(batch.lines, batch.aside[RAGGED]))
    table = table.take(pa.array(order, mask=order >= len(batch.lines)))
    at = table.column_names.index("verdict")
    return table.set_column(at, "verdict", table.column(at).fill_null(UNREADABLE))


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(column.cast(pa.string()))
