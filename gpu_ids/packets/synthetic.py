"""A synthetic capture, on which the meter is timed when the user has none."""

import struct
from typing import Any

import numpy as np

from gpu_ids.packets import state

_FIELDS: Any = {
    "seconds": ("<u4", 0),
    "microseconds": ("<u4", 4),
    "captured": ("<u4", 8),
    "sent": ("<u4", 12),
    "ether_type": (">u2", 28),
    "version": ("u1", 30),
    "length": (">u2", 32),
    "protocol": ("u1", 39),
    "addresses": ((">u4", 2), 42),
    "ports": ((">u2", 2), 50),
    "header": ("u1", 62),
    "flags": ("u1", 63),
    "window": (">u2", 64),
    "rest": ("u4", 66),
}
"""The type and the offset of each field of a pcap record with Ethernet, IPv4 and TCP headers."""
_RECORD = np.dtype(_FIELDS)


def synthetic_capture(flows: int = 10_000, seed: int = 0) -> bytes:
    """Return a pcap file of a minute's TCP and UDP flows, without their payloads.

    Most flows are short and a few are long, with about 20 packets on average.
    """
    rng = np.random.default_rng(seed)
    sizes = np.ceil(rng.lognormal(2, 1.4, flows)).astype(int)
    flow = np.repeat(np.arange(flows), sizes)
    first = (np.cumsum(sizes) - sizes)[flow]
    number = np.arange(len(flow)) - first
    elapsed = np.cumsum(rng.lognormal(7, 2.5, len(flow)))
    time = (rng.uniform(0, 60e6, flows)[flow] + elapsed - elapsed[first]).astype(np.int64)
    is_reply = (number == 1) | ((number > 2) & (rng.random(len(flow)) < 0.55))
    is_tcp = (rng.random(flows) < 0.8)[flow]
    has_data = ~is_tcp | ((number > 2) & (rng.random(len(flow)) < 0.6))
    payload = has_data * np.minimum(rng.lognormal(6, 1.3, len(flow)), 1460).astype(int)

    records = np.zeros(len(flow), _RECORD)
    records["seconds"], records["microseconds"] = np.divmod(time + 1_700_000_000 * 10**6, 10**6)
    records["captured"] = _RECORD.itemsize - 16
    records["length"] = 20 + np.where(is_tcp, 20, 8) + payload
    records["sent"] = np.maximum(14 + records["length"], 60)
    records["ether_type"] = 0x0800
    records["version"] = 0x45
    records["protocol"] = np.where(is_tcp, 6, 17)
    hosts = rng.integers(256, size=(flows, 2)) + np.array([0xC0000200, 0xC6336400])
    ports = np.column_stack([rng.integers(1024, 65536, flows), rng.choice([53, 80, 443], flows)])
    for name, ends in (("addresses", hosts[flow]), ("ports", ports[flow])):
        records[name] = np.where(is_reply[:, None], ends[:, ::-1], ends)
    records["header"] = 0x50
    records["flags"] = (number < 2) * state.SYN | (number > 0) * state.ACK | has_data * state.PSH
    records["window"] = 65535
    header = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
    # Copied as plain bytes, since copying records leaves the bytes between their fields undefined.
    plain = records.view(f"V{_RECORD.itemsize}")
    return header + plain[np.argsort(time, kind="stable")].tobytes()
