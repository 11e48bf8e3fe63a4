"""Write packets as pcap and pcapng, in plain Python and from the formats' specifications."""

import ipaddress
import struct
from typing import NamedTuple

FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
START = 1_600_000_000_000_000
SECOND = 1_000_000
LINKS = {"ethernet": 1, "vlan": 1, "cooked": 113, "cooked2": 276, "raw": 101, "loopback": 0}


class Packet(NamedTuple):
    time: int
    source: str = "10.0.0.9"
    source_port: int = 40000
    destination: str = "10.0.0.1"
    destination_port: int = 80
    protocol: int = 6
    length: int = 0
    flags: int = ACK
    window: int = 1000
    header: int = 20

    def reply(self, **changes):
        ends = (self.destination, self.destination_port, self.source, self.source_port)
        return Packet(self.time, *ends, *self[5:])._replace(**changes)


def ip_packet(packet, fragment=0, extensions=()):
    """``extensions`` are IPv6 extension headers, each a number and its bytes after the first."""
    ports = struct.pack(">HH", packet.source_port, packet.destination_port)
    if packet.protocol == 6:
        fields = (0, 0, packet.header << 2, packet.flags, packet.window)
        body = (ports + struct.pack(">IIBBH", *fields)).ljust(packet.header, b"\0")
    else:  # for ICMP, the source port stands for the type and the code
        body = ports + struct.pack(">HH", 8 + packet.length, 0)
    body += bytes(packet.length)
    source, destination = map(ipaddress.ip_address, (packet.source, packet.destination))
    addresses = source.packed + destination.packed
    protocol = packet.protocol
    if source.version == 4:
        fields = (0x45, 0, 20 + len(body), 0, fragment, 64, protocol, 0)
        return struct.pack(">BBHHHBBH", *fields) + addresses + body
    for number, rest in reversed(extensions):
        body = bytes([protocol]) + rest + body
        protocol = number
    return struct.pack(">IHBB", 6 << 28, len(body), protocol, 64) + addresses + body


def frame(ip, link="ethernet"):
    kind = b"\x08\x00" if ip[0] >> 4 == 4 else b"\x86\xdd"
    return {
        "ethernet": (bytes(12) + kind + ip).ljust(60, b"\0"),
        "vlan": bytes(12) + b"\x88\xa8\x00\x05\x81\x00\x00\x07" + kind + ip,
        "cooked": bytes(14) + kind + ip,
        "cooked2": kind + bytes(18) + ip,
        "raw": ip,
        "loopback": b"\x02\0\0\0" + ip,
    }[link]


def frames(packets, link="ethernet"):
    return [(packet.time, frame(ip_packet(packet), link)) for packet in packets]


def pcap(timed_frames, link=1, order="<", nanoseconds=False, snap=65535):
    magic = 0xA1B23C4D if nanoseconds else 0xA1B2C3D4
    parts = [struct.pack(f"{order}IHHiIII", magic, 2, 4, 0, 0, snap, link)]
    for time, data in timed_frames:
        seconds, fraction = divmod(time, SECOND)
        fraction = fraction * 1000 + 999 if nanoseconds else fraction
        parts.append(struct.pack(f"{order}IIII", seconds, fraction, len(data[:snap]), len(data)))
        parts.append(data[:snap])
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    length = struct.pack(f"{order}I", len(body) + 12)
    return struct.pack(f"{order}I", kind) + length + body + length


def pcapng(timed_frames, link=1, order="<", digits=6, offset=0):
    """One section, whose packets are on its second interface, among blocks of other kinds."""
    options = struct.pack(f"{order}HHB3xHHq4x", 9, 1, digits, 14, 8, offset)
    parts = [
        block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order),
        block(1, struct.pack(f"{order}HHI", 127, 0, 0), order),
        block(4, bytes(4), order),
        block(1, struct.pack(f"{order}HHI", link, 0, 0) + options, order),
    ]
    for time, data in timed_frames:
        ticks = divmod((time - offset * SECOND) * 10 ** (digits - 6), 1 << 32)
        fields = struct.pack(f"{order}5I", 1, *ticks, len(data), len(data))
        parts.append(block(6, fields + data, order))
    return b"".join(parts)


def random_traffic(rng, count, hosts=6, disorder=0):
    """Packets on few keys, with every flag, and with gaps around each of the meter's limits."""
    addresses = [f"10.0.0.{i}" for i in range(hosts)]
    gaps = [0, 300, 20_000, SECOND, SECOND + 1, 5 * SECOND, 5 * SECOND + 1, 130 * SECOND]
    times = START + rng.choice(gaps, count, p=[0.1, 0.5, 0.35, *[0.012] * 4, 0.002]).cumsum()
    times -= rng.integers(disorder + 1, size=count)
    flags = [ACK, ACK | PSH, SYN, SYN | ACK, FIN | ACK, RST, FIN | RST, 0xE0 | ACK]
    packets = []
    for time in times.tolist():
        if not packets or rng.random() < 0.15:
            source, destination = rng.choice(addresses, 2).tolist()
            if rng.random() < 0.2:
                source, destination = (f"2001:db8::a{end[7:]}:1" for end in (source, destination))
            protocol = int(rng.choice([6, 6, 17]))
            last = Packet(time, source, int(rng.integers(80, 82)), destination, 80, protocol)
        last = (last.reply() if rng.random() < 0.25 else last)._replace(
            time=time, length=int(rng.choice([0, 1, 700, 1460]))
        )
        if last.protocol == 6:
            last = last._replace(
                flags=int(rng.choice(flags, p=[0.4, 0.3, 0.06, 0.04, 0.12, 0.03, 0.02, 0.03])),
                window=int(rng.choice([0, 512, 65535])),
                header=int(rng.choice([20, 32, 40])),
            )
        else:
            last = last._replace(flags=0, window=0, header=8)
        packets.append(last)
    return packets
