"""Measure what some features cost the meter: its packets a second, and its bytes for a flow."""

import io
import time
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from gpu_ids.packets.capture import Capture
from gpu_ids.packets.closed import ClosedFlows
from gpu_ids.packets.features import Definitions
from gpu_ids.packets.meter import Meter

FEWEST_PACKETS = 1_000
"""The fewest packets that can be timed. With fewer, the calls' own time would hide the meter's."""
_PACKETS_PER_ROUND = 200_000
_ROUNDS = 5
_REPLAY_GAP = 1 << 43
"""The microseconds between replays of a capture: 100 days, so that no flow spans two."""


class MeterCost(NamedTuple):
    packets_per_s: float
    bytes_per_flow: int


def count_packets(captures: Iterable[bytes]) -> int:
    """Return the number of packets in these captures that belong to flows."""
    return sum(len(batch) for data in captures for batch in Capture(io.BytesIO(data).readinto))


def measure_costs(choices: Sequence[Definitions], captures: Sequence[bytes]) -> list[MeterCost]:
    """Time the meter with each choice of features, on one core, on captures held in memory.

    The time covers parsing, sorting packets into flows and computing the features; not reading or
    writing files. The choices take turns, and the first round, which warms up, is left out.
    """
    packets = count_packets(captures)
    replays = list(captures) * -(-_PACKETS_PER_ROUND // packets)
    meters = [Meter(definitions.values()) for definitions in choices]
    seconds: list[list[float]] = [[] for _ in choices]
    for _ in range(1 + _ROUNDS):
        for meter, definitions, times in zip(meters, choices, seconds, strict=True):
            times.append(_time_round(meter, definitions, replays))
    per_round = packets * len(replays) / len(captures)
    return [
        MeterCost(per_round / median(times[1:]), meter.bytes_per_flow)
        for meter, times in zip(meters, seconds, strict=True)
    ]


def _time_round(meter: Meter, definitions: Definitions, captures: Sequence[bytes]) -> float:
    def compute(batches: Iterable[ClosedFlows]) -> None:
        for flows in batches:
            for define in definitions.values():
                define(flows)

    started = time.perf_counter()
    for replay, data in enumerate(captures):
        for packets in Capture(io.BytesIO(data).readinto):
            packets["time"] += replay * _REPLAY_GAP
            compute(meter.add(packets))
    compute(meter.close_ended(np.iinfo(np.int64).max))
    return time.perf_counter() - started
