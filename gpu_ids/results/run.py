"""The results of one study as plain data: its tables, and the facts in ``run.json``."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gpu_ids.data.names import without_endings
from gpu_ids.results.advice import Recommendation
from gpu_ids.results.cells import MAKES_COLUMNS
from gpu_ids.results.facts import Facts
from gpu_ids.results.files import as_json
from gpu_ids.results.verdict_basis import VerdictBasis


@dataclass(frozen=True, eq=False, repr=False)
class RunRecord:
    """The results of a study, which are also the contents of a run folder.

    Users get the subclass ``gpu_ids.Run``, which documents each field and adds the methods that
    need the report.
    """

    results: pd.DataFrame
    summary: pd.DataFrame
    per_class: pd.DataFrame
    facts: Facts
    search: pd.DataFrame
    untimed: pd.DataFrame
    folder: Path | None = None
    details: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    as_published: "RunRecord | None" = None
    verdict_basis: VerdictBasis = field(default_factory=VerdictBasis)
    """How the verdicts were reached. It is not stored, but worked out when a folder is read."""
    details_note: str = ""
    """Why ``details`` describes no model, if the folder did not keep them."""

    @cached_property
    def info(self) -> dict[str, Any]:
        """The contents of ``run.json``, as a dict."""
        return json.loads(facts_as_json(self.facts))

    @property
    def recommendation(self) -> Recommendation | None:
        """The recommendation of the first backend that has one."""
        return next(iter(self.facts.recommendations), None)

    @property
    def data_name(self) -> str:
        """The data set's name for readers: the user's, or its first file's without the endings."""
        if self.facts.study.name:
            return self.facts.study.name
        first, *others = self.facts.data.files
        stem = without_endings(Path(first.name).name)
        return f"{stem} and {len(others)} more" if others else stem

    def is_list_of_features(self, selection: str) -> bool:
        """Whether a selection only picks features, and makes no new columns as PCA does."""
        reasons = self.results.reason[self.results.selection == selection].dropna()
        return not any(MAKES_COLUMNS in reason for reason in reasons)

    def __repr__(self) -> str:
        kind = "synthetic flows" if self.facts.synthetic else self.facts.data.name
        return f"<Run: {len(self.results)} cells on {kind}; see .summary and .results>"


def run_names(runs: Sequence[RunRecord]) -> list[str]:
    """Name each run after its folder. Runs that would share a name are also numbered."""
    names = [run.folder.resolve().name if run.folder else "run" for run in runs]
    return [f"{name} ({i})" if names.count(name) > 1 else name for i, name in enumerate(names, 1)]


def facts_as_json(facts: Facts) -> str:
    """Return the text of ``run.json``."""
    info = asdict(facts)
    if not facts.recipe:
        del info["recipe"]
    return as_json(info)
