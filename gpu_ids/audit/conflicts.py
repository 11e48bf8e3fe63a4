"""Identical rows with different labels, which no detector can all get right."""

import numpy as np
import pandas as pd

from gpu_ids.audit.base import AuditInput, CannotRun, Finding, Part, finding, share
from gpu_ids.errors import plural

_REMEDY = "Check those labels, or add a feature that tells the flows apart."


def check(flows: AuditInput) -> Finding | None:
    groups, labels, attack = flows.table.groups, flows.table.labels, flows.attack
    if labels.min() == labels.max():
        raise CannotRun("there is only one class")
    n, parts = len(groups), []
    attacks, sizes = np.bincount(groups, attack), np.bincount(groups)
    benign = sizes - attacks
    if errors := int(np.minimum(attacks, benign).sum()):
        mixed = (attacks > 0) & (benign > 0)
        # Where benign flows are rare, a high ceiling on accuracy can hide many false alarms.
        lost = (
            benign[attacks > benign].sum() / benign.sum(),
            attacks[attacks <= benign].sum() / attacks.sum(),
        )
        text = (
            f"{int(sizes[mixed].sum()):,} rows, in {plural(int(mixed.sum()), 'group')} of "
            "identical ones, are labelled both benign and attack. Accuracy cannot pass "
            f"{1 - errors / n:.2%}; a detector that reaches that flags {share(lost[0])} of the "
            f"benign flows and misses {share(lost[1])} of the attacks."
        )
        serious = errors / n >= 0.01 or max(lost) >= 0.05
        parts.append(Part("serious" if serious else "warning", text, _REMEDY))
    repeated = sizes[groups] > 1
    counts = pd.DataFrame({"group": groups[repeated], "label": labels[repeated]}).value_counts()
    finer = int(repeated.sum() - counts.groupby("group").max().sum())
    if finer > errors:
        text = f"By class name, the ceiling for multi-class accuracy is {1 - finer / n:.2%}."
        parts.append(Part("warning" if finer / n >= 0.01 else "note", text, _REMEDY))
    return finding("conflicts", parts)
