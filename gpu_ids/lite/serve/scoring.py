"""Score new flows a batch at a time, and keep count of what could not be read or was unusual."""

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
from gpu_ids.data.loading.reader import find_label_key
from gpu_ids.data.names import column_key, label_rank
from gpu_ids.errors import InputError, join_truncated, plural
from gpu_ids.lite.format.contents import LiteContents
from gpu_ids.lite.serve.drift_monitor import NO_SKETCH, DriftMonitor
from gpu_ids.lite.serve.extractors import check_extractor, extractor_notes
from gpu_ids.lite.serve.tally import Tally
from gpu_ids.results.files import join_list
from gpu_ids.threads import in_parallel

UNREADABLE = "unreadable"
_OUTPUT_COLUMNS = ("file", "row", "label", "score", "verdict", "class", "out_of_range", "because")
_IDENTIFYING = ("row number", "identifier", "address", "port", "time")
"""The kinds of column that are copied to the output, to identify each flow."""
_ALERT_PAUSE = 10
"""Seconds before a stream repeats an alert with the same cause."""


@dataclass
class _StreamPlan:
    """The columns to read from one stream, by their keys (see ``column_key``)."""

    stream: Stream
    label: str | None
    class_label: str | None
    """A second label column, which may name the classes where the first is only 0 or 1."""
    identifiers: list[str]
    wanted: list[str]
    """Every column that is read."""
    text: list[str]
    """The wanted columns that are kept as text."""


@dataclass
class Scorer:
    """Scores streams of flows, and gathers the counts, metrics and drift that ``score`` reports.

    A stream that lacks a feature is refused when the scorer is made, before anything is written.
    """

    lite: LiteContents
    streams: Sequence[Stream]
    label: str | None = None
    explain: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    """The number of flows in all, flagged, out of range, and unreadable for each cause."""
    filled: Counter[str] = field(default_factory=Counter)
    """The missing values that were filled in, by feature."""
    far: Counter[str] = field(default_factory=Counter)
    """The values far outside the training range, by feature."""
    unread: Counter[str] = field(default_factory=Counter)
    """The words found where a number was needed, by feature."""
    aside: Counter[str] = field(default_factory=Counter)
    """The lines that are not flows, such as comments, by the reason."""

    def __post_init__(self) -> None:
        self._keys = [column_key(feature.name) for feature in self.lite.features]
        self._plans = [self._plan_stream(stream) for stream in self.streams]
        self._identifiers: dict[str, str] = {}
        """The name in the output of each identifying column, by its key."""
        for plan in self._plans:
            for key in plan.identifiers:
                name = self._spelling(key)
                is_taken = name.casefold() in _OUTPUT_COLUMNS
                self._identifiers[key] = f"{name} (input)" if is_taken else name
        self._batch_problems: dict[str, int] = {}
        self._last_alerted: dict[str, float] = {}
        self._lacking: dict[str, None] = {}
        self.tally = Tally(self.lite)
        self.watch = DriftMonitor(self.lite)
        if self.explain:
            from gpu_ids.lite.serve.explain import Explainer  # it needs every kind of model

            self._explainer = Explainer(self.lite)

    @property
    def schema(self) -> pa.Schema:
        """The columns of the output."""
        names = ["file"] if len(self.streams) > 1 else []
        names += ["row", *self._identifiers.values()]
        if any(plan.label for plan in self._plans):
            names.append("label")
        names += ["score", "verdict"]
        if len(self.lite.classes) > 2:
            names.append("class")
        names.append("out_of_range")
        if self.explain:
            names.append("because")
        kinds = {"row": pa.int64(), "score": pa.float64()}
        return pa.schema([(name, kinds.get(name, pa.string())) for name in names])

    def tables(self) -> Iterator[pa.Table]:
        """Yield the output in batches, with a row for each flow in the order of the input."""
        for plan in self._plans:
            stream = plan.stream
            probe = plan.label or self._keys[0]
            rows = 0
            # Each row of a DataFrame or a Parquet file is answered, so that the two line up.
            every_row = not stream.has_lines
            for batch in read_batches(stream, probe, plan.wanted, plan.text, every_row):
                self.aside.update({why: len(batch.aside.get(why, ())) for why in HARMLESS})
                table = self._score_batch(plan, batch, rows)
                rows += len(table)
                yield table

    def alerts(self) -> Iterator[str]:
        """Say why flows of the latest batch could not be read, unless that was said just now."""
        now = time.monotonic()
        for cause, count in self._batch_problems.items():
            if now - self._last_alerted.get(cause, -np.inf) >= _ALERT_PAUSE:
                self._last_alerted[cause] = now
                yield (
                    f"{plural(count, 'flow')} up to row {self.counts['flows']:,} could not be "
                    f"read ({cause}); the verdict is {UNREADABLE}"
                )

    def packet_counts(self) -> Iterator[str]:
        """Say what became of the packets of each capture that has been read."""
        for stream in self.streams:
            if stream.capture and (counts := stream.capture.counts):
                yield f"{stream.where}: {counts}" if len(self.streams) > 1 else str(counts)

    def notes(self) -> Iterator[str]:
        """Yield warnings about the flows that have been scored so far."""
        if self.lite.about["synthetic"]:
            yield "this model was trained on synthetic flows"
        if not self.lite.sketch:
            yield NO_SKETCH
        yield from extractor_notes(self.lite, self.streams)
        for capture in (stream.capture for stream in self.streams):
            if capture and capture.rules and (unused := capture.rules.unused()):
                yield unused
                break
        if far := self.counts["far"]:
            names = _commonest(self.far)
            yield f"{plural(far, 'flow')} far outside training ({names}); see out_of_range"
        if filled := self.filled.total():
            names = _commonest(self.filled)
            yield f"filled {plural(filled, 'missing value')} as in training ({names})"
        if unreadable := self.counts[UNREADABLE]:
            lines = plural(unreadable, "line")
            yield f"{lines} with too few or too many cells, or otherwise damaged: {UNREADABLE}"
        if self._lacking:
            flows = plural(self.counts["lacking"], "flow")
            yield f"{flows} under a header that lacks {join_truncated(self._lacking)}: {UNREADABLE}"
        if self.unread.total():
            flows = plural(self.counts["unread"], "flow")
            yield f"{flows} with words among numbers ({_commonest(self.unread)}): {UNREADABLE}"

    def _spelling(self, key: str) -> str:
        """Return a column's name as the first stream that has it writes it."""
        return next(stream.names[key] for stream in self.streams if key in stream.names)

    def _plan_stream(self, stream: Stream) -> _StreamPlan:
        names = stream.names
        about = self.lite.about
        check_extractor(self.lite, stream)
        lacking = [f.name for f in self.lite.features if column_key(f.name) not in names]
        if lacking:
            raise InputError(
                f"{stream.where}: it lacks {plural(len(lacking), 'column')} that the model needs: "
                f"{join_truncated(lacking, 20)}. Give flows that have them all."
            )
        extractors = {stream.dialect.extractor, *about["extractors"]} - {""}
        label, class_label = self._label_columns(stream)
        identifiers = [
            key for key in names if stream.why_not_a_feature(key) in _IDENTIFYING and key != label
        ]
        units = set(UNIT_COLUMNS) if extractors and set(UNIT_COLUMNS) <= names.keys() else set()
        numbers = {*self._keys, *units}
        text = {*identifiers, *filter(None, [label, class_label])} - numbers
        return _StreamPlan(
            stream, label, class_label, identifiers, list(numbers | text), list(text)
        )

    def _label_columns(self, stream: Stream) -> tuple[str | None, str | None]:
        """Return the keys of the best two label columns, with None for any that is absent.

        The training flows' label column is preferred, unless it is empty here.
        """
        if self.label:
            return find_label_key(stream, self.label), None
        ranks = {key: label_rank(name) for key, name in stream.meanings.items()}
        training_label = column_key(self.lite.about["label"])
        if training_label in ranks:
            ranks[training_label] = -1
        features = {*self._keys, *map(column_key, self.lite.about.get("not_labels", ()))}
        known = {
            key: rank for key, rank in ranks.items() if rank is not None and key not in features
        }
        places = list(stream.names)
        found = sorted(known, key=known.__getitem__)
        if len(found) < 2:
            return (found[0] if found else None), None
        found.sort(key=lambda key: not has_labels(stream.first_cells(places.index(key))))
        return found[0], found[1]

    def _score_batch(self, plan: _StreamPlan, batch: Batch, rows_before: int) -> pa.Table:
        """Return a batch's rows of the output, and add them to the counts."""
        columns = batch.columns
        self._batch_problems = {why: len(batch.aside[why]) for why in DAMAGED if why in batch.aside}
        values, unread, written = self._read_features(
            plan.stream, columns, is_first=not rows_before
        )
        self._count_unread(unread, batch.lacking)
        shares = self.lite.shares(values)
        scores = 1 - shares[:, 0]
        predicted = self.lite.predicted_classes(shares)
        # A value that is there but cannot be read may be the very one that shows an attack.
        is_unread = unread.any(axis=0)
        predicted[is_unread] = 0
        readable = np.flatnonzero(~is_unread)
        output = {
            "score": pa.array(scores, mask=is_unread),
            "verdict": pa.array(["benign", "attack", UNREADABLE]).take(
                np.where(is_unread, 2, predicted.clip(0, 1))
            ),
            "class": pa.array(self.lite.classes).take(pa.array(predicted, mask=is_unread)),
            "out_of_range": self._out_of_range(values, unread),
        }
        if is_unread.any():
            self.watch.add(values[readable], scores[readable])
        else:  # indexing would copy the batch
            self.watch.add(values, scores)
        if self.explain:
            places = pa.array(np.cumsum(predicted > 0) - 1, mask=predicted == 0)
            written = {j: cells[predicted > 0] for j, cells in written.items()}
            output["because"] = self._explainer.because(values[predicted > 0], written).take(places)
        output |= {self._identifiers[key]: _as_text(columns[key]) for key in plan.identifiers}
        if plan.label:
            output["label"] = _as_text(columns[plan.label])
            labels = tidy_labels(names_of(columns[plan.label]))[readable]
            self.tally.add(labels, scores[readable], predicted[readable])
            if plan.class_label and set(labels.categories) <= {"0", "1"}:
                self.tally.add_classes(
                    tidy_labels(names_of(columns[plan.class_label]))[readable],
                    labels,
                    predicted[readable],
                )

        table = pa.table(output)
        if damaged := [batch.aside[why] for why in DAMAGED if why in batch.aside]:
            table = _with_unreadable(table, batch.lines, np.concatenate(damaged))
        self.counts.update(flows=len(table), attacks=int(np.count_nonzero(predicted)))
        self.counts[UNREADABLE] += len(table) - len(predicted)
        output = dict(zip(table.column_names, table.columns, strict=True))
        output["file"] = pa.repeat(plan.stream.where, len(table))
        output["row"] = pa.array(np.arange(len(table)) + rows_before + 1)
        blank = pa.nulls(len(table), pa.string())
        schema = self.schema
        return pa.table([output.get(name, blank) for name in schema.names], schema=schema)

    def _count_unread(self, unread: np.ndarray, lacking: frozenset[str]) -> None:
        """Count the flows with words for numbers, and mark those whose header lacks a feature."""
        names = np.array([feature.name for feature in self.lite.features])
        if rows := int(unread.any(axis=0).sum()):
            self.counts["unread"] += rows
            affected = join_truncated(names[unread.any(axis=1)])
            self._batch_problems[f"words among numbers in {affected}"] = rows
        is_lacking = np.isin(self._keys, list(lacking))
        rows = unread.shape[1]
        if rows and is_lacking.any():
            unread[is_lacking] = True
            self.counts["lacking"] += rows
            self._lacking |= dict.fromkeys(names[is_lacking].tolist())
            self._batch_problems[f"their header lacks {join_truncated(names[is_lacking])}"] = rows

    def _read_features(
        self, stream: Stream, columns: dict[str, pa.ChunkedArray], is_first: bool
    ) -> tuple[np.ndarray, np.ndarray, dict[int, pd.Categorical]]:
        """Convert a batch's columns to model input.

        Returns (rows, features) numbers and codes, a (features, rows) mask of the cells that could
        not be read, and each nominal feature's cells as they were written.
        """
        timed = clock_keys(stream, columns) if stream.dialect.extractor else []
        converter = UnitConverter(stream, columns, timed)
        trained_on = self.lite.about["extractors"]
        if stream.dialect.extractor != PYTHON_PORT and trained_on and converter.in_seconds():
            raise InputError(
                f"{stream.where}: its durations are in seconds, as {PYTHON_PORT} writes them, but "
                "its columns are not in that program's order. Give the file as it was written."
            )
        values = np.empty((len(columns[self._keys[0]]), len(self._keys)), order="F")
        unread = np.zeros((len(self._keys), len(values)), bool)
        written = {}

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
            np.add(cells.numbers, 0.0, out=values[:, j])  # adding 0.0 turns -0.0 into 0.0
            unread[j] = False if cells.is_word is None else cells.is_word
            self.unread[feature.name] += cells.words
            self.filled[feature.name] += int(np.isnan(cells.numbers).sum()) - cells.words

        in_parallel(read, range(len(self._keys)))
        return values, unread, written

    def _out_of_range(self, values: np.ndarray, unread: np.ndarray) -> pa.Array:
        """Name each row's features that are far from training or unreadable, joined by ``;``."""
        features = self.lite.features
        far = np.array(
            [feature.is_far(column) for feature, column in zip(features, values.T, strict=True)]
        )
        self.counts["far"] += int(far.any(axis=0).sum())
        self.far.update(
            {feature.name: int(mask.sum()) for feature, mask in zip(features, far, strict=True)}
        )
        far |= unread
        rows = np.flatnonzero(far.any(axis=0))
        # Few sets of features occur, so each set's text is built once and then indexed.
        text_index = np.zeros(len(values), np.int64)
        patterns = np.ascontiguousarray(np.packbits(far[:, rows], axis=0).T)
        _, first, pattern = np.unique(
            patterns.view(f"V{patterns.shape[1]}"), return_index=True, return_inverse=True
        )
        text_index[rows] = pattern.ravel() + 1
        names = (
            join_list(features[j].name for j in np.flatnonzero(far[:, rows[i]])) for i in first
        )
        return pa.array([None, *names], pa.string()).take(text_index)


def _commonest(counts: Counter[str]) -> str:
    """List the names whose count is above zero, the commonest first."""
    return join_truncated(name for name, count in counts.most_common() if count > 0)


def _with_protocol_numbers(cells: Cells) -> Cells:
    """Replace protocol names by their numbers, for a model that learned numbers."""
    if cells.names is None or cells.is_word is None:
        return cells
    known = [PROTOCOLS.get(name.casefold(), np.nan) for name in cells.names.categories]
    numbers = np.where(cells.is_word, np.append(known, np.nan)[cells.names.codes], cells.numbers)
    is_word = cells.is_word & np.isnan(numbers)
    return Cells(numbers, int((~np.isnan(numbers)).sum()), int(is_word.sum()), cells.names, is_word)


def _with_unreadable(table: pa.Table, lines: np.ndarray, damaged: np.ndarray) -> pa.Table:
    """Insert a row with no score for each damaged line, at that line's position."""
    order = np.argsort(np.append(lines, damaged))
    table = table.take(pa.array(order, mask=order >= len(lines)))
    at = table.column_names.index("verdict")
    return table.set_column(at, "verdict", table.column(at).fill_null(UNREADABLE))


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(column.cast(pa.string()))
