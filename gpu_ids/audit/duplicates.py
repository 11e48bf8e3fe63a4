"""Identical rows, which let a model be tested on what it has memorised."""

from collections.abc import Iterator

import numpy as np

from gpu_ids.audit.base import AuditInput, Finding, Part, finding, grade, share
from gpu_ids.errors import join_truncated
from gpu_ids.kernels.cpu.intervals import mdl_intervals
from gpu_ids.selection.base import DEFAULT_K
from gpu_ids.selection.intervals import InfoGain

_GROUPED = "Keep copies on one side of any split, as gpu-ids bench does."


def check(flows: AuditInput) -> Finding | None:
    return finding("duplicates", _parts(flows))


def _parts(flows: AuditInput) -> Iterator[Part]:
    table, n = flows.table, flows.table.given_rows
    distinct = table.distinct(flows.given)
    if copies := n - distinct:
        text = f"{copies:,} of {n:,} rows ({share(copies / n)}) repeat another; "
        text += f"{distinct:,} are distinct."
        yield Part(grade(copies / n, 0.2, 0.01), text, _GROUPED)
    if flows.split:
        train, test = flows.split
        if seen := table.overlap(train, test):
            yield Part(
                grade(seen / len(test), 0.1, 0.01),
                f"{seen:,} of {len(test):,} test rows ({share(seen / len(test))}) "
                "are also in training.",
                "Remove those from the test, or report results with and without them.",
            )
    if flows.thorough and len(table.names) > DEFAULT_K:
        rows, X, _ = flows.sample
        selector = InfoGain(engine=mdl_intervals, categorical_features=table.nominal)
        best = selector.fit(X, flows.attack[rows]).get_support(indices=True).tolist()
        left = int(table.groups_on(best, slice(n)).max()) + 1
        if left <= 0.9 * distinct and np.ptp(flows.attack[rows].astype(int)):
            names = [table.names[j] for j in best]
            yield Part(
                "warning" if left <= distinct / 2 else "note",
                f"On the {len(best)} features with the most information gain "
                f"({join_truncated(names, 3)}), "
                f"the {distinct:,} distinct rows collapse to {left:,}.",
                "After reduction, see test_seen_share in summary.csv.",
                names,
            )
