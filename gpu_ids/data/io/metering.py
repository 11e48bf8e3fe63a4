"""Run the flow meter on a capture in a file or on standard input.

This module imports no pandas, so that ``extract`` starts quickly.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gpu_ids.data.io.sources import PathLike, Source, explaining_read_errors, find_sources
from gpu_ids.data.labels.rules import LabelRules
from gpu_ids.errors import InputError
from gpu_ids.packets.capture import Capture
from gpu_ids.packets.closed import ClosedFlows
from gpu_ids.packets.columns import definitions_of, table_of
from gpu_ids.packets.formats import PacketCounts
from gpu_ids.packets.meter import Meter
from gpu_ids.threads import ahead

LABEL = "Label"
_CLOSING_INTERVAL_S = 1
"""How often a live stream's finished flows are passed on."""


@dataclass
class MeteredCapture:
    """A capture, and how its flows are to be measured and labelled."""

    source: Source
    as_in_2017: bool = False
    """Whether to define the features as the corrected CICIDS2017 does."""
    rules: LabelRules | None = None
    counts: PacketCounts | None = None
    """What became of the packets, once the capture has been read to its end."""

    def tables(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """Yield the named columns in batches of flows. No other feature is computed."""
        definitions = definitions_of(names, self.as_in_2017)
        meter = Meter(definitions.values())
        measured = [name for name in names if name != LABEL]
        flows = 0
        with explaining_read_errors(self.source), self.source.open_for_packets() as read_into:
            capture = Capture(read_into)
            is_file = self.source.can_be_read_ahead
            for closed in (_flows_of_file if is_file else _flows_of_stream)(capture, meter):
                flows += len(closed)
                table = table_of(closed, measured, definitions)
                if self.rules and LABEL in names:
                    labels = pa.array(self.rules.labels).take(self.rules.apply(closed))
                    table = pa.table([*table.columns, labels], [*measured, LABEL])
                yield table
        self.counts = PacketCounts(
            capture.total, flows, capture.set_aside, meter.closed_early, capture.flaw
        )

    def check_has_flows(self) -> None:
        """Refuse a capture that has been read and gave no flow."""
        if self.counts and not self.counts.flows:
            raise InputError(
                f"{self.source}: {self.counts}. Give a capture of IP packets, with their headers, "
                "on Ethernet, Linux cooked or raw IP links."
            )


def find_captures(paths: Sequence[PathLike]) -> list[Source]:
    """Return the captures at these paths, and refuse any other file."""
    sources = find_sources(paths, captures_first=True)
    for source in sources:
        if not source.is_capture:
            raise InputError(
                f"{source}: this is not a pcap or pcapng capture. If it is a compressed one, give "
                "it the ending that fits: .gz, .bz2, .xz, .zst or .zip."
            )
    return sources


def _flows_of_file(capture: Capture, meter: Meter) -> Iterator[ClosedFlows]:
    for packets in ahead(iter(capture)):
        yield from meter.add(packets)
    yield from meter.close_all()


def _flows_of_stream(capture: Capture, meter: Meter) -> Iterator[ClosedFlows]:
    """Yield each flow soon after it has ended, even if the link has gone silent."""
    now = 0
    last_closing = time.monotonic()
    batches = iter(capture)
    while True:
        waiting_since = time.monotonic()
        packets: np.ndarray | None = next(batches, None)
        if packets is None:
            break
        if len(packets):
            now = int(packets["time"][-1])
            yield from meter.add(packets)
        else:
            now += round((time.monotonic() - waiting_since) * 1e6)
        if time.monotonic() - last_closing >= _CLOSING_INTERVAL_S:
            yield from meter.close_ended(now)
            last_closing = time.monotonic()
    yield from meter.close_all()
