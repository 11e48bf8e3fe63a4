"""Kernels that parse the records of a pcap or pcapng file into ``PACKET`` rows.

The bytes are untrusted, and Numba checks no index: every read here follows a check of its length.
"""

from enum import IntEnum
from typing import Any

import numpy as np

from gpu_ids.kernels.cpu.jit import inline, kernel

PACKET = np.dtype(
    [
        ("time", np.int64),  # in microseconds since 1970
        ("source_high", np.uint64),  # the halves of an IPv6 address; IPv4 has only the low one
        ("source_low", np.uint64),
        ("destination_high", np.uint64),
        ("destination_low", np.uint64),
        ("payload", np.uint32),  # the bytes of TCP or UDP payload, by the IP header
        ("source_port", np.uint16),
        ("destination_port", np.uint16),
        ("window", np.uint16),
        ("icmp", np.uint16),  # the type in the high byte, and the code in the low one
        ("version", np.uint8),
        ("protocol", np.uint8),
        ("header", np.uint8),  # the bytes of TCP or UDP header
        ("flags", np.uint8),
    ],
    align=True,
)
INTERFACE = np.dtype(
    [("link", np.int64), ("ticks_per_second", np.int64), ("offset_seconds", np.int64)]
)
ICMP, TCP, UDP, ICMPV6 = 1, 6, 17, 58
MAX_RECORD = 1 << 24
"""A record that claims more bytes than this is damaged."""
MAX_TICKS_PER_SECOND = 10**12
SECTION_BLOCK, INTERFACE_BLOCK = 0x0A0D0D0A, 1

_OLD_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK, _PACKET_BLOCK = 2, 3, 6
_LAST_SECOND = 1 << 32  # the year 2106, where pcap's own clock ends
_ETHERNET, _LINUX_COOKED, _LINUX_COOKED_2 = 1, 113, 276
_RAW_IP = (12, 14, 101, 228, 229)
_LOOPBACK = (0, 108)
_VLAN_TAGS = (0x8100, 0x88A8, 0x9100)
_IPV4, _IPV6 = 0x0800, 0x86DD
_FRAGMENT_HEADER, _AUTHENTICATION_HEADER = 44, 51
_EXTENSION_HEADERS = (0, 43, _FRAGMENT_HEADER, _AUTHENTICATION_HEADER, 60)


class Fate(IntEnum):
    """What became of a packet. All but the first are reasons that it is in no flow."""

    IN_A_FLOW = 0
    NOT_IP = 1
    LATER_FRAGMENT = 2
    HEADERS_CUT_SHORT = 3
    MALFORMED = 4
    UNKNOWN_LINK_TYPE = 5
    NO_VALID_TIME = 6


class Stop(IntEnum):
    """Why a kernel stopped at a record."""

    INCOMPLETE = 0
    FULL = 1
    DESCRIPTION = 2
    """The record describes a section or an interface, which the caller reads."""
    DAMAGED = 3


@kernel
def decode_pcap(
    data: np.ndarray,
    at: int,
    is_big_endian: bool,
    interfaces: np.ndarray,
    packets: np.ndarray,
    fates: np.ndarray,
) -> tuple[int, int, int]:
    """Parse the pcap records from ``at`` on into ``packets``, and count each fate in ``fates``.

    Returns the offset of the first record that was not read, the number of packets, and the
    ``Stop``.
    """
    interface = interfaces[0]
    ticks_per_microsecond = interface.ticks_per_second // 1_000_000
    count = 0
    while at + 16 <= len(data):
        captured = _field32(data, at + 8, is_big_endian)
        end = at + 16 + captured
        if captured > MAX_RECORD:
            return at, count, Stop.DAMAGED.value
        if end > len(data):
            break
        if count == len(packets):
            return at, count, Stop.FULL.value
        packet = packets[count]
        fraction = _field32(data, at + 4, is_big_endian)
        if ticks_per_microsecond > 1:
            fraction //= 1000
        packet.time = _field32(data, at, is_big_endian) * 1_000_000 + fraction
        sent = _field32(data, at + 12, is_big_endian)
        fate = _parse_frame(data, at + 16, end, sent, interface.link, packet)
        fates[fate] += 1
        count += fate == Fate.IN_A_FLOW.value
        at = end
    return at, count, Stop.INCOMPLETE.value


@kernel
def decode_pcapng(
    data: np.ndarray,
    at: int,
    is_big_endian: bool,
    interfaces: np.ndarray,
    packets: np.ndarray,
    fates: np.ndarray,
) -> tuple[int, int, int]:
    """Parse pcapng blocks, as ``decode_pcap`` parses records."""
    count = 0
    while at + 12 <= len(data):
        kind = _field32(data, at, is_big_endian)
        if kind == SECTION_BLOCK:  # its length is in its own byte order, which may be new
            return at, count, Stop.DESCRIPTION.value
        length = _field32(data, at + 4, is_big_endian)
        if length < 12 or length % 4 or length > MAX_RECORD:
            return at, count, Stop.DAMAGED.value
        if at + length > len(data):
            break
        if _field32(data, at + length - 4, is_big_endian) != length:
            return at, count, Stop.DAMAGED.value
        if kind == INTERFACE_BLOCK:
            return at, count, Stop.DESCRIPTION.value
        if count == len(packets):
            return at, count, Stop.FULL.value
        if kind == _SIMPLE_PACKET_BLOCK:
            fates[Fate.NO_VALID_TIME.value] += 1
        elif kind in (_PACKET_BLOCK, _OLD_PACKET_BLOCK):
            fate = _parse_block(data, at, length, is_big_endian, interfaces, packets[count])
            fates[fate] += 1
            count += fate == Fate.IN_A_FLOW.value
        at += length
    return at, count, Stop.INCOMPLETE.value


@inline
def _parse_block(
    data: np.ndarray,
    at: int,
    length: int,
    is_big_endian: bool,
    interfaces: np.ndarray,
    packet: Any,
) -> int:
    """Parse one whole packet block of pcapng, and return its ``Fate``."""
    if length < 32:
        return Fate.MALFORMED.value
    number = _field32(data, at + 8, is_big_endian)
    if _field32(data, at, is_big_endian) == _OLD_PACKET_BLOCK:  # only its first 16 bits count
        number = number >> 16 if is_big_endian else number & 0xFFFF
    captured = _field32(data, at + 20, is_big_endian)
    if number >= len(interfaces) or captured > length - 32:
        return Fate.MALFORMED.value
    interface = interfaces[number]
    high_ticks = _field32(data, at + 12, is_big_endian)
    if high_ticks >= 1 << 31:
        return Fate.NO_VALID_TIME.value
    ticks = high_ticks << 32 | _field32(data, at + 16, is_big_endian)
    seconds, fraction = divmod(ticks, interface.ticks_per_second)
    if not -interface.offset_seconds <= seconds < _LAST_SECOND - interface.offset_seconds:
        return Fate.NO_VALID_TIME.value
    packet.time = (seconds + interface.offset_seconds) * 1_000_000
    packet.time += fraction * 1_000_000 // interface.ticks_per_second
    sent = _field32(data, at + 24, is_big_endian)
    return _parse_frame(data, at + 28, at + 28 + captured, sent, interface.link, packet)


@inline
def _parse_frame(data: np.ndarray, start: int, end: int, sent: int, link: int, packet: Any) -> int:
    """Parse the frame in ``data[start:end]``, of which ``sent`` bytes were on the wire."""
    if link in (_ETHERNET, _LINUX_COOKED, _LINUX_COOKED_2):
        at = start + (14 if link == _ETHERNET else 16 if link == _LINUX_COOKED else 20)
        if at > end:
            return Fate.HEADERS_CUT_SHORT.value
        ether_type = _net16(data, start if link == _LINUX_COOKED_2 else at - 2)
        while ether_type in _VLAN_TAGS:
            at += 4
            if at > end:
                return Fate.HEADERS_CUT_SHORT.value
            ether_type = _net16(data, at - 2)
        if ether_type not in (_IPV4, _IPV6):
            return Fate.NOT_IP.value
    elif link in _RAW_IP:
        at = start
    elif link in _LOOPBACK:
        at = start + 4
    else:
        return Fate.UNKNOWN_LINK_TYPE.value

    if at + 20 > end:
        return Fate.HEADERS_CUT_SHORT.value
    rest_of_frame = max(start + sent, end) - at
    packet.version = _byte(data, at) >> 4
    if packet.version == 4:
        return _parse_ipv4(data, at, end, rest_of_frame, packet)
    if packet.version == 6:
        return _parse_ipv6(data, at, end, rest_of_frame, packet)
    return Fate.MALFORMED.value


@inline
def _parse_ipv4(data: np.ndarray, at: int, end: int, rest_of_frame: int, packet: Any) -> int:
    header = (_byte(data, at) & 0x0F) * 4
    # Segmentation offload leaves the length 0.
    length = _net16(data, at + 2) or rest_of_frame
    if header < 20 or length < header:
        return Fate.MALFORMED.value
    if _net16(data, at + 6) & 0x1FFF:
        return Fate.LATER_FRAGMENT.value
    packet.protocol = _byte(data, at + 9)
    packet.source_high = 0
    packet.source_low = _net32(data, at + 12)
    packet.destination_high = 0
    packet.destination_low = _net32(data, at + 16)
    return _parse_transport(data, at + header, end, length - header, packet)


@inline
def _parse_ipv6(data: np.ndarray, at: int, end: int, rest_of_frame: int, packet: Any) -> int:
    if at + 40 > end:
        return Fate.HEADERS_CUT_SHORT.value
    packet.source_high = _net64(data, at + 8)
    packet.source_low = _net64(data, at + 16)
    packet.destination_high = _net64(data, at + 24)
    packet.destination_low = _net64(data, at + 32)
    length = _net16(data, at + 4) or rest_of_frame - 40
    protocol = _byte(data, at + 6)
    at += 40
    while protocol in _EXTENSION_HEADERS:
        if at + 8 > end:
            return Fate.HEADERS_CUT_SHORT.value
        if protocol == _FRAGMENT_HEADER:
            if _net16(data, at + 2) >> 3:
                return Fate.LATER_FRAGMENT.value
            size = 8
        elif protocol == _AUTHENTICATION_HEADER:
            size = (_byte(data, at + 1) + 2) * 4
        else:
            size = (_byte(data, at + 1) + 1) * 8
        protocol = _byte(data, at)
        at += size
        length -= size
    if length < 0:
        return Fate.MALFORMED.value
    packet.protocol = protocol
    return _parse_transport(data, at, end, length, packet)


@inline
def _parse_transport(data: np.ndarray, at: int, end: int, length: int, packet: Any) -> int:
    """Parse the header at ``at``, where ``length`` is the size of the IP packet's payload."""
    protocol = packet.protocol
    is_icmp = protocol in (ICMP, ICMPV6)
    needed = 20 if protocol == TCP else 8 if protocol == UDP else 2 if is_icmp else 0
    if length < needed:
        return Fate.MALFORMED.value
    if needed and at + needed > end:
        return Fate.HEADERS_CUT_SHORT.value
    has_ports = protocol in (TCP, UDP)
    packet.source_port = _net16(data, at) if has_ports else 0
    packet.destination_port = _net16(data, at + 2) if has_ports else 0
    packet.icmp = _net16(data, at) if is_icmp else 0
    if protocol == TCP:
        packet.header = (_byte(data, at + 12) >> 4) * 4
        packet.flags = _byte(data, at + 13)
        packet.window = _net16(data, at + 14)
    else:
        packet.header = 8 if protocol == UDP else 0
        packet.flags = 0
        packet.window = 0
    packet.payload = max(length - np.int64(packet.header), 0) if has_ports else 0
    return Fate.IN_A_FLOW.value


@inline
def _byte(data: np.ndarray, at: int) -> int:
    return np.int64(data[np.uint64(at)])  # an unsigned index spares the test for a negative one


@inline
def _net16(data: np.ndarray, at: int) -> int:
    return _byte(data, at) << 8 | _byte(data, at + 1)


@inline
def _net32(data: np.ndarray, at: int) -> int:
    return _net16(data, at) << 16 | _net16(data, at + 2)


@inline
def _net64(data: np.ndarray, at: int) -> int:
    return np.uint64(_net32(data, at) << 32 | _net32(data, at + 4))


@inline
def _field32(data: np.ndarray, at: int, is_big_endian: bool) -> int:
    """Read a field of the capture file itself, which is in the byte order of its writer."""
    if is_big_endian:
        return _net32(data, at)
    low = _byte(data, at) | _byte(data, at + 1) << 8
    return low | _byte(data, at + 2) << 16 | _byte(data, at + 3) << 24
