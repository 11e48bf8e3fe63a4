"""Check for rows that were interpolated between real ones, as by SMOTE, before any split."""

import numpy as np

from gpu_ids.audit.base import AuditInput, CannotRun, Finding, Observation, combine
from gpu_ids.errors import join_truncated

MIN_CLASS_ROWS = 30
MIN_COLUMNS = 2


def check(flows: AuditInput) -> Finding | None:
    """Look for a class that has fractions in the columns where another class has whole numbers.

    One such column proves nothing, since a mean can be whole in one class and not in another. Only
    interpolation puts fractions in nearly every column of counts that varies.
    """
    table = flows.table
    rows, _, _ = flows.sample
    labels = table.labels[rows]
    # The sample's own values will not do, because a filled-in median may be a fraction.
    X = np.nan_to_num(table.take(rows, range(len(table.names))), copy=False)
    classes = np.flatnonzero(np.bincount(labels) >= MIN_CLASS_ROWS)
    if len(classes) < 2:
        raise CannotRun(f"it needs two classes of {MIN_CLASS_ROWS} distinct rows")
    values_by_class = [X[labels == c] for c in classes]
    fractions = np.array([(values != np.floor(values)).mean(axis=0) for values in values_by_class])
    varies = np.array([np.ptp(values, axis=0) > 0 for values in values_by_class]) & ~table.nominal
    # The class with the most whole-number columns shows which columns are counts.
    is_count = max((fractions == 0) & varies, key=np.count_nonzero)
    oversampled = {}
    for c, shares, count_columns in zip(classes, fractions, varies & is_count, strict=True):
        fractional = count_columns & (shares > 0.02)
        if fractional.sum() >= max(MIN_COLUMNS, 0.9 * count_columns.sum()):
            oversampled[table.class_names[c]] = np.flatnonzero(fractional)
    if not oversampled:
        return None
    columns = list(
        dict.fromkeys(table.names[j] for fractional in oversampled.values() for j in fractional)
    )
    text = (
        f"Columns that hold whole numbers in other flows hold fractions in "
        f"{join_truncated(oversampled)}, as after oversampling with SMOTE: "
        f"{join_truncated(columns, 4)}."
    )
    remedy = (
        "A model can tell made-up rows by that alone, and test rows are then mixtures of training "
        "rows. Give the flows as they were before; --balance evens the classes within each fold."
    )
    return combine("oversampled", [Observation("serious", text, remedy, columns)])
