"""Reduce the runs on each data set to one score for each method, so that they can be ranked.

The blocks of the tests are always the data sets. Models and sizes on one data set share its rows,
so counting each as a block would overstate the evidence. They are averaged instead.
"""

from collections.abc import Sequence

import pandas as pd

from gpu_ids.errors import join_truncated, plural
from gpu_ids.results.run import RunRecord
from gpu_ids.study_options import BASELINE

_BLOCKS = "The blocks of the tests are the data sets."


def scored_rows(run: RunRecord, backend: str, metric: str) -> pd.DataFrame:
    """Return the ``model``, ``selection``, ``selector``, ``size`` and ``score`` of a run's rows.

    A row counts only if all its fits have a result. Its size is the one that was asked for, or else
    the mean number of features that it kept.
    """
    summary = run.summary
    rows = summary[(summary.backend == backend) & (summary.folds_ok == len(run.facts.folds))]
    described = [run.facts.selections[label] for label in rows.selection]
    # A detector that flags nothing has no precision and no correlation: it is last, not missing.
    scores = rows[metric].fillna(0) if metric in ("precision", "mcc") else rows[metric]
    sizes = [
        each.size or round(kept) for each, kept in zip(described, rows.n_features, strict=True)
    ]
    return rows[["model", "selection"]].assign(
        selector=[each.family for each in described], size=sizes, score=scores
    )


def scores_by_data_set(
    data_sets: dict[str, list[RunRecord]], metric: str, by: str
) -> tuple[pd.DataFrame, str]:
    """Return a row of scores for each method, and the words that say how they were reached.

    There is a column for each data set. A score is NaN where the method cannot be compared.
    """
    rows = pd.concat(
        scored_rows(run, run.facts.study.leading_backends[0], metric).assign(data_set=name)
        for name, runs in data_sets.items()
        for run in runs
    ).dropna(subset="score")
    names = list(data_sets)
    if by == "selector":
        return _selector_scores(rows[rows.selection != BASELINE], names)
    if by == "model":
        return _model_scores(rows, names)
    means = rows.groupby(["model", "selection", "data_set"], sort=False).score.mean()
    return means.unstack(sort=False).reindex(columns=names), _BLOCKS


def _selector_scores(rows: pd.DataFrame, data_sets: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """Score the largest set of selectors that share a model and a size on every data set."""
    present = rows.groupby(["model", "size", "selector"], sort=False).data_set.nunique()
    everywhere = present[present == len(data_sets)].reset_index()
    rivals = (list(group.selector) for _, group in everywhere.groupby(["model", "size"]))
    selectors: list[str] = max(rivals, key=len, default=[])
    scores, matched = _matched_means(rows, "selector", selectors, ["model", "size"], data_sets)
    sizes = join_truncated(map(str, sorted(set(matched["size"]))), 12)
    return scores, (
        f"{_BLOCKS} A selector's score on one is its mean over the models and sizes that all the "
        f"selectors have there ({plural(matched.model.nunique(), 'model')}; k = {sizes})."
    )


def _model_scores(rows: pd.DataFrame, data_sets: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """Score the models that have a result on every data set."""
    present = rows.groupby("model", sort=False).data_set.nunique()
    models = list(present.index[present == len(data_sets)])
    scores, matched = _matched_means(rows, "model", models, ["selection"], data_sets)
    return scores, (
        f"{_BLOCKS} A model's score on one is its mean over the selections that all the models "
        f"have there ({plural(matched.selection.nunique(), 'selection')})."
    )


def _matched_means(
    rows: pd.DataFrame, key: str, rivals: list[str], conditions: list[str], data_sets: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Average each rival over the conditions under which all of them have a score.

    Also return those conditions, with a row for each on each data set.
    """
    means = rows.groupby(["data_set", *conditions, key]).score.mean()
    matched = means.unstack(key).reindex(columns=rivals).dropna()
    scores = matched.groupby("data_set").mean().T
    every_method = pd.Index(rows[key].unique(), name=key)
    return scores.reindex(index=every_method, columns=data_sets), matched.index.to_frame(
        index=False
    )
