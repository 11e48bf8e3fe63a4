"""Add one packet to its flow's row. These helpers are compiled into ``flow_table``'s kernel.

``slots`` gives the position in the row of each word that is kept (``state.lay_out``). The tests of
it come out the same for every packet, so they cost little, and one kernel serves any features.
"""

from typing import Any

import numpy as np

from gpu_ids.kernels.cpu.jit import inline
from gpu_ids.packets.state import ABSENT, LAST, PACKETS, Direction, Quantity, Statistic

_SUBFLOW_GAP = 1_000_000
_BULK_GAP = 1_000_000
_IDLE_GAP = 5_000_000
_BULK_PACKETS = 4


@inline
def add_packet(
    flow: np.ndarray, floats: np.ndarray, slots: np.ndarray, packet: Any, direction: int
) -> None:
    """Update ``flow`` with a packet that went in that direction. ``floats`` is the same row."""
    both = Direction.BOTH.value
    time = packet.time
    length = np.int64(packet.payload)
    flow[PACKETS + direction] += 1
    own_count = flow[PACKETS + direction]
    count = flow[PACKETS] + flow[PACKETS + 1]

    _observe(flow, floats, slots[Quantity.LENGTH.value, direction], length, own_count)
    _observe(flow, floats, slots[Quantity.LENGTH.value, both], length, count)
    if count > 1:
        _add_gap(flow, floats, slots, time, count - 1)
    flow[LAST] = time
    last_time = _position(slots, Quantity.LAST_TIME, direction)
    if last_time != ABSENT:
        if own_count > 1:
            gap = time - flow[last_time]
            _observe(flow, floats, slots[Quantity.GAP.value, direction], gap, own_count - 1)
        flow[last_time] = time

    # CICFlowMeter starts the smallest header at 0 unless this is the whole flow's first packet.
    _observe(flow, floats, slots[Quantity.HEADER.value, direction], np.int64(packet.header), count)
    first_window = _position(slots, Quantity.FIRST_WINDOW, direction)
    if first_window != ABSENT:
        is_unset = direction == Direction.BACKWARD.value and flow[first_window] == 0
        if count == 1 or is_unset:
            flow[first_window] = packet.window
    last_window = _position(slots, Quantity.LAST_WINDOW, direction)
    if last_window != ABSENT:
        flow[last_window] = packet.window
    for bit in range(8):
        if packet.flags >> bit & 1:
            _add(flow, slots[Quantity.FIN.value + bit, direction, Statistic.SUM.value], 1)
            _add(flow, slots[Quantity.FIN.value + bit, both, Statistic.SUM.value], 1)
    if length:
        _add(flow, _position(slots, Quantity.DATA_PACKETS, direction), 1)
        _add(flow, _position(slots, Quantity.OPENS_WITH_DATA, direction), count == 1)
    _add_to_bulk(flow, slots, direction, time, length)


@inline
def _add_gap(flow: np.ndarray, floats: np.ndarray, slots: np.ndarray, time: int, n: int) -> None:
    """Record the flow's ``n``-th gap, which ends at ``time``."""
    both = Direction.BOTH.value
    gap = time - flow[LAST]
    _observe(flow, floats, slots[Quantity.GAP.value, both], gap, n)
    if gap > _SUBFLOW_GAP:
        _add(flow, _position(slots, Quantity.LONG_GAPS, both), 1)
    if gap <= _IDLE_GAP:
        return
    periods = _position(slots, Quantity.IDLE_PERIODS, both)
    if periods != ABSENT:
        flow[periods] += 1
        _observe(flow, floats, slots[Quantity.IDLE.value, both], gap, flow[periods])
    since = _position(slots, Quantity.ACTIVE_SINCE, both)
    if since != ABSENT:
        active = flow[LAST] - flow[since]
        flow[since] = time
        if active > 0:
            periods = _position(slots, Quantity.ACTIVE_PERIODS, both)
            flow[periods] += 1
            _observe(flow, floats, slots[Quantity.ACTIVE.value, both], active, flow[periods])


@inline
def _add_to_bulk(
    flow: np.ndarray, slots: np.ndarray, direction: int, time: int, length: int
) -> None:
    """End, extend or start this direction's run of payload packets, and count any bulk."""
    last_data = _position(slots, Quantity.LAST_DATA_TIME, direction)
    if last_data == ABSENT:
        return
    gap = time - flow[last_data]
    if length:
        flow[last_data] = time
    start = _position(slots, Quantity.RUN_START, direction)
    if start == ABSENT:
        return
    packets = _position(slots, Quantity.RUN_PACKETS, direction)
    size = _position(slots, Quantity.RUN_BYTES, direction)
    if flow[_position(slots, Quantity.LAST_DATA_TIME, 1 - direction)] > flow[start]:
        flow[packets] = 0  # the other end has answered
    if length == 0:
        return
    if flow[packets] == 0 or gap > _BULK_GAP:
        flow[start] = time
        flow[packets] = 0
        flow[size] = 0
    flow[packets] += 1
    flow[size] += length
    if flow[packets] < _BULK_PACKETS:
        return
    is_new = flow[packets] == _BULK_PACKETS  # then the whole run so far counts
    _add(flow, _position(slots, Quantity.BULKS, direction), is_new)
    _add(flow, _position(slots, Quantity.BULK_PACKETS, direction), _BULK_PACKETS if is_new else 1)
    _add(flow, _position(slots, Quantity.BULK_BYTES, direction), flow[size] if is_new else length)
    _add(
        flow, _position(slots, Quantity.BULK_TIME, direction), time - flow[start] if is_new else gap
    )


@inline
def _observe(flow: np.ndarray, floats: np.ndarray, at: np.ndarray, value: int, n: int) -> None:
    """Add the ``n``-th value to the statistics whose positions are ``at``.

    The squared deviations grow by (n·x − S)² / (n(n − 1)), where S is the sum with x included
    (Youngs and Cramer). Unlike a plain sum of squares, this does not cancel for regular gaps.
    """
    total = at[Statistic.SUM.value]
    if total != ABSENT:
        flow[total] += value
        squares = at[Statistic.SQUARES.value]
        if squares != ABSENT and n > 1:
            deviation = np.float64(n) * value - flow[total]
            floats[squares] += deviation * deviation / (np.float64(n) * (n - 1))
    least = at[Statistic.MIN.value]
    if least != ABSENT:
        flow[least] = value if n == 1 else min(flow[least], value)
    most = at[Statistic.MAX.value]
    if most != ABSENT:
        flow[most] = value if n == 1 else max(flow[most], value)


@inline
def _position(slots: np.ndarray, quantity: Quantity, direction: int) -> int:
    return slots[quantity.value, direction, Statistic.SUM.value]


@inline
def _add(flow: np.ndarray, position: int, amount: int) -> None:
    if position != ABSENT:
        flow[position] += amount
