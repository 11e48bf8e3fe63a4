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
from gpu_ids.results.ranked_scores import scores_by_data_set
from gpu_ids.results.run import RunRecord, run_names
from gpu_ids.study_options import RANKED_BY, RANKED_KINDS

_KEY_COLUMNS = {"method": ["model", "selection"], "selector": ["selector"], "model": ["model"]}
"""The columns that name a row of the ranking, for each kind of thing that can be ranked."""


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """What ``rank`` returns. A *method* is whatever was ranked.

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
    by : str
        ``selector``, ``model``, or ``method`` for each model on each selection.
    blocks : str
        What the tests' blocks are, and how a score on one was reached, in words.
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
    left_out: list[tuple[str, ...]]
    """The methods that lack a comparable result on some data set."""
    by: str
    blocks: str

    @property
    def keys(self) -> list[str]:
        """The columns of ``table`` that name a method."""
        return _KEY_COLUMNS[self.by]

    @property
    def conclusion(self) -> str:
        """What the tests allow one to conclude, in words."""
        sets = len(self.data_sets)
        methods = len(self.table)
        differing = self.pairs.differs.sum()
        if sets < (needed := ranks.data_sets_needed(methods)):
            fewer = f", or fewer {self.by}s" if methods > 2 else ""
            if self.by == "method" and (self.table[self.keys].nunique() > 1).all():
                fewer = ", or compare like with like by --rank selector or --rank model"
            return (
                f"{sets} data sets are too few to conclude anything: with {methods} {self.by}s, no "
                f"pair can differ at the 5% level on fewer than {needed}. The ranks only describe "
                f"these flows; for a test, add data sets{fewer}."
            )
        if not differing:
            return (
                f"On these {sets} data sets, no two {self.by}s are shown to differ at the 5% level."
            )
        best = self.table.iloc[0]
        return (
            f"{differing} of {plural(len(self.pairs), 'pair')} differ at the 5% level. The first, "
            f"{' on '.join(best[self.keys])}, is surely ahead of {best.beats} of the other "
            f"{methods - 1}."
        )

    def __repr__(self) -> str:
        table = self.table.to_string(index=False, float_format="%.4g")
        return f"{table}\n{self.blocks}\n{self.conclusion}"


def by_data_set(runs: Sequence[RunRecord]) -> dict[str, list[RunRecord]]:
    """Group the runs by their flows, whatever their seeds, samples or features.

    A group has the user's name for it, or else its file's. If that is missing or shared, its first
    run's folder names it.
    """
    by_flows: dict[object, list[int]] = {}
    for i, run in enumerate(runs):
        digests = sorted(file.sha256 for file in run.facts.files)
        by_flows.setdefault(tuple(digests) if all(digests) else run.facts.fingerprint, []).append(i)
    names_of_runs = run_names(runs)
    file_names = [_name_of([runs[i] for i in members]) for members in by_flows.values()]
    groups = {}
    for file_name, members in zip(file_names, by_flows.values(), strict=True):
        is_unique = file_name != "" and file_names.count(file_name) == 1
        name = file_name if is_unique else names_of_runs[members[0]]
        groups[name] = [runs[i] for i in members]
    return groups


def chosen_metric(runs: Sequence[RunRecord], metric: str | None) -> str:
    """Check the user's metric. The default is F1, or recall at a ``--max-fpr`` that all share."""
    budgets = {run.facts.study.max_fpr for run in runs}
    default = "matched_recall" if len(budgets) == 1 and None not in budgets else "f1"
    return one_of(*RANKED_BY).check("--metric", metric or default)


def ranking_if_any(
    runs: Sequence[RunRecord], metric: str | None, by: str | None = None
) -> Ranking | None:
    """The ranking of the runs, or None if they cannot be ranked and no ranking was asked for."""
    chosen_metric(runs, metric)
    data_sets = by_data_set(runs)
    try:
        return rank_methods(data_sets, metric, by or "method")
    except InputError:
        if by is not None or (metric is not None and len(data_sets) > 1):
            raise
        return None


def rank_methods(data_sets: dict[str, list[RunRecord]], metric: str | None, by: str) -> Ranking:
    """Rank the selectors, the models or their combinations that every data set has."""
    keys = _KEY_COLUMNS[one_of(*RANKED_KINDS).check("--rank", by)]
    if len(data_sets) < 2:
        raise InputError("these runs are all on the same flows. Give runs on different data sets.")
    metric = chosen_metric([run for runs in data_sets.values() for run in runs], metric)
    all_scores, blocks = scores_by_data_set(data_sets, metric, by)
    if len(common := all_scores.dropna()) < 2:
        sizes = " of one size" if by == "selector" else ""
        raise InputError(
            f"fewer than two {by}s have a result{sizes} on all of {join_truncated(data_sets)}. "
            "Give each run the same --select and --model."
        )
    scores = common.to_numpy().T.round(12)
    places = ranks.ranks_of(scores)
    order = np.lexsort((-scores.mean(axis=0), places.mean(axis=0)))
    common = common.iloc[order]
    scores = scores[:, order]
    places = places[:, order]
    chi2, p = ranks.friedman(scores)
    methods = list(common.index.to_frame().itertuples(index=False, name=None))
    pairs = _pairs(scores, methods, keys, may_differ=bool(np.isnan(p) or p < ranks.ALPHA))
    ahead = pairs[pairs.differs & (pairs.wins > pairs.losses)].groupby(keys).size()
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
    names = [f"{name} (data)" if name in (*keys, *figures) else name for name in common]
    table = figures.join(common.set_axis(names, axis=1)).reset_index()
    critical_difference = ranks.critical_difference(len(table), len(names))
    lacking = all_scores.index.difference(common.index, sort=False).to_frame()
    left_out = list(lacking.itertuples(index=False, name=None))
    return Ranking(table, pairs, metric, names, chi2, p, critical_difference, left_out, by, blocks)


def _name_of(runs: list[RunRecord]) -> str:
    """The name of the data set that these runs share, or nothing if it came from memory."""
    if given := next(filter(None, (run.facts.study.name for run in runs)), None):
        return given
    data = runs[0].facts.data
    return "" if data.files[0].parser == "memory" else Path(data.name).name


def _pairs(
    scores: np.ndarray, methods: list[tuple[str, ...]], keys: list[str], may_differ: bool
) -> pd.DataFrame:
    """Test each pair of methods. ``may_differ`` is false if Friedman's test found no difference."""
    rows = [
        (*methods[i], *methods[j], (a > b).sum(), (a < b).sum(), ranks.signed_rank(a, b))
        for (i, a), (j, b) in combinations(enumerate(scores.T), 2)
    ]
    others = [f"other_{key}" for key in keys]
    pairs = pd.DataFrame(rows, columns=[*keys, *others, "wins", "losses", "p"])
    adjusted = ranks.holm(pairs.p.to_numpy())
    return pairs.assign(p_holm=adjusted, differs=(adjusted < ranks.ALPHA) & may_differ)
