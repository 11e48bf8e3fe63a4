"""Decide which columns of one table are features, which are second labels, and which are left out.

The decision uses the header and the first batch, so that identifiers need not be read at all. The
tests that need whole columns come later, in ``features``.
"""

import numpy as np
import pyarrow as pa

from gpu_ids.data.cells import DoubtfulComma, MixedDecimals, Values, names_of, read_cells
from gpu_ids.data.columns import leaks
from gpu_ids.data.columns.synonyms import is_protocol
from gpu_ids.data.columns.units import is_dated
from gpu_ids.data.io.decimals import NUMBER
from gpu_ids.data.io.stream import Stream
from gpu_ids.data.io.text_format import LISTS
from gpu_ids.data.names import SECOND_LABEL, column_key, is_behaviour, is_measure, may_name_classes
from gpu_ids.reading_options import ReadingOptions

_TEXT_SAMPLE_ROWS = 300
_IDENTIFIER_REASONS = ("row number", "identifier", "address", "port")


class ColumnRoles:
    """The role of each column of a table, by key. ``label`` is None if no column is the label."""

    def __init__(self, stream: Stream, choices: ReadingOptions, label: str | None) -> None:
        self._stream = stream
        self._keys = [key for key in stream.names if key != label]
        self.keep = set(map(column_key, choices.keep))
        """The columns that stay features, whatever their names and values suggest."""
        self.excluded: dict[str, str] = {}
        """The reason that each column which is left out is not a feature."""
        self.cleared: set[str] = set()
        """The columns with a suspicious name whose values proved harmless."""
        self.second_labels: list[str] = []
        """The other columns that may name a class."""

        drop = set(map(column_key, choices.drop))
        for key in self._keys:
            if key in drop:
                self.excluded[key] = "dropped on request"
            elif key not in self.keep and (why := stream.left_out_by_layout(key)):
                self.excluded[key] = why
        if label:
            self.second_labels = [
                key
                for key in self._keys
                if key not in drop | self.keep and stream.why_not_a_feature(key) == SECOND_LABEL
            ]
            self.second_labels += [key for key in self.features if self._may_name_classes(key)]

    @property
    def features(self) -> list[str]:
        """The columns that have not been left out so far, in the table's order."""
        return [key for key in self._keys if key not in self.excluded]

    def exclude_by_values(self, columns: dict[str, pa.ChunkedArray]) -> None:
        """Leave out the columns whose values in this batch confirm what their names suggest."""
        stream = self._stream
        identifiers = {}
        for key in self.features:
            column = columns[key]
            if pa.types.is_nested(column.type):
                self.excluded[key] = LISTS
                continue
            why = "time" if is_dated(column.type) else stream.why_not_a_feature(key)
            if not why:
                continue
            if not is_dated(column.type):
                values = self._sample_values(column)
                if not leaks.confirms(why, stream.meanings[key], values):
                    self.cleared.add(key)
                    continue
                # Ports written as text, such as "http", share their values with a service column.
                is_port_name = why == "port" and not isinstance(values, np.ndarray)
                if why in _IDENTIFIER_REASONS and not is_port_name:
                    identifiers[stream.names[key]] = values
            if key not in self.keep:
                self.excluded[key] = why
        if identifiers:
            self._exclude_copies_of(identifiers, columns)

    def _exclude_copies_of(
        self, identifiers: dict[str, Values], columns: dict[str, pa.ChunkedArray]
    ) -> None:
        """Leave out the columns that hold an identifier's values under another name."""
        for key in self.features:
            name = self._stream.names[key]
            if key in self.keep or is_measure(name) or is_behaviour(name):
                continue
            if owner := leaks.borrowed_from(self._sample_values(columns[key]), identifiers):
                self.excluded[key] = f"holds values of {owner}"

    def _may_name_classes(self, key: str) -> bool:
        """Whether a feature is a text column with a name such as ``type`` or ``category``."""
        stream = self._stream
        if key in self.keep or stream.why_not_a_feature(key) or is_protocol(key):
            return False
        if not may_name_classes(stream.names[key]):
            return False
        cells = stream.first_cells(list(stream.names).index(key))
        return not cells or not all(NUMBER.fullmatch(cell) for cell in cells)

    def _sample_values(self, column: pa.ChunkedArray) -> Values:
        """Return all the values of a numeric column, or a sample of a text column."""
        if not pa.types.is_primitive(column.type):
            column = column.take(np.arange(0, len(column), 1 + len(column) // _TEXT_SAMPLE_ROWS))
        try:
            cells = read_cells(column, self._stream.text_format.decimal or ".")
        except (MixedDecimals, DoubtfulComma):
            return names_of(column)
        return names_of(column) if 10 * cells.words > cells.numeric else cells.numbers
