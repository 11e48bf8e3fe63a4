"""Build the meter's output: an Arrow table of identifiers and features for some closed flows."""

import socket
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_ids.packets.closed import ClosedFlows, Endpoints
from gpu_ids.packets.features import AS_IN_2017, FEATURES, Definitions
from gpu_ids.packets.state import Direction

_ENDPOINTS = ("Src IP", "Src Port", "Dst IP", "Dst Port", "Protocol")
IDENTIFIERS = ("Flow ID", *_ENDPOINTS, "Timestamp")


def definitions_of(names: Iterable[str], as_in_2017: bool) -> Definitions:
    """Return the definitions of those of the columns that are features."""
    known = FEATURES | AS_IN_2017 if as_in_2017 else FEATURES
    return {name: known[name] for name in names if name in known}


def column_names(features: Collection[str], as_in_2017: bool) -> list[str]:
    """Return the columns of a file with these features, in order.

    A few features do not show which meter measured them, so the order of the identifiers does.
    """
    names = [name for name in FEATURES if name in features]
    if as_in_2017:
        return [*_ENDPOINTS, "Flow ID", "Timestamp", *names]
    if len(names) < len(FEATURES):
        return [*_ENDPOINTS, "Timestamp", "Flow ID", *names]
    return [*IDENTIFIERS, *names]


def table_of(flows: ClosedFlows, names: Sequence[str], definitions: Definitions) -> pa.Table:
    """Return the named columns. Features are float64, and times are in UTC."""
    columns = {name: _arrow(define(flows), pa.float64()) for name, define in definitions.items()}
    columns["Protocol"] = _arrow(flows.protocol, pa.int64())
    columns["Timestamp"] = _arrow(flows.start, pa.int64()).view(pa.timestamp("us"))
    for end, direction in (("Src", Direction.FORWARD), ("Dst", Direction.BACKWARD)):
        if {"Flow ID", f"{end} IP", f"{end} Port"}.isdisjoint(names):
            continue
        endpoints = flows.endpoints(direction)
        columns[f"{end} Port"] = _arrow(endpoints.port, pa.int64())
        columns[f"{end} IP"] = _addresses(endpoints, flows.version == 6)
    if "Flow ID" in names:
        parts = ("Src IP", "Dst IP", "Src Port", "Dst Port", "Protocol")
        columns["Flow ID"] = _joined([columns[part] for part in parts], "-")
    return pa.Table.from_arrays([columns[name] for name in names], list(names))


def _addresses(endpoints: Endpoints, is_ipv6: np.ndarray) -> pa.Array:
    """Write the addresses in their usual notation."""
    octets = [_arrow(endpoints.low >> shift & 0xFF, pa.int64()) for shift in (24, 16, 8, 0)]
    dotted = _joined(octets, ".")
    if not is_ipv6.any():
        return dotted
    packed = np.column_stack([endpoints.high, endpoints.low])[is_ipv6].astype(">u8").view("V16")
    texts = [socket.inet_ntop(socket.AF_INET6, address) for address in packed.ravel().tolist()]
    mask = _arrow(is_ipv6, pa.int64()).cast(pa.bool_())
    return pc.replace_with_mask(dotted, mask, _strings(texts))


def _joined(parts: list[pa.Array], separator: str) -> pa.Array:
    texts = [part.cast(pa.string()) for part in parts]
    return pc.binary_join_element_wise(*texts, _strings([separator])[0])


# ``pa.array`` would do for the next two, but it imports pandas, which takes as long as metering a
# million packets.


def _strings(ascii_texts: list[str]) -> pa.Array:
    offsets = np.cumsum([0, *map(len, ascii_texts)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer("".join(ascii_texts).encode())]
    return pa.Array.from_buffers(pa.string(), len(ascii_texts), buffers)


def _arrow(values: np.ndarray, kind: pa.DataType) -> pa.Array:
    values = np.ascontiguousarray(values, np.float64 if kind == pa.float64() else np.int64)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])
