"""The input that every audit check receives, and the finding that it returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from gpu_ids.data.dataset import Dataset, Origin
from gpu_ids.pipeline.cleaning import Cleaning, clean
from gpu_ids.pipeline.table import Table

SEVERITIES = ("serious", "warning", "note")
SAMPLE_ROWS = 20_000
"""The checks on single columns look at this many benign rows at most, and as many attacks."""


class CannotRun(Exception):
    """The flows do not allow this check. It has then neither passed nor failed."""


@dataclass(frozen=True)
class Finding:
    """What one check found. Its ``severity`` is one of ``SEVERITIES``."""

    check: str
    severity: str
    columns: list[str]
    message: str
    """The figures that were measured, followed by what to do about them."""


@dataclass(frozen=True)
class Observation:
    """One of the related observations that make up a finding."""

    severity: str
    text: str
    remedy: str = ""
    columns: Iterable[str] = ()


def combine(check: str, observations: Iterable[Observation]) -> Finding | None:
    """Join a check's observations into one finding, as severe as the worst; None if it has none."""
    ordered = sorted(observations, key=lambda each: SEVERITIES.index(each.severity))
    if not ordered:
        return None
    texts = [each.text for each in ordered]
    remedies = list(dict.fromkeys(each.remedy for each in ordered if each.remedy))
    columns = list(dict.fromkeys(name for each in ordered for name in each.columns))
    return Finding(check, ordered[0].severity, columns, " ".join(texts + remedies))


def severity_for(value: float, serious: float, warning: float) -> str:
    """Return the highest severity whose threshold the value reaches, or else ``note``."""
    if value >= serious:
        return "serious"
    return "warning" if value >= warning else "note"


def percent(fraction: float) -> str:
    """Format a fraction as a percentage, with a second decimal near 0% and 100%."""
    decimals = 1 if 0.01 <= fraction <= 0.99 or fraction in (0, 1) else 2
    return f"{fraction:.{decimals}%}"


@dataclass
class AuditInput:
    """The flows to audit, with the samples and other values that several checks share."""

    data: Dataset
    test: Dataset | None
    table: Table
    """The rows of ``data`` followed by those of ``test``, as numeric columns."""
    split: tuple[np.ndarray, np.ndarray] | None = None
    """The indices of the training rows and of the test rows, if the user has fixed the split."""
    thorough: bool = True
    """Whether to run the slower checks too. A study leaves them to ``gpu-ids audit``."""
    unlabelled: Table | None = None
    """The rows of ``data`` followed by the test flows, if those have no labels."""
    benign_only: bool = False
    """Whether models will train on benign rows alone, so that class imbalance is no concern."""
    findings: list[Finding] = field(default_factory=list)
    """The findings of the checks that have already run."""

    def __post_init__(self) -> None:
        if self.test is not None:
            self.split = self.data_rows, np.arange(self.table.given_rows, len(self.table.labels))

    @property
    def data_rows(self) -> np.ndarray:
        """The indices of the table's rows that come from ``data``, and not from ``test``."""
        return np.arange(self.table.given_rows)

    @property
    def origins(self) -> tuple[Origin, ...]:
        return self.data.origins + (self.test.origins if self.test else ())

    @property
    def excluded(self) -> dict[str, str]:
        """The columns that are not features, each with the reason."""
        lacking = (str(name) for name in self.data.X.columns if name not in self.table.names)
        return self.data.excluded | dict.fromkeys(lacking, "not in the test file")

    @cached_property
    def attack(self) -> np.ndarray:
        """A mask of the table's rows that are attacks."""
        return self.table.labels > 0

    def subsample(self, rows: np.ndarray, most: int = SAMPLE_ROWS) -> np.ndarray:
        """Return a seeded sample of at most ``most`` of these rows, in the file's order."""
        if len(rows) <= most:
            return rows
        return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))

    @cached_property
    def sample(self) -> tuple[np.ndarray, np.ndarray, Cleaning]:
        """A sample of the distinct rows, with benign flows and attacks sampled separately.

        It consists of the row indices, their values with the missing ones filled in, and the
        ``Cleaning`` that filled them.
        """
        keys = 2 * self.table.groups[self.data_rows] + self.attack[self.data_rows]
        distinct = np.flatnonzero(~pd.Series(keys).duplicated())
        benign = self.subsample(distinct[~self.attack[distinct]])
        attacks = self.subsample(distinct[self.attack[distinct]])
        rows = np.sort(np.concatenate([benign, attacks]))
        X = self.table.take(rows, range(len(self.table.names)))
        return rows, X, clean(X, self.table.nominal.tolist())
