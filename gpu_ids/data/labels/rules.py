"""Label the flows of a capture by rules on their addresses, ports, protocol and time."""

import csv
import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from gpu_ids.data.lists import split_cells
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, join_truncated, nearest_name
from gpu_ids.packets.closed import ClosedFlows, Endpoints
from gpu_ids.packets.state import Direction

UNMATCHED = "BENIGN"
"""The label of the flows that no rule matches."""
MAX_RULES = 10_000
_HINT = "Give it the header label,src_ip,dst_ip,dst_port,start,end and a rule on each line."
_SYNONYMS = {
    "src": "src_ip", "source": "src_ip", "attacker": "src_ip", "ip": "src_ip", "address": "src_ip",
    "dst": "dst_ip", "destination": "dst_ip", "victim": "dst_ip",
    "port": "dst_port", "proto": "protocol", "start_time": "start", "end_time": "end",
}  # fmt: skip
_PROTOCOLS = {"icmp": 1, "igmp": 2, "tcp": 6, "udp": 17, "icmpv6": 58, "sctp": 132}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LOW_HALF = (1 << 64) - 1

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(frozen=True)
class LabelRule:
    """One line of the rules. A condition that is None holds for every flow."""

    line: int
    label: str
    src_ip: Network | None = None
    dst_ip: Network | None = None
    src_port: range | None = None
    dst_port: range | None = None
    protocol: int | None = None
    start: range | None = None
    end: range | None = None
    """``start`` and ``end`` are the microseconds that each names: all of 9:20, for example."""

    def matches(self, flows: ClosedFlows, forward: Endpoints, backward: Endpoints) -> np.ndarray:
        """Return a mask of the flows that began in the period between these ends, either way.

        A flow's orientation is only that of its first captured packet, so it is not trusted.
        """
        found = np.zeros(len(flows), bool)
        for source, destination in ((forward, backward), (backward, forward)):
            is_from = _is_at(source, flows.version, self.src_ip, self.src_port)
            found |= is_from & _is_at(destination, flows.version, self.dst_ip, self.dst_port)
        if self.protocol is not None:
            found &= flows.protocol == self.protocol
        if self.start:
            found &= flows.start >= self.start.start
        if self.end:
            found &= flows.start < self.end.stop
        return found


class LabelRules:
    """The rules in a file. A flow gets the label of the first rule that matches it."""

    def __init__(self, file: str) -> None:
        self.file = file
        self._rules = _read_rules(file)
        self.labels = [*(rule.label for rule in self._rules), UNMATCHED]
        self._has_matched = np.zeros(len(self.labels), bool)
        self._times: list[int] = []

    def apply(self, flows: ClosedFlows) -> np.ndarray:
        """Return each flow's label, as an index into ``labels``."""
        ends = [flows.endpoints(direction) for direction in (Direction.FORWARD, Direction.BACKWARD)]
        chosen = np.full(len(flows), len(self._rules))
        for number, rule in reversed(list(enumerate(self._rules))):
            chosen[rule.matches(flows, *ends)] = number
        self._has_matched[chosen] = True
        times = [*self._times, int(flows.start.min()), int(flows.start.max())]
        self._times = [min(times), max(times)]
        return chosen

    def unused(self) -> str:
        """Name the rules that have labelled no flow so far, or return "" if there are none."""
        lines = [
            f"line {rule.line} ({rule.label})"
            for rule, has_matched in zip(self._rules, self._has_matched, strict=False)
            if not has_matched
        ]
        if not (lines and self._times):
            return ""
        first, last = (_EPOCH + timedelta(microseconds=time) for time in self._times)
        return (
            f"no flow is labelled by {join_truncated(lines)} of {Path(self.file).name}; the flows "
            f"began between {first:%Y-%m-%d %H:%M:%S} and {last:%Y-%m-%d %H:%M:%S} UTC, and a "
            "local time needs its offset, as in 09:20-03:00"
        )


def _is_at(
    ends: Endpoints, version: np.ndarray, network: Network | None, ports: range | None
) -> np.ndarray:
    found = np.ones(len(version), bool)
    if network is not None:
        first, mask = int(network.network_address), int(network.netmask)
        found &= version == network.version
        found &= ends.high & np.uint64(mask >> 64) == np.uint64(first >> 64)
        found &= ends.low & np.uint64(mask & _LOW_HALF) == np.uint64(first & _LOW_HALF)
    if ports:
        found &= (ends.port >= ports.start) & (ends.port < ports.stop)
    return found


def _read_rules(file: str) -> list[LabelRule]:
    try:
        rows = split_cells(Path(file).read_text("utf-8-sig", errors="replace").splitlines())
    except (OSError, csv.Error) as error:
        raise InputError(f"{file}: {getattr(error, 'strerror', error)}. {_HINT}") from error
    while rows and "label" not in map(column_key, rows[0][1]):  # a title above the header
        rows.pop(0)
    if not 2 <= len(rows) <= MAX_RULES + 1:
        raise InputError(f"{file}: it must have a header and 1 to {MAX_RULES:,} rules. {_HINT}")
    keys = [_SYNONYMS.get(key, key) for key in map(column_key, rows[0][1])]
    for name, key in zip(rows[0][1], keys, strict=True):
        if name and key not in _PARSERS:
            raise InputError(f"{file}: no rule has '{name}'. {nearest_name(name, _PARSERS)}")
        if name and keys.count(key) > 1:
            raise InputError(f"{file}: two columns give the {key}. Keep one.")
    return [_rule(f"{file}, line {line}", line, keys, cells) for line, cells in rows[1:]]


def _rule(where: str, line: int, keys: list[str], cells: list[str]) -> LabelRule:
    conditions: dict[str, Any] = {}
    for position, cell in enumerate(cells):
        if cell.casefold() in ("", "*", "any"):
            continue
        key = keys[position] if position < len(keys) else ""
        if not key:
            raise InputError(f"{where}: '{cell}' is under no heading. {_HINT}")
        parse, expected = _PARSERS[key]
        try:
            conditions[key] = parse(cell)
        except (ValueError, OverflowError):
            raise InputError(f"{where}: '{cell}' is not {expected}.") from None
    if "label" not in conditions:
        raise InputError(f"{where}: the rule has no label. {_HINT}")
    rule = LabelRule(line, **conditions)
    if rule.start and rule.end and rule.end.stop <= rule.start.start:
        raise InputError(f"{where}: the rule ends before it starts. Use the 24-hour clock.")
    return rule


def _ports(cell: str) -> range:
    first, _, last = cell.partition("-")
    ports = range(int(first), int(last or first) + 1)
    if not ports or ports.stop > 1 << 16:
        raise ValueError(cell)
    return ports


def _protocol(cell: str) -> int:
    number = _PROTOCOLS.get(cell.casefold()) or int(cell)
    if not 0 <= number < 256:
        raise ValueError(cell)
    return number


def _period(cell: str) -> range:
    """Return the microseconds of the day, the minute, the second or the instant that is named."""
    if re.fullmatch(r"\d{9,10}(\.\d+)?", cell):
        first = round(float(cell) * 1e6)
        return range(first, first + (1 if "." in cell else 10**6))
    found = re.fullmatch(
        r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ T]+(\d\d?)(:\d\d)(:\d\d)?([.,]\d+)? *(.*))?", cell
    )
    if not found:  # a date with the year last could have its day or its month first
        raise ValueError(cell)
    year, month, day, hour, minute, second, fraction, zone = found.groups("")
    clock = f"{hour:0>2}{minute or ':00'}{second}{fraction}{zone.upper().replace('UTC', '') or 'Z'}"
    time = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{clock}")
    if time.tzinfo is None:
        raise ValueError(cell)
    first = (time - _EPOCH) // timedelta(microseconds=1)
    seconds = 1 if second else 60 if minute else 86_400
    return range(first, first + (1 if fraction else seconds * 10**6))


def _network(cell: str) -> Network:
    return ipaddress.ip_network(cell, strict=False)


_ADDRESS = (_network, "an address or a network, such as 10.0.0.0/24")
_PORT = (_ports, "a port or a range, such as 8000-8080")
_TIME = (_period, "a time such as 2017-07-04 12:20 (UTC) or 2017-07-04 09:20-03:00")
_PARSERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "label": (str, ""),
    "src_ip": _ADDRESS,
    "dst_ip": _ADDRESS,
    "src_port": _PORT,
    "dst_port": _PORT,
    "protocol": (_protocol, "a protocol, such as tcp, udp or 47"),
    "start": _TIME,
    "end": _TIME,
}
"""How each column's cells are read, and what they must be."""
