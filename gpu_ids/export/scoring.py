"""Score a table of new flows, a batch at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpu_ids.data.batches import Stream, TextStream
from gpu_ids.data.cells import names_of
from gpu_ids.data.dialects import PYTHON_PORT
from gpu_ids.data.labels import find_label, tidy_labels
from gpu_ids.data.meanings import UNIT_COLUMNS, Meanings
from gpu_ids.data.names import LABEL_KEYS, column_key, why_not_a_feature
from gpu_ids.data.parsers import Parsed
from gpu_ids.errors import InputError, counted, some
from gpu_ids.export.lite import Lite
from gpu_ids.export.tally import Tally
from gpu_ids.threads import in_parallel

UNREADABLE = "unreadable"
_OWN = ("file", "row", "label", "score", "verdict", "class", "out_of_range")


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
            key: name + " (input)" * (name.casefold() in _OWN)
            for source in self._sources
            for key in source.identifiers
            for name in [self._spelling(key)]
        }
        self.tally = Tally(self.lite)

    @property
    def schema(self) -> pa.Schema:
        before = ["file"] * bool(self.streams[1:])
        label = ["label"] * any(source.label for source in self._sources)
        after = ["verdict", *["class"] * (len(self.lite.classes) > 2), "out_of_range"]
        kinds = {"row": pa.int64(), "score": pa.float64()}
        names = [*before, "row", *self._identifiers.values(), *label, "score", *after]
        return pa.schema([(name, kinds.get(name, pa.string())) for name in names])

    def tables(self) -> Iterator[pa.Table]:
        """A row for each flow, in order."""
        for source in self._sources:
            keys, rows = list(source.stream.names), 0
            only, as_text = (sorted(map(keys.index, own)) for own in (source.wanted, source.text))
            for parsed in source.stream.batches(only, as_text):
                table = self._score(source, [keys[i] for i in only], parsed, rows)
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
            names = some(name for name, _ in (+self.far).most_common())
            yield f"{counted(far, 'flow')} far outside training ({names}); see out_of_range"
        if filled := +self.filled:
            names = some(name for name, _ in filled.most_common())
            yield f"filled {counted(filled.total(), 'missing value')} with medians ({names})"
        if unreadable := self.counts[UNREADABLE]:
            yield f"{counted(unreadable, 'line')} with too few or too many cells: {UNREADABLE}"

    def _spelling(self, key: str) -> str:
        return next(stream.names[key] for stream in self.streams if key in stream.names)

    def _plan(self, stream: Stream) -> _Source:
        names, about = stream.names, self.lite.about
        if lacking := [own.name for own in self.lite.features if column_key(own.name) not in names]:
            raise InputError(
                f"{stream.where}: it lacks {counted(len(lacking), 'column')} that the model needs: "
                f"{some(lacking, 20)}. Give flows that have them all."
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
        # The first and last cells tell an empty row, or a repeated header, from a flow.
        ends = {next(iter(names)), next(reversed(names))}
        units = set(UNIT_COLUMNS) if extractors and set(UNIT_COLUMNS) <= names.keys() else set()
        numbers = {*self._keys, *units}
        text = {*identifiers, *ends, *filter(None, [label, finer])} - numbers
        return _Source(stream, label, finer, identifiers, list(numbers | text), list(text))

    def _other_meanings(self, stream: Stream, extractor: str) -> InputError:
        return InputError(
            f"{stream.where}: it is from {extractor}, and the model learned from "
            f"{self.lite.about['extractors'][0]}. Their columns share names, but packet lengths "
            "and times mean other things. Train on flows from the same program."
        )

    def _score(self, source: _Source, keys: list[str], parsed: Parsed, before: int) -> pa.Table:
        columns = dict(zip(keys, parsed.table.columns, strict=True))
        is_flow = _flows(source, columns)
        if not is_flow.all():
            columns = {key: column.filter(is_flow) for key, column in columns.items()}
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
        if any(not blank for _, blank in parsed.ragged):
            table = _with_unreadable(table, parsed, is_flow)
        self.counts.update(flows=len(table), attacks=int(np.count_nonzero(called)))
        self.counts[UNREADABLE] += len(table) - len(called)
        found = dict(zip(table.column_names, table.columns, strict=True))
        found["file"] = pa.repeat(source.stream.where, len(table))
        found["row"] = pa.array(np.arange(len(table)) + before + 1)
        blank, schema = pa.nulls(len(table), pa.string()), self.schema
        return pa.table([found.get(name, blank) for name in schema.names], schema=schema)

    def _values(self, stream: Stream, columns: dict[str, pa.ChunkedArray]) -> np.ndarray:
        meanings, trained_on = Meanings(stream, columns), self.lite.about["extractors"]
        if stream.dialect.extractor != PYTHON_PORT and trained_on and meanings.in_seconds():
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
            cells = meanings.read(key).cells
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
        far = np.array([own.is_far(column) for own, column in zip(features, values.T, strict=True)])
        rows, kind = np.flatnonzero(far.any(axis=0)), np.zeros(len(values), np.int64)
        self.counts["far"] += len(rows)
        self.far.update(
            {own.name: int(mask.sum()) for own, mask in zip(features, far, strict=True)}
        )
        patterns = np.ascontiguousarray(np.packbits(far[:, rows], axis=0).T)
        _, first, own = np.unique(patterns.view(f"V{patterns.shape[1]}"), True, True)
        kind[rows] = own.ravel() + 1
        names = (";".join(features[j].name for j in np.flatnonzero(far[:, rows[i]])) for i in first)
        return pa.array([None, *names], pa.string()).take(kind)


def _flows(source: _Source, columns: dict[str, pa.ChunkedArray]) -> np.ndarray:
    """A mask of the rows that are neither empty nor a repeated header."""
    key = source.text[0] if source.text else source.wanted[0]
    first, name = columns[key], source.stream.names[key]
    is_flow = np.ones(len(first), bool)
    if isinstance(source.stream, TextStream):
        cells = pc.utf8_trim(first.cast(pa.string()).fill_null(""), " \t\ufeff\"'")
        suspects = np.flatnonzero(pc.is_in(cells, pa.array(["", name])).to_numpy())
        if len(suspects):
            found = {k: pd.Series(names_of(column.take(suspects))) for k, column in columns.items()}
            names = source.stream.names
            other = [
                own.notna() & (own.astype(str) != names[k])
                for k, own in found.items()
                if "." not in names[k]
            ]
            is_flow[suspects] = np.any(other, axis=0)
    return is_flow


def _with_unreadable(table: pa.Table, parsed: Parsed, is_flow: np.ndarray) -> pa.Table:
    """A line that could not be split into its cells keeps its place, with no score."""
    ragged, blank = np.array(parsed.ragged).T
    lines = np.setdiff1d(np.arange(len(is_flow) + len(ragged)) + 1, ragged)[is_flow]
    order = np.argsort(np.append(lines, ragged[blank == 0]))
    table = table.take(pa.array(order, mask=order >= len(lines)))
    at = table.column_names.index("verdict")
    return table.set_column(at, "verdict", table.column(at).fill_null(UNREADABLE))


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(column.cast(pa.string()))
