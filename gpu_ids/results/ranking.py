"""Rank methods across runs on different data sets, and test whether they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from gpu_ids.errors import InputError, join_truncated, plural
from gpu_ids.judge import ranks
from gpu_ids.options import one_of
from gpu_ids.results.run import RunRecord, run_names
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
        The names of the data sets, which are the last columns of ``table``.
    friedman_chi2, friedman_p, critical_difference : float
        Friedman's test, which needs three methods, and Nemenyi's critical difference in mean rank.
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
        """What the tests allow one to conclude, in words."""
        sets = len(self.data_sets)
        methods = len(self.table)
        differing = self.pairs.differs.sum()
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


def by_data_set(runs: Sequence[RunRecord]) -> dict[str, list[RunRecord]]:
    """Group the runs by their flows, whatever their seeds, samples or features.

    A group is named after its file. If that name is missing or shared, its first run names it.
    """
    by_flows: dict[object, list[int]] = {}
    for i, run in enumerate(runs):
        digests = sorted(file.sha256 for file in run.facts.files)
        by_flows.setdefault(tuple(digests) if all(digests) else run.facts.fingerprint, []).append(i)
    names_of_runs = run_names(runs)
    file_names = [_file_name(runs[members[0]]) for members in by_flows.values()]
    groups = {}
    for file_name, members in zip(file_names, by_flows.values(), strict=True):
        is_unique = file_name != "" and file_names.count(file_name) == 1
        name = file_name if is_unique else names_of_runs[members[0]]
        groups[name] = [runs[i] for i in members]
    return groups


def ranking_if_any(runs: Sequence[RunRecord], metric: str | None) -> Ranking | None:
    """The ranking of the runs, or None if they cannot be ranked and no metric was asked for."""
    try:
        return rank_methods(by_data_set(runs), metric)
    except InputError:
        if metric is not None:
            raise
        return None


def rank_methods(data_sets: dict[str, list[RunRecord]], metric: str | None) -> Ranking:
    """Rank the methods that have a result on every data set.

    The default metric is F1, or recall at the budget if all the runs share one ``--max-fpr``.
    """
    if len(data_sets) < 2:
        raise InputError("these runs are all on the same flows. Give runs on different data sets.")
    budgets = {run.facts.study.max_fpr for runs in data_sets.values() for run in runs}
    default_metric = "matched_recall" if len(budgets) == 1 and None not in budgets else "f1"
    metric = one_of(*RANKED_BY).check("--metric", metric or default_metric)
    all_scores = pd.concat(
        {name: _scores(runs, metric) for name, runs in data_sets.items()}, axis=1
    )
    if len(common := all_scores.dropna()) < 2:
        raise InputError(
            f"fewer than two methods have a result on all of {join_truncated(data_sets)}. Give "
            "each run the same --select and --model."
        )
    scores = common.to_numpy().T.round(12)
    places = ranks.ranks_of(scores)
    order = np.lexsort((-scores.mean(axis=0), places.mean(axis=0)))
    common = common.iloc[order]
    scores = scores[:, order]
    places = places[:, order]
    chi2, p = ranks.friedman(scores)
    pairs = _pairs(scores, list(common.index), may_differ=bool(np.isnan(p) or p < ranks.ALPHA))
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
    critical_difference = ranks.critical_difference(len(table), len(names))
    left_out = [method for method in all_scores.index if method not in common.index]
    return Ranking(table, pairs, metric, names, chi2, p, critical_difference, left_out)


def _file_name(run: RunRecord) -> str:
    files = run.facts.data.files
    return "" if files[0].parser == "memory" else Path(run.facts.data.name).name


def _scores(runs: list[RunRecord], metric: str) -> pd.Series:
    """Each method's mean score over the runs, on each run's leading backend.

    A method counts in a run only if all its fits have a result.
    """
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
    """Test each pair of methods. ``may_differ`` is false if Friedman's test found no difference."""
    rows = [
        (*methods[i], *methods[j], (a > b).sum(), (a < b).sum(), ranks.signed_rank(a, b))
        for (i, a), (j, b) in combinations(enumerate(scores.T), 2)
    ]
    others = [f"other_{key}" for key in METHOD]
    pairs = pd.DataFrame(rows, columns=[*METHOD, *others, "wins", "losses", "p"])
    adjusted = ranks.holm(pairs.p.to_numpy())
    return pairs.assign(p_holm=adjusted, differs=(adjusted < ranks.ALPHA) & may_differ)
