"""Check for values that are missing, impossible or too large, and lines that could not be read."""

from collections import Counter
from collections.abc import Iterator
from math import inf

import numpy as np

from gpu_ids.audit.base import AuditInput, Finding, Observation, combine, severity_for
from gpu_ids.data.io.parsers import HARMLESS
from gpu_ids.data.labels.values import UNDECIDED
from gpu_ids.data.layouts.dialects import GENERIC
from gpu_ids.data.names import column_key, is_timing
from gpu_ids.errors import join_truncated, plural
from gpu_ids.packets.formats import NOT_IP
from gpu_ids.threads import in_parallel

HUGE = 1.8e19
"""The square of a larger value overflows float32."""
_COUNTER_LIMITS = (2.0**32, 2.0**64)
_NEAR_LIMIT = 2.0**16
"""A value within this distance below a counter's limit counts as an overflow."""
_FILLED = "gpu-ids fills missing values from the training rows and drops no row for them."


def check(flows: AuditInput) -> Finding | None:
    return combine(
        "invalid", [*_bad_values(flows), *_overflowed_counters(flows), *_lines_set_aside(flows)]
    )


def _bad_values(flows: AuditInput) -> Iterator[Observation]:
    """Yield an observation for each kind of bad value that occurs."""
    table = flows.table
    n = len(table.labels)
    is_known_layout = all(origin.dialect != GENERIC.name for origin in flows.origins)

    def count(j: int) -> tuple[int, int, int]:
        """Count a column's missing values, its suspect negative ones and its huge ones."""
        values = table.columns[j]
        missing = int(np.count_nonzero(np.isnan(values)))
        if missing == n:  # an empty column is reported as a constant one
            missing = 0
        negative = values[values < 0]
        if not is_timing(column_key(table.names[j])):
            negative = negative[negative != -1]  # -1 stands for "not applicable"
        # Where the layout is unknown, only rare negatives are suspect: the column may be signed.
        suspect = len(negative) if is_known_layout or len(negative) < 0.02 * n else 0
        huge = np.count_nonzero(values > HUGE) + np.count_nonzero(negative < -HUGE)
        return missing, suspect, int(huge)

    missing, negative, huge = Counter[str](), Counter[str](), Counter[str]()
    for name, found in zip(table.names, in_parallel(count, range(len(table.names))), strict=True):
        missing[name], negative[name], huge[name] = found
    infinite, stray, corrupt = Counter[str](), Counter[str](), Counter[str]()
    for origin in flows.origins:
        infinite.update(origin.infinite)
        stray.update(origin.stray)
        corrupt.update(origin.corrupt)

    # Each kind has the shares of one column's rows at which it is serious, and a warning.
    for by_column, what, remedy, serious, warning in (
        (infinite, "infinite, and read as missing", _FILLED, 0.5, 0.01),
        (stray, "words among numbers, and read as missing", _FILLED, 0.2, 0.01),
        (corrupt, "in rows whose clock fell back to 1970, and read as missing", _FILLED, 0.2, 0),
        (missing - infinite - stray - corrupt, "missing", _FILLED, 0.5, 0.01),
        (negative, "negative where amounts are expected", "Negative values are kept.", inf, 0.01),
        (huge, "too large to square in float32", "Keep the default log scaling.", inf, 0),
    ):
        counts = _without_zeros(by_column)
        if counts:
            verb = "is" if counts.total() == 1 else "are"
            text = f"{plural(counts.total(), 'value')} {verb} {what}: {_worst_columns(counts)}."
            yield Observation(
                severity_for(max(counts.values()) / n, serious, warning), text, remedy, counts
            )


def _without_zeros(counts: Counter[str]) -> Counter[str]:
    return Counter({name: count for name, count in counts.items() if count > 0})


def _worst_columns(counts: Counter[str]) -> str:
    return join_truncated((f"{name} ({count:,})" for name, count in counts.most_common()), 4)


def _overflowed_counters(flows: AuditInput) -> Iterator[Observation]:
    """Find counters that wrapped or saturated, which leaves values just under a power of two."""
    table = flows.table

    def count(j: int) -> int:
        values = table.columns[j]
        large = values[values > 2**31 - _NEAR_LIMIT].astype(np.float64)
        at_limit = sum(
            np.count_nonzero((large >= top - _NEAR_LIMIT) & (large <= top))
            for top in _COUNTER_LIMITS
        )
        at_limit += np.count_nonzero(large == 2**31 - 1)
        # Among values that are spread over such sizes, some are near a limit by chance.
        return int(at_limit) if at_limit > 0.01 * len(large) else 0

    by_column = in_parallel(count, range(len(table.names)))
    counts = _without_zeros(Counter(dict(zip(table.names, by_column, strict=True))))
    if counts:
        listed = _worst_columns(counts)
        text = f"Some counters have overflowed, and stand at the limit of 32 or 64 bits: {listed}."
        remedy = "Those values are kept; blank them if they are not real counts."
        yield Observation(
            severity_for(max(counts.values()) / len(table.labels), 0.2, 0), text, remedy, counts
        )


def _lines_set_aside(flows: AuditInput) -> Iterator[Observation]:
    """Yield an observation for each reason that lines or many packets were set aside."""
    if unused := flows.data.unused_rules:
        yield Observation("warning", f"In --label-rules, {unused}.", "")
    for origin in flows.origins:
        if counts := origin.packets:
            lost = sum(counts.set_aside.values()) - counts.set_aside.get(NOT_IP, 0)
            is_incomplete = counts.flaw or counts.closed_early or lost > 0.05 * counts.packets
            if is_incomplete:
                yield Observation("warning", f"{origin.name}: {counts}.", "")
        for aside in origin.set_aside:
            harmless = aside.reason in HARMLESS
            lines = aside.rows + (origin.sampled_from or origin.rows)
            severity = severity_for(aside.rows / lines, 0.05, 0)
            remedy = "Repair those lines if they are flows."
            if aside.reason == UNDECIDED:
                severity = "warning"
                remedy = "To use those rows, name their label with --benign or --attack."
            yield Observation(
                "note" if harmless else severity,
                f"{origin.name}: {plural(aside.rows, 'row')} set aside ({aside.reason}), the "
                f"first at line {aside.first_line}.",
                "" if harmless else remedy,
            )
