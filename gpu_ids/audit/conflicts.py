"""Check for identical rows with different labels, which limit any detector's accuracy."""

import numpy as np
import pandas as pd

from gpu_ids.audit.base import AuditInput, CannotRun, Finding, Observation, combine, percent
from gpu_ids.errors import plural

_REMEDY = "Check those labels, or add a feature that tells the flows apart."


def check(flows: AuditInput) -> Finding | None:
    """Count the errors of the best possible detector, which gives each group its majority label."""
    groups = flows.table.groups  # identical rows have the same group number
    labels = flows.table.labels
    if labels.min() == labels.max():
        raise CannotRun("there is only one class")
    n = len(groups)
    observations = []
    sizes = np.bincount(groups)
    attacks = np.bincount(groups, flows.attack)
    benign = sizes - attacks
    binary_errors = int(np.minimum(attacks, benign).sum())
    if binary_errors:
        mixed = (attacks > 0) & (benign > 0)
        # Where benign flows are rare, a high ceiling on accuracy can hide many false alarms.
        fpr = benign[attacks > benign].sum() / benign.sum()
        miss_rate = attacks[attacks <= benign].sum() / attacks.sum()
        text = (
            f"{int(sizes[mixed].sum()):,} rows, in {plural(int(mixed.sum()), 'group')} of "
            "identical ones, are labelled both benign and attack. Accuracy cannot pass "
            f"{1 - binary_errors / n:.2%}; a detector that reaches that flags {percent(fpr)} of "
            f"the benign flows and misses {percent(miss_rate)} of the attacks."
        )
        is_serious = binary_errors / n >= 0.01 or max(fpr, miss_rate) >= 0.05
        observations.append(Observation("serious" if is_serious else "warning", text, _REMEDY))
    repeated = sizes[groups] > 1
    counts = pd.DataFrame({"group": groups[repeated], "label": labels[repeated]}).value_counts()
    multiclass_errors = int(repeated.sum() - counts.groupby("group").max().sum())
    if multiclass_errors > binary_errors:
        error_rate = multiclass_errors / n
        text = f"By class name, the ceiling for multi-class accuracy is {1 - error_rate:.2%}."
        observations.append(Observation("warning" if error_rate >= 0.01 else "note", text, _REMEDY))
    return combine("conflicts", observations)
