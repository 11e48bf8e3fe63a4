"""What a sensor must collect for each feature of the known layouts."""

import re
from collections.abc import Iterable, Mapping

from gpu_ids.data.layouts.dialects import dialect_named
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

_ALSO_NEEDS = {
    "tcp": ".*error_rate|ct_state_ttl",
    "payload": "ct_srv_(src|dst)",
    "sizes": ".*_b_avg|.*_blk_rate_avg",
}
"""Features that are computed from another group than their own, too."""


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


def groups_freed(kept: Iterable[str], groups: Mapping[str, str]) -> list[str]:
    """The groups that a sensor can stop collecting, given each known feature's group.

    The totals are never among them, since every other feature is computed from a flow record.
    """
    needed = {"totals"}
    for name in kept:
        needed.add(groups.get(name, "totals"))
        needed |= {
            g for g, pattern in _ALSO_NEEDS.items() if re.fullmatch(pattern, column_key(name))
        }
    return [group for group in dict.fromkeys(groups.values()) if group not in needed]
