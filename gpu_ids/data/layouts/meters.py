"""Decide whether the built-in flow meter can stand in for the one that made some other flows."""

from collections.abc import Collection, Iterable

from gpu_ids.data.layouts.dialects import CORRECTED, METER
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, nearest_name
from gpu_ids.packets.columns import IDENTIFIERS
from gpu_ids.packets.features import AS_IN_2017, FEATURES

_BY_KEY = {column_key(name): name for name in (*IDENTIFIERS, *FEATURES)}
DIFFERING_KEYS = frozenset(map(column_key, AS_IN_2017))
"""The keys of the features that ``CORRECTED`` and ``METER`` define differently."""


def is_like_ours(extractors: Collection[str]) -> bool:
    """Whether the meter can measure flows as all these extractors did."""
    return bool(extractors) and set(extractors) <= {CORRECTED, METER}


def is_as_in_2017(extractors: Iterable[str]) -> bool:
    """Whether captures must be measured as the corrected CICIDS2017 was, to suit these flows."""
    return CORRECTED in extractors


def meter_column(name: str) -> str | None:
    """Return the meter's name for a column in any spelling, or None if it has no such column."""
    # This shares its key with Total TCP Flow Time, but CICFlowMeter writes 0 there for most flows.
    if "connection" in name.casefold():
        return None
    return _BY_KEY.get(column_key(name))


def meter_columns(names: Iterable[str]) -> list[str]:
    """Return the meter's names for these columns, and refuse any that it does not have."""
    found = []
    for name in names:
        if not (known := meter_column(name)):
            raise InputError(
                f"the flow meter has no feature '{name}', and no run or model has that path. "
                f"{nearest_name(name, FEATURES)}"
            )
        found.append(known)
    return found
