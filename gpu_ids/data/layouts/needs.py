"""Sort features into groups by what a sensor must collect to compute them.

Dropping features saves a sensor work only if a whole group is no longer needed.
"""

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
"""The description of each group, by name.

``totals`` is what plain NetFlow gives: the protocol, the ports, the duration, the counts of packets
and bytes, and what can be computed from those.
"""

_ALSO_NEEDS = {
    "tcp": ".*error_rate|ct_state_ttl",
    "payload": "ct_srv_(src|dst)",
    "sizes": ".*_b_avg|.*_blk_rate_avg",
}
"""A pattern, for each group, of the features in other groups that depend on it too."""


def groups_of(features: Iterable[str], dialect: str) -> dict[str, str]:
    """Return each feature's group in the named layout, leaving out those with no known group."""
    patterns = dialect_named(dialect).groups
    groups = {}
    for name in features:
        for group, pattern in patterns.items():
            if re.fullmatch(pattern, column_key(name)):
                groups[name] = group
                break
    return groups


def unneeded_groups(kept: Iterable[str], groups: Mapping[str, str]) -> list[str]:
    """Return the groups that a sensor can stop collecting if only these features are kept.

    The totals are never among them, since every other feature is computed from a flow record.
    """
    needed = {"totals"}
    for name in kept:
        needed.add(groups.get(name, "totals"))
        for group, pattern in _ALSO_NEEDS.items():
            if re.fullmatch(pattern, column_key(name)):
                needed.add(group)
    return [group for group in dict.fromkeys(groups.values()) if group not in needed]
