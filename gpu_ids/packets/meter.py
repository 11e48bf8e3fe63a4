"""``Meter``: turn batches of packets into batches of closed flows, in bounded memory."""

import os
from collections.abc import Iterable, Iterator

import numpy as np

from gpu_ids.packets import flow_table, state
from gpu_ids.packets.closed import ClosedFlows, SlotRecorder
from gpu_ids.packets.features import Definition

MAX_OPEN_FLOWS = 1 << 20
"""The limit on open flows, at which the oldest quarter is closed early."""
_FIRST_CAPACITY = 1 << 16
"""No flow is given up before there are this many, so the order of a smaller capture's times cannot
make its flows differ from CICFlowMeter's."""
_GRACE = 5_000_000
"""The microseconds that a flow stays open past its timeout, for packets that are out of order."""
_BATCH_FLOWS = 5_000
"""Batches this small stay in the cache, and reuse each other's memory."""
_INDEX_ENTRIES_PER_FLOW = 2


class Meter:
    """Keeps the open flows, with only the state that these features' definitions need.

    Flows are closed when the table fills up, which depends on the packets alone. So the flows and
    their order are the same for any features, and however the packets are cut into batches.
    """

    def __init__(self, definitions: Iterable[Definition], max_flows: int = MAX_OPEN_FLOWS) -> None:
        recorder = SlotRecorder()
        for define in definitions:
            define(recorder)
        self._slots = state.lay_out(recorder.read)
        words = max(int(self._slots.max()) + 1, state.FIXED_WORDS)
        # The operating system provides the pages of these arrays only as they are first used.
        self._rows = np.empty((max_flows, words), np.int64)
        self._traces = np.zeros(flow_table.TRACES_SHAPE, np.int64)
        self._capacity = min(_FIRST_CAPACITY, max_flows)
        self._used = 0
        self._index = self._empty_index()
        # With a secret seed, no traffic can be made to collide in the index.
        self._seed = int.from_bytes(os.urandom(7))
        self.closed_early = 0

    @property
    def bytes_per_flow(self) -> int:
        """The memory that an open flow takes: its row, and its share of the index."""
        return self._rows[0].nbytes + _INDEX_ENTRIES_PER_FLOW * self._index.itemsize

    def add(self, packets: np.ndarray) -> Iterator[ClosedFlows]:
        """Add the packets, and yield any flows that are closed to make room."""
        while True:
            rows = self._rows[: self._capacity]
            added, self._used = flow_table.add_packets(
                packets,
                rows,
                rows.view(np.float64),
                self._used,
                self._index,
                self._seed,
                self._traces,
                self._slots,
            )
            if added == len(packets):
                return
            packets = packets[added:]
            yield from self._make_room(int(packets["time"][0]))

    def close_ended(self, now: int) -> Iterator[ClosedFlows]:
        """Yield the flows that no packet at this time or later could join."""
        is_closed = self._has_ended(now)
        if is_closed.any():
            yield from self._close(is_closed)

    def close_all(self) -> Iterator[ClosedFlows]:
        """Yield the remaining flows, at the end of the capture."""
        yield from self._batches(np.arange(self._used))

    def _make_room(self, now: int) -> Iterator[ClosedFlows]:
        is_closed = self._has_ended(now)
        still_open = np.flatnonzero(~is_closed)
        limit = len(self._rows)
        if self._capacity < limit:
            self._capacity = min(max(self._capacity, len(still_open) * 3 // 2 + 1), limit)
        elif (excess := len(still_open) - limit * 3 // 4) > 0:
            is_closed[still_open[:excess]] = True
            self.closed_early += excess
        yield from self._close(is_closed)

    def _has_ended(self, now: int) -> np.ndarray:
        rows = self._rows[: self._used]
        # A start far in the future shows that the clock was set back, as in joined captures.
        is_timed_out = np.abs(now - rows[:, state.START]) > flow_table.TIMEOUT + _GRACE
        return is_timed_out | (rows[:, state.STATUS] & state.SUPERSEDED != 0)

    def _close(self, is_closed: np.ndarray) -> Iterator[ClosedFlows]:
        yield from self._batches(np.flatnonzero(is_closed))
        self._index = self._empty_index()
        self._used = flow_table.remove_flows(
            self._rows, is_closed, self._index, self._seed, self._traces, self._slots
        )

    def _batches(self, chosen: np.ndarray) -> Iterator[ClosedFlows]:
        for first in range(0, len(chosen), _BATCH_FLOWS):
            batch = chosen[first : first + _BATCH_FLOWS]
            words = np.empty((self._rows.shape[1], len(batch)), np.int64)
            flow_table.gather_words(self._rows, batch, words)
            yield ClosedFlows(words, self._slots)

    def _empty_index(self) -> np.ndarray:
        return np.zeros(_INDEX_ENTRIES_PER_FLOW << (self._capacity - 1).bit_length(), np.int32)
