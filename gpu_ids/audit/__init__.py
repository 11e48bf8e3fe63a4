"""Audit a data set for flaws that would make a detector's results misleading.

Each check is a module with a function ``check``, which returns a ``Finding`` or None, or raises
``CannotRun``. ``run_audit`` calls them in the order of ``CHECKS``.
"""

import html
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from gpu_ids.audit import (
    conflicts,
    duplicates,
    identifier,
    imbalance,
    invalid,
    misnamed,
    oversampled,
    redundant,
    shift,
    shortcut,
)
from gpu_ids.audit.base import SEVERITIES, AuditInput, CannotRun, Finding

CHECKS: dict[str, Callable[[AuditInput], Finding | None]] = {
    "identifier": identifier.check,
    "shortcut": shortcut.check,
    "duplicates": duplicates.check,
    "oversampled": oversampled.check,
    "conflicts": conflicts.check,
    "shift": shift.check,
    "imbalance": imbalance.check,
    "invalid": invalid.check,
    "misnamed": misnamed.check,
    "redundant": redundant.check,
}


@dataclass(frozen=True, repr=False)
class Audit:
    """A summary of a data set and the findings about it, as ``audit_flows`` returns them."""

    rows: int
    distinct_rows: int
    attacks: int
    features: list[str]
    excluded: dict[str, str]
    labels: dict[str, int]
    files: list[dict[str, Any]]
    synthetic: bool
    findings: list[Finding]
    """The findings, with the most serious first."""
    checks: dict[str, str]
    """The result of each check: ``passed``, ``found``, or ``not run`` with the reason."""

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain values, as ``gpu-ids audit --json`` prints them."""
        return asdict(self)

    def __repr__(self) -> str:
        found = ", ".join(f"{each.check} ({each.severity})" for each in self.findings)
        return f"<Audit of {self.rows:,} flows: {found or 'nothing found'}; see .findings>"

    def _repr_html_(self) -> str:
        rows = [(each.check, each.severity, each.message) for each in self.findings]
        rows += [(check, state, "") for check, state in self.checks.items() if state != "found"]
        with pd.option_context("display.max_colwidth", None):
            table = pd.DataFrame(rows, columns=["check", "result", "finding"]).to_html(index=False)
        names = html.escape(", ".join(file["name"] for file in self.files))
        return (
            f"<p><b>{names}</b>: {self.rows:,} flows, {self.distinct_rows:,} distinct.</p>{table}"
        )


def run_audit(flows: AuditInput) -> Audit:
    """Run every check, and gather the findings with a summary of the flows."""
    checks = {}
    for name, check in CHECKS.items():
        try:
            finding = check(flows)
        except CannotRun as why:
            checks[name] = f"not run: {why}"
            continue
        checks[name] = "found" if finding else "passed"
        if finding:
            flows.findings.append(finding)
    data = flows.data
    table = flows.table
    return Audit(
        rows=len(data.y),
        distinct_rows=table.distinct(flows.data_rows),
        attacks=int(data.y.sum()),
        features=table.names,
        excluded=flows.excluded,
        labels={str(name): int(rows) for name, rows in data.labels.value_counts().items() if rows},
        files=[asdict(origin) for origin in flows.origins],
        synthetic=data.synthetic,
        findings=sorted(flows.findings, key=lambda found: SEVERITIES.index(found.severity)),
        checks=checks,
    )
