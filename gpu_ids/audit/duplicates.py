"""Check for identical rows, which let a model be tested on rows that it has memorised."""

from collections.abc import Iterator

from gpu_ids.audit.base import AuditInput, Finding, Observation, combine, percent, severity_for
from gpu_ids.errors import join_truncated
from gpu_ids.kernels.cpu.intervals import mdl_intervals
from gpu_ids.selection.base import DEFAULT_K
from gpu_ids.selection.intervals import InfoGain

_REMEDY = "Keep identical rows together in any split, as gpu-ids bench does."


def check(flows: AuditInput) -> Finding | None:
    return combine("duplicates", _observations(flows))


def _observations(flows: AuditInput) -> Iterator[Observation]:
    """Count duplicates within the data, between training and test, and after feature selection."""
    table = flows.table
    n = table.given_rows
    distinct = table.distinct(flows.data_rows)
    if copies := n - distinct:
        text = f"{copies:,} of {n:,} rows ({percent(copies / n)}) repeat another; "
        text += f"{distinct:,} are distinct."
        yield Observation(severity_for(copies / n, 0.2, 0.01), text, _REMEDY)
    if flows.split:
        train, test = flows.split
        if seen := table.overlap(train, test):
            yield Observation(
                severity_for(seen / len(test), 0.1, 0.01),
                f"{seen:,} of {len(test):,} test rows ({percent(seen / len(test))}) "
                "are also in training.",
                "Remove those from the test, or report results with and without them.",
            )
    if flows.thorough and len(table.names) > DEFAULT_K:
        rows, X, _ = flows.sample
        selector = InfoGain(engine=mdl_intervals, categorical_features=table.nominal)
        best = selector.fit(X, flows.attack[rows]).get_support(indices=True).tolist()
        distinct_on_best = int(table.groups_on(best, slice(n)).max()) + 1
        has_both_classes = 0 < flows.attack[rows].sum() < len(rows)
        if distinct_on_best <= 0.9 * distinct and has_both_classes:
            names = [table.names[j] for j in best]
            yield Observation(
                "warning" if distinct_on_best <= distinct / 2 else "note",
                f"On the {len(best)} features with the most information gain "
                f"({join_truncated(names, 3)}), "
                f"the {distinct:,} distinct rows collapse to {distinct_on_best:,}.",
                "After reduction, see test_seen_share in summary.csv.",
                names,
            )
