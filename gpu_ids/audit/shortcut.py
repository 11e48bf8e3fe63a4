"""Check for a shortcut: one column that alone predicts the label almost perfectly."""

import numpy as np

from gpu_ids.audit.base import (
    AuditInput,
    CannotRun,
    Finding,
    Observation,
    combine,
    percent,
    severity_for,
)
from gpu_ids.errors import join_truncated
from gpu_ids.evaluation.splits import assign_parts
from gpu_ids.kernels.cpu.intervals import mdl_intervals
from gpu_ids.models.base import class_counts

MIN_ROWS = 40
SERIOUS_ACCURACY = 0.98
WARNING_ACCURACY = 0.95


def check(flows: AuditInput) -> Finding | None:
    """Learn a rule for each column on half of the distinct rows, and test it on the other half."""
    rows, X, _ = flows.sample
    y = flows.attack[rows].astype(np.int64)
    table = flows.table
    if np.bincount(y, minlength=2).min() < MIN_ROWS:
        raise CannotRun(f"it needs {MIN_ROWS} distinct benign flows and as many attacks")
    is_held_out = assign_parts(table.groups[rows], y, [0.5, 0.5], seed=0) == 1
    # Indexing the transpose keeps each column contiguous in memory.
    intervals = mdl_intervals(X.T[:, ~is_held_out].T, table.nominal, y[~is_held_out], 2)
    # A column that the identifier check has named needs no second finding.
    already_reported = {
        name for found in flows.findings if found.check == "identifier" for name in found.columns
    }
    scores = {}
    for j, (name, column) in enumerate(zip(table.names, X.T, strict=True)):
        if table.nominal[j]:
            codes = column.astype(np.int64)
        else:
            cut_points = intervals[j][0]
            codes = np.searchsorted(cut_points, column)
        scores[name] = _balanced_accuracy(codes, y, is_held_out)
    suspects = [
        name for name in scores if scores[name] >= WARNING_ACCURACY and name not in already_reported
    ]
    if not suspects:
        return None
    suspects.sort(key=lambda name: -scores[name])
    listed = join_truncated((f"{name} ({percent(scores[name])})" for name in suspects), 5)
    text = f"One column alone gives this balanced accuracy on rows held out: {listed}."
    remedy = (
        "If that is an artefact of the capture, leave it out with --drop; "
        "either way, test on another day or network."
    )
    severity = severity_for(scores[suspects[0]], SERIOUS_ACCURACY, WARNING_ACCURACY)
    return combine("shortcut", [Observation(severity, text, remedy, suspects)])


def _balanced_accuracy(codes: np.ndarray, y: np.ndarray, is_held_out: np.ndarray) -> float:
    """Return (recall + specificity) / 2 of a one-column rule on the held-out rows.

    The rule flags each code that, in the other rows, is relatively more frequent among attacks than
    among benign flows.
    """
    train_counts = class_counts(codes[~is_held_out], y[~is_held_out], codes.max() + 1, 2)
    test_counts = class_counts(codes[is_held_out], y[is_held_out], codes.max() + 1, 2)
    train_rates = train_counts / train_counts.sum(axis=0)
    test_rates = test_counts / test_counts.sum(axis=0)
    flagged = train_rates[:, 1] > train_rates[:, 0]
    return float(test_rates[~flagged, 0].sum() + test_rates[flagged, 1].sum()) / 2
