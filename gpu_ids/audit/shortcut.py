"""One column that all but decides the label alone."""

import numpy as np

from gpu_ids.audit.base import AuditInput, CannotRun, Finding, Part, finding, grade, share
from gpu_ids.errors import join_truncated
from gpu_ids.evaluation.splits import assign_parts
from gpu_ids.kernels.cpu.intervals import mdl_intervals
from gpu_ids.models.base import class_counts

FEWEST = 40
SERIOUS, WARNING = 0.98, 0.95


def check(flows: AuditInput) -> Finding | None:
    rows, X, _ = flows.sample
    y, table = flows.attack[rows].astype(np.int64), flows.table
    if np.bincount(y, minlength=2).min() < FEWEST:
        raise CannotRun(f"it needs {FEWEST} distinct benign flows and as many attacks")
    held = assign_parts(table.groups[rows], y, [0.5, 0.5], seed=0) == 1
    intervals = mdl_intervals(X.T[:, ~held].T, table.nominal, y[~held], 2)
    # A column that the identifier check has named needs no second finding.
    named = {
        name for found in flows.findings if found.check == "identifier" for name in found.columns
    }
    scores = {}
    for j, (name, column) in enumerate(zip(table.names, X.T, strict=True)):
        codes = (
            column.astype(np.int64)
            if table.nominal[j]
            else np.searchsorted(intervals[j][0], column)
        )
        scores[name] = _balanced_accuracy(codes, y, held)
    suspects = sorted((n for n in scores if scores[n] >= WARNING), key=lambda name: -scores[name])
    if not (suspects := [name for name in suspects if name not in named]):
        return None
    listed = join_truncated((f"{name} ({share(scores[name])})" for name in suspects), 5)
    text = f"One column alone gives this balanced accuracy on rows held out: {listed}."
    remedy = (
        "If that is an artefact of the capture, leave it out with --drop; "
        "either way, test on another day or network."
    )
    return finding(
        "shortcut", [Part(grade(scores[suspects[0]], SERIOUS, WARNING), text, remedy, suspects)]
    )


def _balanced_accuracy(codes: np.ndarray, y: np.ndarray, held: np.ndarray) -> float:
    """Of the rule that flags the codes which attacks had more often than benign flows."""
    learned, tested = (
        class_counts(codes[side], y[side], codes.max() + 1, 2) for side in (~held, held)
    )
    flagged = np.diff(learned / learned.sum(axis=0))[:, 0] > 0
    rates = tested / tested.sum(axis=0)
    return float(rates[~flagged, 0].sum() + rates[flagged, 1].sum()) / 2
