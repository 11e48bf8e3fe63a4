"""The parts of a recipe, and helpers for checking a paper's claims against a run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.data.dataset import Dataset
from gpu_ids.evaluation.metrics import COUNTS, UNCLASSIFIED
from gpu_ids.results.run import RunRecord

VARIANTS = ("as_published", "leak_free")
"""The two runs of a recipe. Each is also the name of the ``Recipe`` field that sets it up."""


@dataclass(frozen=True)
class Item:
    """One configuration of selection and model, with the paper's figures for it."""

    name: str
    selection: str
    model: str
    published: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Setup:
    """The flows and the study options of one of a recipe's two runs."""

    data: Dataset
    options: dict[str, Any]
    test: Dataset | None = None


@dataclass(frozen=True)
class Measured:
    """The outcome of one of a recipe's two runs."""

    setup: Setup
    run: RunRecord
    figures: pd.DataFrame
    """The metrics, in a row for each item, indexed by its name."""


@dataclass(frozen=True)
class Claim:
    """A statement that the paper makes, and how to check it."""

    text: str
    check: Callable[[Measured], tuple[bool | None, str]]
    """Returns whether the claim holds (None if these flows cannot tell), and the evidence."""


@dataclass(frozen=True)
class Recipe:
    """A published study: its data, configurations, figures and claims, and how to run it."""

    name: str
    paper: str
    data: str
    """A description of the data that the paper used."""
    counts: Sequence[tuple[int, int | None]]
    """The numbers of rows and attacks in that data and in its test file; empty if unknown."""
    items: Callable[[Dataset], Sequence[Item]]
    metrics: Sequence[str]
    as_published: Callable[[Dataset, Dataset | None, int], Setup]
    """Sets up the run that follows the paper, given the data, the test flows and a seed."""
    leak_free: Callable[[Dataset, Dataset | None, int], Setup]
    """Sets up the run that follows our method, given the same."""
    departures: Sequence[str]
    """The ways in which the as-published run departs from our method."""
    claims: Sequence[Claim]
    needs_test: bool = False
    tables: Callable[[Mapping[str, Measured]], dict[str, pd.DataFrame]] = lambda _: {}
    """Builds the recipe's further tables from both runs, by file name."""
    totals: Callable[[Mapping[str, Measured]], Iterable[tuple[Any, ...]]] = lambda _: ()
    """Builds further rows of the comparison table from both runs."""


def item_figures(run: RunRecord, items: Sequence[Item]) -> pd.DataFrame:
    """Return each item's mean metrics, with counts for one pass over the test rows.

    In an as-published run, rates follow WEKA: they come from the pooled counts, without the rows
    that the model left unclassified.
    """
    key = ["selection", "model"]
    study = run.facts.study
    wanted = pd.MultiIndex.from_tuples([(item.selection, item.model) for item in items])
    counted = run.results.groupby(key)[[*COUNTS, *UNCLASSIFIED]].sum(min_count=1) / study.repeats
    figures = run.summary.set_index(key).assign(**counted).reindex(wanted)
    tp, fp, tn, fn, unclassified_attacks, unclassified_benign = (
        figures[name].astype(float) for name in (*COUNTS, *UNCLASSIFIED)
    )
    rows = tp + fp + tn + fn
    figures["unclassified"] = (unclassified_attacks + unclassified_benign) / rows
    if study.as_published and not study.multiclass:
        tn, fn = tn - unclassified_benign, fn - unclassified_attacks
        figures = figures.assign(
            recall=tp / (tp + fn), fpr=fp / (fp + tn), accuracy=(tp + tn) / rows
        )
    # WEKA's weighted averages: a metric for attacks and for benign flows, weighted by their shares.
    attack_share, benign_share = (tp + fn) / rows, (tn + fp) / rows
    by_class = {
        "recall": (tp / (tp + fn), tn / (tn + fp)),
        "fpr": (fp / (fp + tn), fn / (fn + tp)),
        "precision": (tp / (tp + fp), tn / (tn + fn)),
        "f1": (2 * tp / (2 * tp + fp + fn), 2 * tn / (2 * tn + fp + fn)),
    }
    for name, (for_attacks, for_benign) in by_class.items():
        figures[f"weighted_{name}"] = attack_share * for_attacks + benign_share * for_benign
    return figures.set_axis([item.name for item in items])


def holds(condition: object, *figures: Any) -> bool | None:
    """Return the condition as a bool, or None if a figure that it rests on is missing."""
    return None if any(np.any(pd.isna(figure)) for figure in figures) else bool(condition)
