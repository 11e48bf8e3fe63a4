"""What a sensor must collect for each feature of the known layouts."""

import re
from collections.abc import Iterable

from gpu_ids.data.dialects import dialect_named
from gpu_ids.data.names import column_key

GROUPS = {
    "totals": "a flow record's totals",
    "sizes": "packet sizes",
    "timing": "packet timing",
    "tcp": "TCP state",
    "windows": "windows over other flows",
    "payload": "payload",
}
"""Each name, with what it means. The first is what plain NetFlow gives: the protocol, the ports,
the duration, the counts of packets and bytes, and what follows from those."""


def groups_of(features: Iterable[str], dialect: str) -> dict[str, str]:
    """For those that are known. The first pattern that fits decides."""
    patterns = dialect_named(dialect).groups
    return {
        name: group
        for name in features
        if (
            group := next((g for g, p in patterns.items() if re.fullmatch(p, column_key(name))), "")
        )
    }
