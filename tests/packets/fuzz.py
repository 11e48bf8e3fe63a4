"""Feed damaged captures to the parser. Run with NUMBA_BOUNDSCHECK=1, so that a bad read raises."""

import io

import numpy as np

from gpu_ids.packets.capture import Capture
from gpu_ids.packets.features import FEATURES
from gpu_ids.packets.meter import Meter
from tests.packets.writing import LINKS, START, Packet, frame, ip_packet, pcap, pcapng

SIX = {"source": "2001:db8::1", "destination": "2001:db8::2"}
EXTENSIONS = [(0, bytes(7)), (44, bytes(7)), (51, b"\x01" + bytes(10))]
SAMPLES = [
    *(ip_packet(Packet(START, protocol=protocol, header=32)) for protocol in (1, 6, 17)),
    ip_packet(Packet(START, **SIX), extensions=EXTENSIONS),
    ip_packet(Packet(START, **SIX, protocol=58)),
]


def mutated(data, rng):
    changed = bytearray(data)
    for at in rng.integers(len(data), size=rng.integers(4)) if data else ():
        changed[at] = rng.choice([0, 1, 0x45, 0x4F, 0x60, 0x81, 0xFF, rng.integers(256)])
    return bytes(changed[: rng.integers(len(data) + 1)] if rng.random() < 0.5 else changed)


def main():
    rng = np.random.default_rng(0)
    meter = Meter(FEATURES.values(), max_flows=64)
    seen = set()
    for _ in range(12_000):
        link = rng.choice(list(LINKS))
        # The only frame ends the buffer, so that a read past the frame is past the array too.
        data = [(START, mutated(frame(SAMPLES[rng.integers(len(SAMPLES))], link), rng))]
        file = (pcap if rng.random() < 0.6 else pcapng)(data, LINKS[link], rng.choice(["<", ">"]))
        capture = Capture(io.BytesIO(mutated(file, rng) if rng.random() < 0.4 else file).readinto)
        batches = list(capture)
        assert capture.total == sum(map(len, batches)) + sum(capture.set_aside.values())
        seen |= {*capture.set_aside, capture.flaw[:12]}
        for flows in (flows for packets in batches for flows in meter.add(packets)):
            assert all(np.isfinite(define(flows)).all() for define in FEATURES.values())
    print(*sorted(seen), sep="\n")


if __name__ == "__main__":
    main()
