"""``Stream``: the interface to a table of any format and size, read one batch of rows at a time."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from gpu_ids.data.cells import names_of
from gpu_ids.data.io.parsers import ParsedBlock
from gpu_ids.data.io.sources import Source, explaining_read_errors
from gpu_ids.data.io.text_format import TextFormat
from gpu_ids.data.layouts.dialects import Dialect, dialect_of
from gpu_ids.data.names import column_key, why_not_a_feature

if TYPE_CHECKING:
    from gpu_ids.data.io.metering import MeteredCapture

FIRST_ROWS = 300
"""The number of rows that show what kind of values a column holds."""
_FEW_VALUES = 50


class Stream:
    """A table whose columns are known, and whose rows have not been read."""

    has_lines = False
    """Whether the table is text, in which not every line need be a flow."""
    is_live = False
    """Whether flows are still arriving, so that the table can be read only once."""
    capture: "MeteredCapture | None" = None
    """The packets that the flows are measured from, if they are not read from a table."""

    def __init__(self, where: str, text_format: TextFormat, path: str = "") -> None:
        self.where = where
        """The table's name, for messages."""
        self.text_format = text_format
        self.path = path
        self.names = names_by_key(text_format.names)
        """The file's own name for each column, by key and in order."""
        known_names = text_format.known_as or self.names.values()
        self.meanings = dict(zip(self.names, known_names, strict=True))
        """The name to judge each column by: the layout's, if the file only numbers its columns."""
        self.dialect = dialect_of(map(column_key, self.meanings.values()))
        self.partial: dict[str, str] = {}
        """The names, by key, of the columns that a header in mid-file has added or taken away."""
        keys = list(self.names)
        self._left_out = {keys[position]: why for position, why in text_format.left_out.items()}

    def left_out_by_layout(self, key: str) -> str | None:
        """Return why the layout, or the file itself, shows that a column is not a feature."""
        by_dialect = self.dialect.why_not_a_feature(column_key(self.meanings[key]))
        return by_dialect or self._left_out.get(key)

    def why_not_a_feature(self, key: str) -> str | None:
        """Return why the layout or the name suggests that a column is not a feature.

        A suggestion from the name is only a suspicion, until the values confirm it.
        """
        return self.left_out_by_layout(key) or why_not_a_feature(self.meanings[key])

    def few_values(self) -> dict[int, list[str]]:
        """Return the distinct values, by position, of the first batch's columns that have few."""
        first = None if self.is_live else next(self.batches(), None)
        if first is None:
            return {}
        found = {}
        for position, column in enumerate(first.table.columns):
            if pa.types.is_nested(column.type) or column.null_count == len(column):
                continue
            if len(column[:FIRST_ROWS].unique()) <= _FEW_VALUES:
                names = names_of(column).categories
                if len(names) <= _FEW_VALUES:
                    found[position] = names.tolist()
        return found

    def first_cells(self, position: int) -> list[str]:
        """Return the first cells of a column, as text."""
        first = next(self.batches([position]), None)
        cells = first.table.column(0)[:FIRST_ROWS].to_pylist() if first else []
        return ["" if cell is None else str(cell) for cell in cells]

    def batches(
        self, only: Sequence[int] = (), as_text: Sequence[int] = ()
    ) -> Iterator[ParsedBlock]:
        """Yield the rows in batches.

        ``only`` gives the positions of the columns to read, in ascending order, or is empty for
        all. In a text file, the columns at the positions ``as_text`` are not parsed as numbers.
        """
        raise NotImplementedError

    def sha256(self) -> str:
        """Return the table's checksum."""
        raise NotImplementedError

    def likely_rows(self) -> int:
        """Estimate the number of rows, without reading them all."""
        raise NotImplementedError


class FileStream(Stream):
    """A table that is read from a file or from standard input."""

    def __init__(self, source: Source, text_format: TextFormat) -> None:
        super().__init__(str(source), text_format, str(source.path.absolute()))
        self._source = source
        self.is_live = not source.can_be_read_ahead

    def sha256(self) -> str:
        with explaining_read_errors(self._source):
            return self._source.sha256()


def names_by_key(names: Sequence[str]) -> dict[str, str]:
    """Map each column's key to its name. A blank or repeated name is numbered, as in pandas."""
    by_key: dict[str, str] = {}
    for position, given in enumerate(names):
        base = given if column_key(given) else f"Unnamed: {position}"
        name = base
        repeat = 0
        while column_key(name) in by_key:
            repeat += 1
            name = f"{base}.{repeat}"
        by_key[column_key(name)] = name
    return by_key


def with_unset_fields(names: list[str], dialect: Dialect) -> tuple[str, ...]:
    """Append the features that the layout's sensor can write, but omits when they are unset."""
    if not dialect.is_sparse:
        return tuple(names)
    keys = set(map(column_key, names))
    absent = [name for name in dialect.header if column_key(name) not in keys]
    return (*names, *(name for name in absent if not why_not_a_feature(name)))


def numbered_table(columns: list[Any]) -> pa.Table:
    """Return a table whose columns are named by their positions."""
    return pa.table(columns, [str(i) for i in range(len(columns))])
