"""Columns that add nothing, and so make any reduction look cheap."""

import numpy as np
from scipy.stats import rankdata

from gpu_ids.audit.base import AuditInput, CannotRun, Finding, Part, finding
from gpu_ids.errors import join_truncated, plural
from gpu_ids.threads import in_parallel

ALIKE = 0.99
_RANKED = 10_000


def check(flows: AuditInput) -> Finding | None:
    if not flows.thorough:
        raise CannotRun("gpu-ids audit runs it")
    table, (_, X, sampled) = flows.table, flows.sample
    names, whole, parts = table.names, [column[: table.given_rows] for column in table.columns], []
    # The sample only nominates; a rare value anywhere in the file clears a column.
    flat = [j for j in range(len(names)) if sampled.is_constant(j)]
    constant = [j for j in flat if not np.fmin.reduce(whole[j]) < np.fmax.reduce(whole[j])]
    twins = {j: twin for j, twin in enumerate(sampled.twin) if twin != j and j not in flat}
    copies = {
        j: twin
        for j, twin in twins.items()
        if np.array_equal(whole[j], whole[twin], equal_nan=True)
    }

    rest = [j for j in np.flatnonzero(~table.nominal) if j not in flat and j not in copies]
    rows = flows.some_of(np.arange(len(X)), _RANKED)
    rest = [j for j in rest if np.ptp(X[rows, j])]
    near = {}
    if len(rest) > 1 and len(rows) >= 30:
        ranks = np.abs(np.corrcoef(in_parallel(lambda j: rankdata(X[rows, j]), rest)))
        earlier = np.tril(ranks >= ALIKE, -1)
        near = {j: rest[row.argmax()] for j, row in zip(rest, earlier, strict=True) if row.any()}

    dropped = "gpu-ids bench drops constants and exact copies before it counts features."
    if constant:
        listed = [names[j] for j in constant]
        parts.append(
            Part(
                "note",
                f"{plural(len(listed), 'constant column')}: {join_truncated(listed, 4)}.",
                dropped,
                listed,
            )
        )
    for pairs, what, sign, remedy in (
        (copies, "duplicated column", "=", dropped),
        (
            near,
            f"column with a rank correlation of {ALIKE} or more to another",
            "~",
            "A filter may pick near copies together.",
        ),
    ):
        if pairs:
            shown = join_truncated((f"{names[j]} {sign} {names[i]}" for j, i in pairs.items()), 4)
            both = [names[j] for pair in pairs.items() for j in pair]
            label = what.replace("column", "columns", len(pairs) > 1)
            parts.append(Part("note", f"{len(pairs)} {label}: {shown}.", remedy, both))
    return finding("redundant", parts)
