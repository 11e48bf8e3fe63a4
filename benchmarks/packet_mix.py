"""Large captures for timing the meter, made by replicating real ones."""

import gzip
import struct
from pathlib import Path

import numpy as np

_FILE_HEADER = 24
_SOURCE_ADDRESS = 16 + 14 + 12  # in a record: after its header and Ethernet's
_SECONDS_APART = 2


def _records(capture: bytes) -> np.ndarray:
    """The offset of each record of a little-endian pcap file."""
    offsets = []
    at = _FILE_HEADER
    while at < len(capture):
        offsets.append(at)
        at += 16 + struct.unpack_from("<I", capture, at + 8)[0]
    return np.array(offsets)


def write_mix(shared: Path, out: Path, packets: int, names: str = "*") -> int:
    """Write copies of the shared captures, each between other hosts, and count the packets.

    The copies start a few seconds apart and are interleaved in order of time, as on one link.
    """
    frames = []
    seconds = []
    for file in sorted((shared / "data/captures").glob(f"{names}.pcap.gz")):
        capture = gzip.decompress(file.read_bytes())
        offsets = _records(capture)
        records = [capture[a:b] for a, b in zip(offsets, [*offsets[1:], None], strict=True)]
        times = np.array([struct.unpack_from("<II", record) for record in records]) @ [1, 1e-6]
        frames += [record[8:] for record in records]
        seconds.append(times - times[0])
    copies = -(-packets // len(frames))
    starts = 1_700_000_000 + _SECONDS_APART * np.arange(copies)
    times = np.round(np.add.outer(starts, np.concatenate(seconds)) * 1e6).astype(np.int64).ravel()
    with out.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262144, 1))
        for number in np.argsort(times, kind="stable").tolist():
            copy, frame = divmod(number, len(frames))
            record = bytearray(struct.pack("<II", *divmod(int(times[number]), 10**6)))
            record += frames[frame]
            if record[28:30] == b"\x08\x00":
                for address in (_SOURCE_ADDRESS, _SOURCE_ADDRESS + 4):
                    record[address : address + 2] = struct.pack(">H", 0x0A00 + copy)
            file.write(record)
    return len(times)
