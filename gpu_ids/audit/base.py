"""What a check is given, and what it answers."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from gpu_ids.data.dataset import Dataset, Origin
from gpu_ids.pipeline.cleaning import Cleaning, clean
from gpu_ids.pipeline.table import Table

SEVERITIES = ("serious", "warning", "note")
SAMPLE = 20_000
"""Rows of each side, benign and attack, that the checks on single columns look at."""


class CannotRun(Exception):
    """The flows do not allow this check. It has then neither passed nor failed."""


@dataclass(frozen=True)
class Finding:
    check: str
    severity: str
    columns: list[str]
    message: str
    """The figures, then what to do about them."""


@dataclass(frozen=True)
class Part:
    """One of the related observations that make up a finding."""

    severity: str
    text: str
    remedy: str = ""
    columns: Iterable[str] = ()


def finding(check: str, parts: Iterable[Part]) -> Finding | None:
    ordered = sorted(parts, key=lambda part: SEVERITIES.index(part.severity))
    if not ordered:
        return None
    sentences = [part.text for part in ordered] + list(dict.fromkeys(p.remedy for p in ordered))
    columns = list(dict.fromkeys(name for part in ordered for name in part.columns))
    return Finding(check, ordered[0].severity, columns, " ".join(filter(None, sentences)))


def grade(value: float, serious: float, warning: float) -> str:
    return "serious" if value >= serious else "warning" if value >= warning else "note"


def share(fraction: float) -> str:
    return f"{fraction:.{1 if 0.01 <= fraction <= 0.99 or fraction in (0, 1) else 2}%}"


@dataclass
class AuditInput:
    data: Dataset
    test: Dataset | None
    table: Table
    split: tuple[np.ndarray, np.ndarray] | None = None
    """The training and test rows, where the user has fixed them."""
    thorough: bool = True
    """Whether to do the slower work too."""
    unlabelled: Table | None = None
    """The same flows followed by test flows that have no labels, where those were given."""
    benign_only: bool = False
    """Whether models will learn no attack, so that the mix of classes is no concern."""
    findings: list[Finding] = field(default_factory=list)
    """So far."""

    def __post_init__(self) -> None:
        if self.test is not None:
            self.split = self.given, np.arange(self.table.given_rows, len(self.table.labels))

    @property
    def given(self) -> np.ndarray:
        return np.arange(self.table.given_rows)

    @property
    def origins(self) -> tuple[Origin, ...]:
        return self.data.origins + (self.test.origins if self.test else ())

    @property
    def excluded(self) -> dict[str, str]:
        lacking = (str(name) for name in self.data.X.columns if name not in self.table.names)
        return self.data.excluded | dict.fromkeys(lacking, "not in the test file")

    @cached_property
    def attack(self) -> np.ndarray:
        return self.table.labels > 0

    def some_of(self, rows: np.ndarray, most: int = SAMPLE) -> np.ndarray:
        """A seeded sample, in the file's order."""
        if len(rows) <= most:
            return rows
        return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))

    @cached_property
    def sample(self) -> tuple[np.ndarray, np.ndarray, Cleaning]:
        """Distinct rows of each side, their filled values, and what filling them showed."""
        keys = 2 * self.table.groups[self.given] + self.attack[self.given]
        first = np.flatnonzero(~pd.Series(keys).duplicated())
        sides = (self.some_of(first[self.attack[first] == side]) for side in (False, True))
        rows = np.sort(np.concatenate(list(sides)))
        X = self.table.take(rows, range(len(self.table.names)))
        return rows, X, clean(X, self.table.nominal.tolist())
