"""A packet capture as a table of flows."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from gpu_ids.data.io.metering import LABEL, MeteredCapture
from gpu_ids.data.io.parsers import ParsedBlock
from gpu_ids.data.io.sources import Source
from gpu_ids.data.io.stream import FileStream, Stream, numbered_table
from gpu_ids.data.io.text_format import TextFormat
from gpu_ids.data.labels.rules import LabelRules
from gpu_ids.data.layouts.meters import is_as_in_2017
from gpu_ids.packets.columns import column_names
from gpu_ids.packets.features import FEATURES
from gpu_ids.threads import ahead

_JOINED_BATCHES = 8


class CaptureStream(FileStream):
    """The flows of a capture, which are measured as they are read."""

    def __init__(self, capture: MeteredCapture) -> None:
        names = column_names(FEATURES, capture.as_in_2017)
        if capture.rules:
            names.append(LABEL)
        super().__init__(capture.source, TextFormat(tuple(names), skip=0))
        self.capture: MeteredCapture = capture

    def batches(
        self, only: Sequence[int] = (), as_text: Sequence[int] = ()
    ) -> Iterator[ParsedBlock]:
        names = self.text_format.names
        rows_before = 0
        tables = self.capture.tables([names[j] for j in only] or names)
        for table in tables if self.is_live else ahead(_joined(tables)):
            lines = np.arange(len(table)) + rows_before + 1
            columns = partial(numbered_table, table.columns)
            yield ParsedBlock(columns(), "meter", lines, {}, columns)
            rows_before += len(table)

    def first_cells(self, position: int) -> list[str]:
        # The labels are known without reading, which a live stream would not allow.
        rules = self.capture.rules
        if rules and self.text_format.names[position] == LABEL:
            return rules.labels
        return super().first_cells(position)

    def likely_rows(self) -> int:
        return 0  # a capture's size says nothing of its number of flows


def _joined(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Join the meter's small batches, since reading has a fixed cost for each column of each."""
    while some := list(islice(tables, _JOINED_BATCHES)):
        yield pa.concat_tables(some).combine_chunks()


def open_captures(
    sources: Sequence[Source], extractors: Sequence[str], label_rules: str | None
) -> dict[Source, Stream]:
    """Open captures whose flows will be used with those of these extractors."""
    rules = LabelRules(label_rules) if label_rules else None
    return {
        source: CaptureStream(MeteredCapture(source, is_as_in_2017(extractors), rules))
        for source in sources
    }
