"""Rows that were made up between real ones, as SMOTE does, before the file was split."""

import numpy as np

from gpu_ids.audit.base import AuditInput, CannotRun, Finding, Part, finding
from gpu_ids.errors import join_truncated

FEWEST = 30
FEWEST_COLUMNS = 2


def check(flows: AuditInput) -> Finding | None:
    """A mean can be whole in one class and not in another. But only made-up rows put fractions in
    nearly every column of counts that varies."""
    table, rows = flows.table, flows.sample[0]
    labels, X = (
        table.labels[rows],
        np.nan_to_num(table.take(rows, range(len(table.names))), copy=False),
    )
    classes = np.flatnonzero(np.bincount(labels) >= FEWEST)
    if len(classes) < 2:
        raise CannotRun(f"it needs two classes of {FEWEST} distinct rows")
    of_class = [X[labels == c] for c in classes]
    fractions = np.array([(values != np.floor(values)).mean(axis=0) for values in of_class])
    varies = np.array([np.ptp(values, axis=0) > 0 for values in of_class]) & ~table.nominal
    is_count = max((fractions == 0) & varies, key=np.count_nonzero)
    made_up = {}
    for c, shares, judged in zip(classes, fractions, varies & is_count, strict=True):
        broken = judged & (shares > 0.02)
        if broken.sum() >= max(FEWEST_COLUMNS, 0.9 * judged.sum()):
            made_up[table.class_names[c]] = np.flatnonzero(broken)
    if not made_up:
        return None
    columns = list(dict.fromkeys(table.names[j] for broken in made_up.values() for j in broken))
    text = (
        f"Columns that hold whole numbers in other flows hold fractions in "
        f"{join_truncated(made_up)}, as after oversampling with SMOTE: "
        f"{join_truncated(columns, 4)}."
    )
    remedy = (
        "A model can tell made-up rows by that alone, and test rows are then mixtures of training "
        "rows. Give the flows as they were before; --balance evens the classes within each fold."
    )
    return finding("oversampled", [Part("serious", text, remedy, columns)])
