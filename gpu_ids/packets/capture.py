"""Read a pcap or pcapng stream in blocks, and account for every packet in it."""

import struct
from collections.abc import Callable, Iterator

import numpy as np

from gpu_ids.packets import decode
from gpu_ids.packets.decode import Fate, Stop
from gpu_ids.packets.formats import NOT_IP, PCAP_MAGICS, PCAPNG_BYTE_ORDERS, PCAPNG_MAGIC, ReadInto

REASONS = {
    Fate.NOT_IP: NOT_IP,
    Fate.LATER_FRAGMENT: "later fragment",
    Fate.HEADERS_CUT_SHORT: "headers cut short",
    Fate.MALFORMED: "malformed",
    Fate.UNKNOWN_LINK_TYPE: "unknown link type",
    Fate.NO_VALID_TIME: "no valid time",
}
BLOCK_BYTES = 1 << 20
"""The bytes read at a time, which stay in the processor's cache until they are parsed."""
_MAX_PACKETS = 1 << 14
_MAX_INTERFACES = 1 << 12
_PCAP_HEADER_BYTES = 24
_RESOLUTION_OPTION, _OFFSET_OPTION = 9, 14


class _Damaged(Exception):
    """A record's length or description is impossible, so no later record can be found."""


class Capture:
    """The packets of one capture. Iterating yields them in arrays of ``decode.PACKET``.

    An array is empty when a live stream has been silent for a while.
    """

    def __init__(self, read_into: ReadInto) -> None:
        self._read_into = read_into
        self._buffer = np.empty(decode.MAX_RECORD + 2 * BLOCK_BYTES, np.uint8)
        self._packets = np.empty(_MAX_PACKETS, decode.PACKET)
        self._fates = np.zeros(len(Fate), np.int64)
        self._interfaces = np.zeros(0, decode.INTERFACE)
        self._kernel: Callable[..., tuple[int, int, int]] | None = None
        self._order = "<"
        self._at = 0
        """The offset in the buffer of the first byte that has not been parsed."""
        self.flaw = ""
        """Why the capture could not be read to its end, if so."""

    @property
    def total(self) -> int:
        """The number of packets so far."""
        return int(self._fates.sum())

    @property
    def set_aside(self) -> dict[str, int]:
        """The number of packets so far that belong to no flow, by the reason."""
        return {why: int(self._fates[fate]) for fate, why in REASONS.items() if self._fates[fate]}

    def __iter__(self) -> Iterator[np.ndarray]:
        buffer = memoryview(self._buffer.data)
        filled = 0
        parsed_bytes = 0
        try:
            while (size := self._read_into(buffer[filled : filled + BLOCK_BYTES])) != 0:
                if size is None:
                    yield self._packets[:0]
                    continue
                filled += size
                yield from self._parse(self._buffer[:filled])
                if self._at:
                    buffer[: filled - self._at] = buffer[self._at : filled]
                parsed_bytes += self._at
                filled -= self._at
                self._at = 0
            if filled:
                raise EOFError
        except EOFError:
            self.flaw = "is truncated, and was read up to its last whole packet"
        except _Damaged:
            self.flaw = f"is damaged at byte {parsed_bytes + self._at:,}, and was read no further"

    def _parse(self, data: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the packets of the whole records in ``data``."""
        if not self._kernel:
            if len(data) < _PCAP_HEADER_BYTES:
                return
            self._read_file_header(data[:_PCAP_HEADER_BYTES].tobytes())
        assert self._kernel
        while True:
            self._at, count, stop = self._kernel(
                data, self._at, self._order == ">", self._interfaces, self._packets, self._fates
            )
            if count:
                yield self._packets[:count].view(np.uint8).copy().view(decode.PACKET)
            if stop == Stop.DAMAGED:
                raise _Damaged
            if stop == Stop.INCOMPLETE:
                return
            if stop == Stop.DESCRIPTION and not self._read_description(data[self._at :]):
                return

    def _read_file_header(self, header: bytes) -> None:
        if header[:4] == PCAPNG_MAGIC:
            self._kernel = decode.decode_pcapng
            return
        if header[:4] not in PCAP_MAGICS:
            raise _Damaged
        self._order, ticks_per_second = PCAP_MAGICS[header[:4]]
        (link,) = struct.unpack_from(f"{self._order}I", header, 20)
        # The high bits of that field say whether frames end with a checksum.
        self._interfaces = np.array([(link & 0xFFFF, ticks_per_second, 0)], decode.INTERFACE)
        self._kernel = decode.decode_pcap
        self._at = _PCAP_HEADER_BYTES

    def _read_description(self, block: np.ndarray) -> bool:
        """Read the section or interface block at the start of ``block``, if it is all there."""
        is_section = block[:4].tobytes() == PCAPNG_MAGIC
        if is_section:
            if (mark := block[8:12].tobytes()) not in PCAPNG_BYTE_ORDERS:
                raise _Damaged
            self._order = PCAPNG_BYTE_ORDERS[mark]
        (length,) = struct.unpack_from(f"{self._order}I", block.data, 4)
        if not 20 <= length <= decode.MAX_RECORD:
            raise _Damaged
        if length > len(block):
            return False
        if is_section:
            self._interfaces = self._interfaces[:0]
        else:
            interface = self._interface(block[8 : length - 4].tobytes())
            self._interfaces = np.append(self._interfaces, interface)
        self._at += length
        return True

    def _interface(self, body: bytes) -> np.ndarray:
        """Return the link type and the clock that an interface block describes."""
        (link,) = struct.unpack_from(f"{self._order}H", body)
        ticks_per_second = 1_000_000
        offset = 0
        at = 8
        while at + 4 <= len(body):
            code, size = struct.unpack_from(f"{self._order}HH", body, at)
            value = body[at + 4 : at + 4 + size]
            if code == 0:  # the end of the options
                break
            if code == _RESOLUTION_OPTION and len(value) == 1:
                ticks_per_second = (2 if value[0] & 0x80 else 10) ** (value[0] & 0x7F)
            elif code == _OFFSET_OPTION and len(value) == 8:
                (offset,) = struct.unpack(f"{self._order}q", value)
            at += 4 + size + -size % 4
        is_plausible = ticks_per_second <= decode.MAX_TICKS_PER_SECOND and abs(offset) < 1 << 40
        if not is_plausible or len(self._interfaces) == _MAX_INTERFACES:
            raise _Damaged
        return np.array([(link, ticks_per_second, offset)], decode.INTERFACE)
