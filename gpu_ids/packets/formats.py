"""How a capture is recognised, and what is reported about one. This module imports no Numba."""

from collections.abc import Callable
from dataclasses import dataclass

from gpu_ids.errors import plural

ReadInto = Callable[[memoryview], int | None]
"""Fills the start of a buffer, and returns the number of bytes: 0 at the end, or None if a live
stream has nothing yet. It raises ``EOFError`` if compressed data breaks off."""

PCAP_MAGICS = {
    b"\xd4\xc3\xb2\xa1": ("<", 10**6),
    b"\xa1\xb2\xc3\xd4": (">", 10**6),
    b"\x4d\x3c\xb2\xa1": ("<", 10**9),
    b"\xa1\xb2\x3c\x4d": (">", 10**9),
}
"""The byte order and the ticks a second of a pcap file, by its first four bytes."""
PCAPNG_MAGIC = b"\n\r\r\n"
PCAPNG_BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
NOT_IP = "not IP"
"""The one reason for a packet to be in no flow that says nothing against the capture."""
HEAD_BYTES = 12
"""The number of bytes that ``is_capture`` needs."""


def is_capture(head: bytes) -> bool:
    """Whether these first bytes are those of a pcap or pcapng file."""
    is_pcapng = head[:4] == PCAPNG_MAGIC and head[8:12] in PCAPNG_BYTE_ORDERS
    return is_pcapng or head[:4] in PCAP_MAGICS


@dataclass(frozen=True)
class PacketCounts:
    """What became of a capture's packets. Each is in a flow, or is counted in ``set_aside``."""

    packets: int
    flows: int
    set_aside: dict[str, int]
    """The number of packets that are in no flow, by the reason."""
    closed_early: int = 0
    """The number of flows that were closed early, because too many were open at once."""
    flaw: str = ""
    """Why the capture was not read to its end, if so, as the rest of a sentence about it."""

    def __str__(self) -> str:
        text = f"{plural(self.packets, 'packet')}, {plural(self.flows, 'flow')}"
        if self.set_aside:
            reasons = ", ".join(f"{count:,} {why}" for why, count in self.set_aside.items())
            text += f"; packets in no flow: {reasons}"
        if self.closed_early:
            text += f"; {plural(self.closed_early, 'flow')} closed early, since too many were open"
        return f"{text}; the capture {self.flaw}" if self.flaw else text
