"""Classes so uneven, or so small, that the usual figures say little."""

import numpy as np

from gpu_ids.audit.base import AuditInput, CannotRun, Finding, Part, finding, share
from gpu_ids.errors import join_truncated
from gpu_ids.judge.verdict import FEWEST_ROWS

SMALL = 30
"""With fewer distinct rows, even a perfect recall has an interval over ten points wide."""


def check(flows: AuditInput) -> Finding | None:
    if flows.benign_only:
        raise CannotRun("models learn from benign rows alone")
    table, parts = flows.table, []
    attack = flows.attack[flows.given]
    rarer, rare = ("attacks", attack) if attack.mean() < 0.5 else ("benign flows", ~attack)
    distinct = table.distinct(flows.given[rare])
    if not distinct:
        return finding(
            "imbalance", [Part("serious", f"There are no {rarer}.", "Add a file that has some.")]
        )
    if rare.mean() < 0.05 or distinct < FEWEST_ROWS:
        parts.append(
            Part(
                "serious" if distinct < FEWEST_ROWS or rare.mean() < 0.01 else "warning",
                f"Only {share(rare.mean())} of the rows are {rarer} ({distinct:,} distinct), so "
                f"one answer for every flow is {share(1 - rare.mean())} accurate.",
                "Report recall and the false-positive rate, not accuracy or F1.",
            )
        )
    sizes = table.distinct_by_class(flows.given)
    if small := [
        f"{table.class_names[c]} ({sizes[c]})" for c in np.argsort(sizes) if 0 < sizes[c] < SMALL
    ]:
        text = f"These classes have too few distinct rows to judge: {join_truncated(small, 12)}."
        parts.append(Part("warning", text, "Make no claim about them, or add flows."))
    return finding("imbalance", parts)
