"""What a recipe declares, and what it is given to judge its paper's claims by."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.data.dataset import Dataset
from gpu_ids.evaluation.metrics import COUNTS, UNCLASSIFIED
from gpu_ids.results.run import Run

SIDES = ("as_published", "leak_free")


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
    """One of the two runs."""

    setup: Setup
    run: Run
    figures: pd.DataFrame
    """A row for each item, by name."""


@dataclass(frozen=True)
class Claim:
    text: str
    check: Callable[[Measured], tuple[bool | None, str]]
    """Whether it holds, or None if these flows cannot tell; and the figures that say so."""


@dataclass(frozen=True)
class Recipe:
    name: str
    paper: str
    data: str
    """What the paper used."""
    counts: Sequence[tuple[int, int | None]]
    """The rows and the attacks of that data, and of its test file. Empty if they are unknown."""
    items: Callable[[Dataset], Sequence[Item]]
    metrics: Sequence[str]
    as_published: Callable[[Dataset, Dataset | None, int], Setup]
    leak_free: Callable[[Dataset, Dataset | None, int], Setup]
    """Each is given the data, the test file and a seed."""
    departures: Sequence[str]
    """Where the as-published run breaks the toolkit's rules."""
    claims: Sequence[Claim]
    needs_test: bool = False
    tables: Callable[[Mapping[str, Measured]], dict[str, pd.DataFrame]] = lambda _: {}
    """Further results, by file name."""
    totals: Callable[[Mapping[str, Measured]], Iterable[tuple[Any, ...]]] = lambda _: ()
    """Further rows of the comparison."""


def item_figures(run: Run, items: Sequence[Item]) -> pd.DataFrame:
    """The summary's means; but counts are for one pass over the test rows, as in the papers.

    Where the run is as published, rates follow WEKA: they come from those pooled counts, less the
    unclassified rows.
    """
    key, study = ["selection", "model"], run.facts.study
    wanted = pd.MultiIndex.from_tuples([(item.selection, item.model) for item in items])
    counted = run.results.groupby(key)[[*COUNTS, *UNCLASSIFIED]].sum(min_count=1) / study.repeats
    figures = run.summary.set_index(key).assign(**counted).reindex(wanted)
    tp, fp, tn, fn, attacks, benign = (figures[n].astype(float) for n in (*COUNTS, *UNCLASSIFIED))
    rows = tp + fp + tn + fn
    figures["unclassified"] = (attacks + benign) / rows
    if study.as_published and not study.multiclass:
        tn, fn = tn - benign, fn - attacks
        figures = figures.assign(
            recall=tp / (tp + fn), fpr=fp / (fp + tn), accuracy=(tp + tn) / rows
        )
    weights = (tp + fn) / rows, (tn + fp) / rows
    for name, rates in {
        "recall": (tp / (tp + fn), tn / (tn + fp)),
        "fpr": (fp / (fp + tn), fn / (fn + tp)),
        "precision": (tp / (tp + fp), tn / (tn + fn)),
        "f1": (2 * tp / (2 * tp + fp + fn), 2 * tn / (2 * tn + fp + fn)),
    }.items():
        figures[f"weighted_{name}"] = weights[0] * rates[0] + weights[1] * rates[1]
    return figures.set_axis([item.name for item in items])


def holds(condition: object, *figures: Any) -> bool | None:
    """The condition, unless a figure that it rests on is missing."""
    return None if any(np.any(pd.isna(figure)) for figure in figures) else bool(condition)
