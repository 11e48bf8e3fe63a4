"""What is in some flows that could mislead. A check to a file."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from gpu_ids.audit import (
    conflicts,
    duplicates,
    identifier,
    imbalance,
    invalid,
    redundant,
    shift,
    shortcut,
)
from gpu_ids.audit.base import SEVERITIES, CannotRun, Finding, Subject

CHECKS: dict[str, Callable[[Subject], Finding | None]] = {
    "identifier": identifier.check,
    "shortcut": shortcut.check,
    "duplicates": duplicates.check,
    "conflicts": conflicts.check,
    "shift": shift.check,
    "imbalance": imbalance.check,
    "invalid": invalid.check,
    "redundant": redundant.check,
}


@dataclass(frozen=True)
class Audit:
    rows: int
    distinct_rows: int
    attacks: int
    features: list[str]
    excluded: dict[str, str]
    labels: dict[str, int]
    files: list[dict[str, Any]]
    synthetic: bool
    findings: list[Finding]
    """The most serious first."""
    checks: dict[str, str]
    """For each check: ``passed``, ``found``, or ``not run`` and why."""

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def run_audit(subject: Subject) -> Audit:
    checks = {}
    for name, check in CHECKS.items():
        try:
            finding = check(subject)
        except CannotRun as why:
            checks[name] = f"not run: {why}"
            continue
        checks[name] = "found" if finding else "passed"
        subject.findings += [finding] if finding else []
    data, table = subject.data, subject.table
    return Audit(
        rows=len(data.y),
        distinct_rows=table.distinct(subject.given),
        attacks=int(data.y.sum()),
        features=table.names,
        excluded=subject.excluded,
        labels={str(name): int(rows) for name, rows in data.labels.value_counts().items() if rows},
        files=[asdict(origin) for origin in subject.origins],
        synthetic=data.synthetic,
        findings=sorted(subject.findings, key=lambda found: SEVERITIES.index(found.severity)),
        checks=checks,
    )
