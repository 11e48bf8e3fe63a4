"""Read the two kinds of text table in batches: delimited text, such as CSV, and JSON Lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from gpu_ids.data.io import json_lines, sections
from gpu_ids.data.io.blocks import blocks
from gpu_ids.data.io.parsers import ParsedBlock, parse_delimited
from gpu_ids.data.io.sources import Source, explaining_read_errors
from gpu_ids.data.io.stream import (
    FileStream,
    Stream,
    names_by_key,
    numbered_table,
    with_unset_fields,
)
from gpu_ids.data.io.text_format import MAX_LINE, TextFormat, check_width
from gpu_ids.data.layouts.dialects import dialect_of
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError
from gpu_ids.threads import ahead


class TextStream(FileStream):
    """A table of delimited text, read in blocks of about ``block_bytes``."""

    has_lines = True

    def __init__(self, source: Source, text_format: TextFormat, block_bytes: int) -> None:
        super().__init__(source, text_format)
        self._block_bytes = block_bytes

    def first_cells(self, position: int) -> list[str]:
        return [row[position] for row in self.text_format.rows]

    def batches(
        self, only: Sequence[int] = (), as_text: Sequence[int] = ()
    ) -> Iterator[ParsedBlock]:
        parsed = self._parse_blocks(only, as_text)
        return parsed if self.is_live else ahead(parsed)

    def likely_rows(self) -> int:
        with explaining_read_errors(self._source), self._source.open() as stream:
            head = stream.read(2 * MAX_LINE)
        rows = sum(1 for line in head.splitlines() if line)
        return int(rows * self._source.size(head) / len(head))

    def _parse_blocks(self, only: Sequence[int], as_text: Sequence[int]) -> Iterator[ParsedBlock]:
        """Parse each part of the file according to the header above it."""
        current = replace(self.text_format, unset=self.text_format.unset or self.dialect.unset)
        lines_before = current.skip
        numeric = sections.numeric_column(current)
        with explaining_read_errors(self._source):
            for block, line_count in blocks(self._source, lines_before, self._block_bytes):
                parsed, may_hold_header = self._parse(
                    block, line_count, current, only, as_text, numeric
                )
                parts = []
                if may_hold_header:
                    parts = sections.split(
                        block, current, self.text_format.names, self.dialect.remarks
                    )
                if not parts:
                    yield parsed.shifted_by(lines_before)
                for part in parts:
                    current = part.text_format
                    parsed, _ = self._parse(part.text, part.lines, current, only, as_text)
                    yield part.with_header(parsed).shifted_by(lines_before + part.start)
                lines_before += line_count

    def _parse(
        self,
        block: bytes,
        line_count: int,
        text_format: TextFormat,
        only: Sequence[int],
        as_text: Sequence[int],
        numeric: int | None = None,
    ) -> tuple[ParsedBlock, bool]:
        """Return the rows, in the first header's columns, and whether a header may be among them.

        All positions refer to the first header. The column at ``numeric`` is read only to detect a
        header, which would turn it into text.
        """
        if as_text and not block.isascii():
            block = block.decode(errors="replace").encode()
        first_keys = list(self.names)
        block_names = names_by_key(text_format.names)
        position_in_block = {key: position for position, key in enumerate(block_names)}
        for key, name in (self.names | block_names).items():
            if key not in block_names or key not in self.names:
                self.partial[key] = name

        def in_block(positions: Iterable[int]) -> list[int]:
            keys = {first_keys[position] for position in positions}
            return sorted(position_in_block[key] for key in keys if key in position_in_block)

        def rearranged(table: pa.Table, positions: Iterable[int]) -> pa.Table:
            found = dict(zip(table.column_names, table.columns, strict=True))
            blank = pa.chunked_array([pa.nulls(len(table))])
            names = [str(position_in_block.get(first_keys[position])) for position in positions]
            return numbered_table([found.get(name, blank) for name in names])

        to_read = list(only)
        if only and numeric is not None:
            to_read.append(numeric)
        parsed = parse_delimited(
            block,
            line_count,
            text_format,
            self.dialect.remarks,
            in_block(to_read),
            in_block(as_text),
        )
        all_positions = range(len(first_keys))
        in_order = parsed._replace(
            table=rearranged(parsed.table, only or all_positions),
            all_columns=lambda: rearranged(parsed.all_columns(), all_positions),
            lacking=frozenset(first_keys).difference(block_names),
        )
        return in_order, sections.may_hold_header(parsed)


class JsonStream(TextStream):
    """A table of JSON Lines.

    Any line may bring a new key, so a file is read once just to find its columns. A live stream has
    the columns of its ``first_lines``.
    """

    def __init__(self, source: Source, first_lines: list[str], block_bytes: int) -> None:
        texts: Iterable[bytes]
        if source.can_be_read_ahead:
            texts = (block for block, _ in blocks(source, 0, block_bytes))
        else:
            texts = ["\n".join(first_lines).encode()]
        why_left_out: dict[str, str | None] = {}
        for text in texts:
            for columns in json_lines.columns_in(str(source), text):
                for name, column in columns.items():
                    if not why_left_out.get(name):
                        why_left_out[name] = json_lines.why_not_a_feature(column)
                check_width(str(source), len(why_left_out))
        found = list(why_left_out)
        if not found:
            raise InputError(f"{source}: none of its JSON lines is a flow. Give a log of flows.")
        names = with_unset_fields(found, dialect_of(map(column_key, found)))
        left_out = {position: why for position, why in enumerate(why_left_out.values()) if why}
        text_format = TextFormat(
            names, skip=0, separator="", left_out=left_out, implied=names[len(found) :]
        )
        super().__init__(source, text_format, block_bytes)

    def first_cells(self, position: int) -> list[str]:
        return [] if self.is_live else Stream.first_cells(self, position)

    def _parse_blocks(self, only: Sequence[int], as_text: Sequence[int]) -> Iterator[ParsedBlock]:
        lines_before = 0
        with explaining_read_errors(self._source):
            for block, line_count in blocks(self._source, 0, self._block_bytes):
                yield self._parse_objects(block, only).shifted_by(lines_before)
                lines_before += line_count

    def _parse_objects(self, block: bytes, only: Sequence[int]) -> ParsedBlock:
        lines, found = json_lines.read_objects(block)
        unset = pa.chunked_array([pa.nulls(len(lines.line_numbers))])
        columns = [json_lines.as_cells(found.get(name, unset)) for name in self.text_format.names]
        table = numbered_table(columns)
        wanted = table.select(list(only)) if only else table
        return ParsedBlock(wanted, "pyarrow", lines.line_numbers, lines.aside, lambda: table)
