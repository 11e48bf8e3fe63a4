"""Check for classes so uneven, or so small, that accuracy and F1 say little."""

import numpy as np

from gpu_ids.audit.base import AuditInput, CannotRun, Finding, Observation, combine, percent
from gpu_ids.errors import join_truncated
from gpu_ids.judge.verdict import FEWEST_ROWS

MIN_CLASS_ROWS = 30
"""A class with fewer distinct rows is too small to judge.

Even a perfect recall then has a confidence interval over ten percentage points wide.
"""


def check(flows: AuditInput) -> Finding | None:
    if flows.benign_only:
        raise CannotRun("models learn from benign rows alone")
    table = flows.table
    observations = []
    attack = flows.attack[flows.data_rows]
    minority_name, is_minority = (
        ("attacks", attack) if attack.mean() < 0.5 else ("benign flows", ~attack)
    )
    distinct = table.distinct(flows.data_rows[is_minority])
    if not distinct:
        return combine(
            "imbalance",
            [Observation("serious", f"There are no {minority_name}.", "Add a file that has some.")],
        )
    if is_minority.mean() < 0.05 or distinct < FEWEST_ROWS:
        observations.append(
            Observation(
                "serious" if distinct < FEWEST_ROWS or is_minority.mean() < 0.01 else "warning",
                f"Only {percent(is_minority.mean())} of the rows are {minority_name} "
                f"({distinct:,} distinct), so one answer for every flow is "
                f"{percent(1 - is_minority.mean())} accurate.",
                "Report recall and the false-positive rate, not accuracy or F1.",
            )
        )
    sizes = table.distinct_by_class(flows.data_rows)
    small = [
        f"{table.class_names[c]} ({sizes[c]})"
        for c in np.argsort(sizes)
        if 0 < sizes[c] < MIN_CLASS_ROWS
    ]
    if small:
        text = f"These classes have too few distinct rows to judge: {join_truncated(small, 12)}."
        observations.append(Observation("warning", text, "Make no claim about them, or add flows."))
    return combine("imbalance", observations)
