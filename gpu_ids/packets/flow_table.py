"""Kernels that sort packets into flows, by the corrected CICFlowMeter's rules.

``rows`` holds the flows in the order in which they began, and ``index`` is a hash table of their
row numbers plus one, with linear probing.

A flow that follows another on the same key usually keeps its orientation, however long the silence
between them. So a closed flow leaves a *trace*: a hash of its key, two status bits and a time, in a
table of fixed size. Each bucket of that table keeps its newest traces.
"""

from typing import Any

import numpy as np

from gpu_ids.kernels.cpu.jit import inline, kernel
from gpu_ids.packets import state
from gpu_ids.packets.accumulate import add_packet
from gpu_ids.packets.decode import TCP, UDP
from gpu_ids.packets.state import (
    ABSENT,
    KEY_WORDS,
    LAST,
    START,
    STATUS,
    Direction,
    Quantity,
    Statistic,
)

TIMEOUT = 120_000_000
"""A packet more than this many microseconds after a flow's start begins the next flow."""
TRACES_SHAPE = (1 << 18, 8, 2)
"""The buckets, the traces in each, and the words of a trace."""
_TRACED_BITS = state.HIGHER_IS_FORWARD | state.FINISHED
FlowKey = tuple[int, int, int, int, int]


@kernel
def add_packets(
    packets: np.ndarray,
    rows: np.ndarray,
    floats: np.ndarray,
    used: int,
    index: np.ndarray,
    seed: int,
    traces: np.ndarray,
    slots: np.ndarray,
) -> tuple[int, int]:
    """Add packets until one needs a row and none is free. ``floats`` is ``rows`` as float64.

    Returns the number of packets that were added, and the number of rows now in use.
    """
    for i in range(len(packets)):
        packet = packets[i]
        key, is_from_higher = _key_of(packet)
        place = _find(index, rows, key, seed)
        row = index[place] - 1
        is_new = row < 0 or _ends_before(rows[row], packet)
        if is_new:
            if used == len(rows):
                return i, used
            if row >= 0:
                rows[row, STATUS] |= state.SUPERSEDED
                _leave_trace(traces, rows[row], slots)
            row = used
            used += 1
            index[place] = used
            _open(rows[row], key, packet, is_from_higher, traces, slots)
        flow = rows[row]
        # Only the source address counts, so all packets from a host to itself are forward.
        is_between_hosts = key[0] != key[2] or key[1] != key[3]
        is_reply = is_from_higher != bool(flow[STATUS] & state.HIGHER_IS_FORWARD)
        direction = np.int64(is_reply and is_between_hosts)
        add_packet(flow, floats[row], slots, packet, direction)
        flow[STATUS] = _next_status(flow[STATUS], packet.flags, direction, is_new)
    return len(packets), used


@kernel
def remove_flows(
    rows: np.ndarray,
    is_closed: np.ndarray,
    index: np.ndarray,
    seed: int,
    traces: np.ndarray,
    slots: np.ndarray,
) -> int:
    """Move the other flows to the front of ``rows``, enter them in an empty ``index``, and return
    their number. Every superseded flow must be among the closed ones."""
    kept = 0
    for row in range(len(is_closed)):
        flow = rows[row]
        if not is_closed[row]:
            if kept < row:
                for word in range(len(flow)):
                    rows[kept, word] = flow[word]
            index[_find(index, rows, _stored_key(flow), seed)] = kept + 1
            kept += 1
        elif not flow[STATUS] & state.SUPERSEDED:
            _leave_trace(traces, flow, slots)
    return kept


@kernel
def gather_words(rows: np.ndarray, chosen: np.ndarray, words: np.ndarray) -> None:
    """Set ``words`` to ``rows[chosen].T``, a few rows at a time so that they stay in the cache."""
    for first in range(0, len(chosen), 16):
        for word in range(rows.shape[1]):
            for i in range(first, min(first + 16, len(chosen))):
                words[word, np.uint64(i)] = rows[np.uint64(chosen[np.uint64(i)]), word]


@inline
def _ends_before(flow: np.ndarray, packet: Any) -> bool:
    """Whether this packet on the flow's key belongs to the next flow."""
    if packet.time - flow[START] > TIMEOUT:
        return True
    if flow[STATUS] & state.FINISHED and packet.flags & state.SYN:
        return True
    # An ICMP message starts a flow if both its type and its code are new.
    changed = (flow[STATUS] >> state.ICMP_SHIFT) ^ packet.icmp
    return changed & 0xFF != 0 and changed >> 8 != 0


@inline
def _next_status(status: int, flags: int, direction: int, is_first: bool) -> int:
    """Follow a TCP connection to its end: RST, or FINs both ways and then an ACK.

    As in CICFlowMeter, a flow's first packet does not advance the state, and only the first of FIN,
    RST and ACK that a packet has does.
    """
    if flags & state.FIN:
        status |= state.FORWARD_FIN << direction
    if is_first:
        return status
    if flags & state.FIN:
        if status & state.CLOSING and status & state.FORWARD_FIN and status & state.BACKWARD_FIN:
            status |= state.BOTH_CLOSING
        return status | state.CLOSING
    if flags & state.RST or (flags & state.ACK and status & state.BOTH_CLOSING):
        return status | state.FINISHED
    return status


@inline
def _open(
    flow: np.ndarray,
    key: FlowKey,
    packet: Any,
    is_from_higher: bool,
    traces: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Prepare a row for the flow that this packet begins."""
    for word in range(len(flow)):
        flow[word] = 0
    for word in range(KEY_WORDS):
        flow[word] = key[word]
    is_syn = packet.flags & state.SYN != 0
    higher_is_forward = is_from_higher != (is_syn and packet.flags & state.ACK != 0)
    connection_start = packet.time

    bucket, mark = _bucket_of(traces, key)
    for trace in range(len(bucket)):
        if bucket[trace, 0] & ~_TRACED_BITS != mark:
            continue
        if packet.protocol == TCP:
            continues = not (is_syn and bucket[trace, 0] & state.FINISHED)
        else:
            continues = packet.time - bucket[trace, 1] <= TIMEOUT
        if continues:
            higher_is_forward = bucket[trace, 0] & state.HIGHER_IS_FORWARD != 0
            connection_start = bucket[trace, 1]
        break

    flow[STATUS] = np.int64(packet.icmp) << state.ICMP_SHIFT | higher_is_forward
    flow[START] = packet.time
    position = slots[Quantity.ACTIVE_SINCE.value, Direction.BOTH.value, Statistic.SUM.value]
    if position != ABSENT:
        flow[position] = packet.time
    position = slots[Quantity.CONNECTION_START.value, Direction.BOTH.value, Statistic.SUM.value]
    if position != ABSENT:
        flow[position] = connection_start


@inline
def _leave_trace(traces: np.ndarray, flow: np.ndarray, slots: np.ndarray) -> None:
    """Record a closed flow, with its connection's start for TCP, or its last time for UDP."""
    protocol = flow[state.PORTS] >> 8 & 0xFF
    if protocol == UDP:
        time = flow[LAST]
    elif protocol == TCP:
        position = slots[Quantity.CONNECTION_START.value, Direction.BOTH.value, Statistic.SUM.value]
        time = flow[position] if position != ABSENT else 0
    else:
        return
    bucket, mark = _bucket_of(traces, _stored_key(flow))
    # The new trace goes first. It displaces the key's earlier trace, or else the oldest.
    displaced = 0
    while displaced < len(bucket) - 1 and bucket[displaced, 0] & ~_TRACED_BITS != mark:
        displaced += 1
    for trace in range(displaced, 0, -1):
        bucket[trace, 0] = bucket[trace - 1, 0]
        bucket[trace, 1] = bucket[trace - 1, 1]
    bucket[0, 0] = mark | flow[STATUS] & _TRACED_BITS
    bucket[0, 1] = time


@inline
def _bucket_of(traces: np.ndarray, key: FlowKey) -> tuple[np.ndarray, int]:
    """Return the key's bucket and its mark, a hash whose lowest bits are free for the status."""
    # The seed is fixed, so that the same traces are forgotten in every run.
    hashed = _hash(key, 0)
    return traces[hashed >> 40 & len(traces) - 1], hashed & ~_TRACED_BITS


@inline
def _key_of(packet: Any) -> tuple[FlowKey, bool]:
    """Return the key, which is the same either way round, and whether the higher endpoint sent."""
    source = (packet.source_high, packet.source_low, packet.source_port)
    destination = (packet.destination_high, packet.destination_low, packet.destination_port)
    is_from_higher = source > destination
    lower = destination if is_from_higher else source
    higher = source if is_from_higher else destination
    ports = np.int64(lower[2]) << 32 | np.int64(higher[2]) << 16
    ports |= np.int64(packet.protocol) << 8 | np.int64(packet.version)
    key = (np.int64(lower[0]), np.int64(lower[1]), np.int64(higher[0]), np.int64(higher[1]), ports)
    return key, is_from_higher


@inline
def _stored_key(flow: np.ndarray) -> FlowKey:
    return flow[0], flow[1], flow[2], flow[3], flow[4]


@inline
def _find(index: np.ndarray, rows: np.ndarray, key: FlowKey, seed: int) -> int:
    """Return the place in ``index`` that has this key, or the empty one where it belongs."""
    mask = len(index) - 1
    place = _hash(key, seed) & mask
    while index[place] and _stored_key(rows[index[place] - 1]) != key:
        place = (place + 1) & mask
    return place


@inline
def _hash(key: FlowKey, seed: int) -> int:
    hashed = np.uint64(seed)
    for word in key:
        hashed = (hashed ^ np.uint64(word)) * np.uint64(0x9E3779B97F4A7C15)
        hashed ^= hashed >> np.uint64(32)
    return np.int64(hashed * np.uint64(0xD6E8FEB86659FD93) ^ hashed >> np.uint64(29))
