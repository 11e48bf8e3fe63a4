"""Values that are missing, impossible or too large, and rows that could not be read."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from gpu_ids.audit.base import AuditInput, Finding, Part, finding, grade
from gpu_ids.data.io.parsers import HARMLESS
from gpu_ids.data.labels.values import UNDECIDED
from gpu_ids.data.layouts.dialects import GENERIC
from gpu_ids.data.names import column_key, is_timing
from gpu_ids.errors import join_truncated, plural
from gpu_ids.threads import in_parallel

HUGE = 1.8e19
"""The square of this overflows float32."""
_LIMITS, _WRAP = (2.0**32, 2.0**64), 2.0**16
_FILLED = "gpu-ids fills missing values from the training rows and drops no row for them."


def check(flows: AuditInput) -> Finding | None:
    return finding("invalid", [*_values(flows), *_overflowed(flows), *_rows(flows)])


def _values(flows: AuditInput) -> Iterator[Part]:
    table, n = flows.table, len(flows.table.labels)
    amounts = all(origin.dialect != GENERIC.name for origin in flows.origins)

    def count(j: int) -> tuple[int, int, int]:
        values = table.columns[j]
        negative = values[values < 0]
        if not is_timing(column_key(table.names[j])):
            negative = negative[negative != -1]  # "not applicable"
        # Where the layout is unknown, only rare negatives are suspect: the column may be signed.
        suspect = len(negative) if amounts or len(negative) < 0.02 * n else 0
        huge = np.count_nonzero(values > HUGE) + np.count_nonzero(negative < -HUGE)
        # A column with no value at all is a constant one.
        return int(np.count_nonzero(np.isnan(values))) % n, suspect, int(huge)

    missing, negative, huge = (
        Counter(dict(zip(table.names, map(int, counts), strict=True)))
        for counts in zip(*in_parallel(count, range(len(table.names))), strict=True)
    )
    infinite, stray, corrupt = (
        sum((Counter(getattr(origin, kind)) for origin in flows.origins), Counter[str]())
        for kind in ("infinite", "stray", "corrupt")
    )
    for counts, what, remedy, serious in (
        (infinite, "infinite, and read as missing", _FILLED, 0.5),
        (stray, "words among numbers, and read as missing", _FILLED, 0.2),
        (corrupt, "in rows whose clock fell back to 1970, and read as missing", _FILLED, 0.2),
        (missing - infinite - stray - corrupt, "missing", _FILLED, 0.5),
        (+negative, "negative where amounts are expected", "Negative values are kept.", 2),
        (+huge, "too large to square in float32", "Keep the default log scaling.", 2),
    ):
        if counts:
            listed = join_truncated(
                (f"{name} ({number:,})" for name, number in counts.most_common()), 4
            )
            verb = "is" if counts.total() == 1 else "are"
            text = f"{plural(counts.total(), 'value')} {verb} {what}: {listed}."
            severity = grade(
                max(counts.values()) / n, serious, 0 if counts in (corrupt, +huge) else 0.01
            )
            yield Part(severity, text, remedy, counts)


def _overflowed(flows: AuditInput) -> Iterator[Part]:
    """An unsigned counter that wraps below zero, or saturates, stands just under a power of two."""
    table = flows.table

    def count(j: int) -> int:
        values = table.columns[j]
        large = values[values > 2**31 - _WRAP].astype(np.float64)
        at_limit = sum(np.count_nonzero((large >= top - _WRAP) & (large <= top)) for top in _LIMITS)
        at_limit += np.count_nonzero(large == 2**31 - 1)
        # Among values that are spread over such sizes, some are near a limit by chance.
        return int(at_limit) if at_limit > 0.01 * len(large) else 0

    counts = +Counter(
        dict(zip(table.names, in_parallel(count, range(len(table.names))), strict=True))
    )
    if counts:
        listed = join_truncated((f"{name} ({rows:,})" for name, rows in counts.most_common()), 4)
        text = f"Some counters have overflowed, and stand at the limit of 32 or 64 bits: {listed}."
        remedy = "Those values are kept; blank them if they are no real counts."
        yield Part(grade(max(counts.values()) / len(table.labels), 0.2, 0), text, remedy, counts)


def _rows(flows: AuditInput) -> Iterator[Part]:
    for origin in flows.origins:
        for aside in origin.set_aside:
            harmless = aside.reason in HARMLESS
            severity = grade(
                aside.rows / (aside.rows + (origin.sampled_from or origin.rows)), 0.05, 0
            )
            remedy = "Mend those lines if they are flows."
            if aside.reason == UNDECIDED:
                severity, remedy = "warning", "--benign or --attack puts such a label on one side."
            yield Part(
                "note" if harmless else severity,
                f"{origin.name}: {plural(aside.rows, 'row')} set aside ({aside.reason}), the "
                f"first at line {aside.first_line}.",
                "" if harmless else remedy,
            )
