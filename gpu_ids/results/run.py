"""A study's results."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gpu_ids.results.advice import Recommendation
from gpu_ids.results.facts import Facts
from gpu_ids.results.files import as_json
from gpu_ids.results.verdict_basis import VerdictBasis


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What ``bench`` and ``reproduce`` return, and what a run folder holds.

    Attributes
    ----------
    results : DataFrame
        ``results.csv``: a row for each backend, selection, model and fold.
    summary : DataFrame
        ``summary.csv``: a row for each backend, selection and model, with its verdict.
    per_class : DataFrame
        ``per_class.csv``: recall on each attack class and family, full against reduced.
    facts : Facts
        ``run.json``, typed. ``info`` is the same as a dict.
    search : DataFrame
        ``search.csv``: a row for each number of features that the search tried.
    untimed : DataFrame
        ``untimed.csv``: as ``results``, for the cells of the search and of the extra rounds.
    folder : Path or None
        Where the study was written as it ran, if anywhere.
    details : dict
        ``details.json``: curves, confusion matrices, latencies and the selectors' scores.
    tables : dict of DataFrame
        For a recipe: ``comparison``, ``claims`` and its further tables, a CSV file each.
    as_published : Run or None
        For a recipe: the run that follows the paper. This one is then the leak-free run.

    Examples
    --------
    >>> import gpu_ids
    >>> run = gpu_ids.bench(select="info-gain:k=10", models="knn", sample=500)
    >>> run.summary.selection.tolist(), run.recommendation.model
    (['all', 'info-gain:k=10'], 'knn')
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
    as_published: "Run | None" = None
    verdict_basis: VerdictBasis = field(default_factory=VerdictBasis)
    """How the verdicts were reached. It is not stored, but worked out when a folder is read."""
    details_note: str = ""
    """Why ``details`` describes no model, if the folder did not keep them."""

    @cached_property
    def info(self) -> dict[str, Any]:
        """``run.json``."""
        return json.loads(facts_as_json(self.facts))

    @property
    def recommendation(self) -> Recommendation | None:
        """``recommendation.json``: the ``outcome``, ``model``, ``selection`` and ``features``, and
        what is ``lost`` and ``saved``. None if no model has a result on all features."""
        return next(iter(self.facts.recommendations), None)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the files and the report to a folder that holds no run yet, and return it."""
        from gpu_ids.report.render.page import save_with_page

        return save_with_page(self, Path(folder).expanduser())

    def __repr__(self) -> str:
        kind = "synthetic flows" if self.facts.synthetic else self.facts.data.name
        return f"<Run: {len(self.results)} cells on {kind}; see .summary and .results>"

    def _repr_html_(self) -> str:
        from gpu_ids.report.render.page import notebook_view

        return notebook_view(self)


def run_names(runs: Sequence[Run]) -> list[str]:
    names = [run.folder.resolve().name if run.folder else "run" for run in runs]
    return [f"{name} ({i})" if names.count(name) > 1 else name for i, name in enumerate(names, 1)]


def facts_as_json(facts: Facts) -> str:
    info = asdict(facts)
    if not facts.recipe:
        del info["recipe"]
    return as_json(info)
