"""One ranking of the methods, from runs on different data sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from gpu_ids.errors import InputError, join_truncated, plural
from gpu_ids.judge import ranks
from gpu_ids.options import one_of
from gpu_ids.results.run import Run, run_names
from gpu_ids.study_options import RANKED_BY

METHOD = ["model", "selection"]


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """What ``rank`` returns. A method is a model on a selection.

    Attributes
    ----------
    table : DataFrame
        ``ranking.csv``: a row for each method, best first, with its ``mean_rank`` and its score on
        each data set.
    pairs : DataFrame
        ``pairwise.csv``: Wilcoxon's test for each pair of methods, with Holm's correction.
    metric : str
        The column of the summaries that is ranked.
    data_sets : list of str
        Their names, which are the last columns of ``table``.
    friedman_chi2, friedman_p, critical_difference : float
        Friedman's test, which needs three methods; and Nemenyi's gap in mean rank.
    conclusion : str
        What may be concluded, in words.

    Examples
    --------
    >>> import gpu_ids, pandas as pd
    >>> labels = ["benign"] * 50 + ["dos"] * 50
    >>> sets = [pd.DataFrame({"bytes": range(n, n + 100), "label": labels}) for n in (0, 7)]
    >>> runs = [gpu_ids.bench(flows, select=[], models=["majority", "knn"]) for flows in sets]
    >>> gpu_ids.rank(*runs).table[["model", "mean_rank"]].to_numpy().tolist()
    [['knn', 1.0], ['majority', 2.0]]
    """

    table: pd.DataFrame
    pairs: pd.DataFrame
    metric: str
    data_sets: list[str]
    friedman_chi2: float
    friedman_p: float
    critical_difference: float
    left_out: list[tuple[str, str]]
    """The methods that lack a result on some data set."""

    @property
    def conclusion(self) -> str:
        sets, methods, differing = len(self.data_sets), len(self.table), self.pairs.differs.sum()
        if sets < (needed := ranks.data_sets_needed(methods)):
            fewer = ", or fewer methods" if methods > 2 else ""
            return (
                f"{sets} data sets are too few to conclude anything: with {methods} methods, no "
                f"pair can differ at the 5% level on fewer than {needed}. The ranks only describe "
                f"these flows; for a test, add data sets{fewer}."
            )
        if not differing:
            return f"On these {sets} data sets, no two methods are shown to differ at the 5% level."
        best = self.table.iloc[0]
        return (
            f"{differing} of {plural(len(self.pairs), 'pair')} differ at the 5% level. The first, "
            f"{best.model} on {best.selection}, is surely ahead of {best.beats} of the other "
            f"{methods - 1}."
        )

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False, float_format='%.4g')}\n{self.conclusion}"


def by_data_set(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Runs on the same flows are one data set, whatever their seeds, samples or features. Each set
    is named by its files; or where that would not tell it apart, by its run."""
    found: dict[object, list[int]] = {}
    for i, run in enumerate(runs):
        files = sorted(file.sha256 for file in run.facts.files)
        found.setdefault(tuple(files) if all(files) else run.facts.fingerprint, []).append(i)
    names = run_names(runs)
    firsts = [first for first, *_ in found.values()]
    called = [_file_name(runs[first]) for first in firsts]
    return {
        name if name and called.count(name) == 1 else names[members[0]]: [runs[i] for i in members]
        for name, members in zip(called, found.values(), strict=True)
    }


def ranking_if_any(runs: Sequence[Run], metric: str | None) -> Ranking | None:
    """None where there is nothing to rank, unless a metric asks for it."""
    try:
        return rank_methods(by_data_set(runs), metric)
    except InputError:
        if metric is not None:
            raise
        return None


def rank_methods(data_sets: dict[str, list[Run]], metric: str | None) -> Ranking:
    if len(data_sets) < 2:
        raise InputError("these runs are all on the same flows. Give runs on different data sets.")
    budgets = {run.facts.study.max_fpr for runs in data_sets.values() for run in runs}
    usual = "matched_recall" if len(budgets) == 1 and None not in budgets else "f1"
    metric = one_of(*RANKED_BY).check("--metric", metric or usual)
    every = pd.concat({name: _scores(runs, metric) for name, runs in data_sets.items()}, axis=1)
    if len(common := every.dropna()) < 2:
        raise InputError(
            f"fewer than two methods have a result on all of {join_truncated(data_sets)}. Give "
            "each run the same --select and --model."
        )
    scores = common.to_numpy().T.round(12)
    places = ranks.ranks_of(scores)
    order = np.lexsort((-scores.mean(axis=0), places.mean(axis=0)))
    common, scores, places = common.iloc[order], scores[:, order], places[:, order]
    chi2, p = ranks.friedman(scores)
    pairs = _pairs(scores, list(common.index), may_differ=not p >= ranks.ALPHA)
    ahead = pairs[pairs.differs & (pairs.wins > pairs.losses)].groupby(METHOD).size()
    figures = pd.DataFrame(
        {
            "mean_rank": places.mean(axis=0),
            "metric": metric,
            "mean_score": scores.mean(axis=0),
            "first_places": (scores == scores.max(axis=1, keepdims=True)).sum(axis=0),
            "beats": ahead.reindex(common.index, fill_value=0),
        },
        common.index,
    )
    names = [f"{name} (data)" if name in (*METHOD, *figures) else name for name in common]
    table = figures.join(common.set_axis(names, axis=1)).reset_index()
    gap = ranks.critical_difference(len(table), len(names))
    left_out = [method for method in every.index if method not in common.index]
    return Ranking(table, pairs, metric, names, chi2, p, gap, left_out)


def _file_name(run: Run) -> str:
    files = run.facts.data.files
    return "" if files[0].parser == "memory" else Path(run.facts.data.name).name


def _scores(runs: list[Run], metric: str) -> pd.Series:
    """By each run's leading backend, and only where every fit has a result. Runs of the same
    method are averaged."""
    rows = pd.concat(
        run.summary[
            (run.summary.backend == run.facts.study.leading_backends[0])
            & (run.summary.folds_ok == len(run.facts.folds))
        ]
        for run in runs
    )
    # A detector that flags nothing has no precision and no correlation: it is last, not missing.
    scores = rows[metric].fillna(0) if metric in ("precision", "mcc") else rows[metric]
    return scores.groupby([rows.model, rows.selection], sort=False).mean()


def _pairs(scores: np.ndarray, methods: list[tuple[str, str]], may_differ: bool) -> pd.DataFrame:
    """``may_differ`` is false if Friedman's test found no difference among them all."""
    rows = [
        (*methods[i], *methods[j], (a > b).sum(), (a < b).sum(), ranks.signed_rank(a, b))
        for (i, a), (j, b) in combinations(enumerate(scores.T), 2)
    ]
    others = [f"other_{key}" for key in METHOD]
    pairs = pd.DataFrame(rows, columns=[*METHOD, *others, "wins", "losses", "p"])
    adjusted = ranks.holm(pairs.p.to_numpy())
    return pairs.assign(p_holm=adjusted, differs=(adjusted < ranks.ALPHA) & may_differ)
