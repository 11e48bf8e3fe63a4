"""Check for constant, duplicated and near-duplicated columns.

They add no information, so removing them makes any feature selection look better than it is.
"""

import numpy as np
from scipy.stats import rankdata

from gpu_ids.audit.base import AuditInput, CannotRun, Finding, Observation, combine
from gpu_ids.errors import join_truncated, plural
from gpu_ids.threads import in_parallel

NEAR_COPY_CORRELATION = 0.99
"""Two columns are near copies if their absolute Spearman correlation is at least this."""
_CORRELATION_ROWS = 10_000
_DROPPED = "gpu-ids bench drops constants and exact copies before it counts features."


def check(flows: AuditInput) -> Finding | None:
    if not flows.thorough:
        raise CannotRun("gpu-ids audit runs it")
    table = flows.table
    names = table.names
    _, X, cleaning = flows.sample
    columns = [column[: table.given_rows] for column in table.columns]

    # The sample only gives candidates. One rare value anywhere in the file clears a column.
    constant_in_sample = [j for j in range(len(names)) if cleaning.is_constant(j)]
    constant = [names[j] for j in constant_in_sample if not _varies(columns[j])]
    copies = {
        j: original
        for j, original in enumerate(cleaning.twin)
        if original != j
        and j not in constant_in_sample
        and np.array_equal(columns[j], columns[original], equal_nan=True)
    }
    remaining = [
        j
        for j in np.flatnonzero(~table.nominal).tolist()
        if j not in constant_in_sample and j not in copies
    ]
    rows = flows.subsample(np.arange(len(X)), _CORRELATION_ROWS)
    near_copies = _near_copies(X, rows, remaining)

    observations = []
    if constant:
        text = f"{plural(len(constant), 'constant column')}: {join_truncated(constant, 4)}."
        observations.append(Observation("note", text, _DROPPED, constant))
    if copies:
        heading = plural(len(copies), "duplicated column")
        observations.append(_list_pairs(heading, copies, "=", names, _DROPPED))
    if near_copies:
        heading = (
            f"{plural(len(near_copies), 'column')} with a rank correlation of "
            f"{NEAR_COPY_CORRELATION} or more to another"
        )
        remedy = "A filter may pick near copies together."
        observations.append(_list_pairs(heading, near_copies, "~", names, remedy))
    return combine("redundant", observations)


def _varies(column: np.ndarray) -> bool:
    """Whether a column has two different values, not counting missing ones."""
    return bool(np.fmin.reduce(column) < np.fmax.reduce(column))


def _near_copies(X: np.ndarray, rows: np.ndarray, columns: list[int]) -> dict[int, int]:
    """Map each column that is a near copy of an earlier one to the first such earlier column."""
    columns = [j for j in columns if np.ptp(X[rows, j])]
    if len(columns) < 2 or len(rows) < 30:
        return {}
    ranks = in_parallel(lambda j: rankdata(X[rows, j]), columns)
    matches_earlier = np.tril(np.abs(np.corrcoef(ranks)) >= NEAR_COPY_CORRELATION, -1)
    return {
        j: columns[matches.argmax()]
        for j, matches in zip(columns, matches_earlier, strict=True)
        if matches.any()
    }


def _list_pairs(
    heading: str, pairs: dict[int, int], sign: str, names: list[str], remedy: str
) -> Observation:
    listed = join_truncated((f"{names[j]} {sign} {names[i]}" for j, i in pairs.items()), 4)
    involved = [names[j] for pair in pairs.items() for j in pair]
    return Observation("note", f"{heading}: {listed}.", remedy, involved)
