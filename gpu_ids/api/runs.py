"""Runs in folders, and their reports."""

from collections.abc import Sequence
from pathlib import Path

from gpu_ids.data.io.sources import PathLike
from gpu_ids.errors import InputError
from gpu_ids.options import as_path
from gpu_ids.results.ranking import Ranking, by_data_set, rank_methods, ranking_if_any
from gpu_ids.results.run import Run
from gpu_ids.store.folder import read_run


def load_run(folder: PathLike) -> Run:
    """Open what ``bench`` or ``reproduce`` stored. Nothing that it names is imported.

    Parameters
    ----------
    folder : path
        A run folder, of this release or an earlier one.

    Returns
    -------
    Run

    Examples
    --------
    >>> import gpu_ids
    >>> _ = gpu_ids.bench(select=[], models="knn", sample=500, out="knn-run")
    >>> gpu_ids.load_run("knn-run").summary.verdict.tolist()
    ['baseline']
    """
    return read_run(as_path("a run folder", folder))


def write_report(
    *runs: Run | PathLike, out: PathLike | None = None, metric: str | None = None
) -> Path:
    """Write ``report.html``, its figures and its tables.

    Parameters
    ----------
    *runs : Run or path
        Several are shown side by side. On different data sets, their methods are ranked too.
    out : path
        The folder to write to: by default the one run's, or for several ``comparison``.
    metric : str
        As for ``rank``.

    Returns
    -------
    Path
        The page.

    Examples
    --------
    >>> import gpu_ids
    >>> run = gpu_ids.bench(select=[], models="knn", sample=500)
    >>> gpu_ids.write_report(run, out="page").name
    'report.html'
    """
    from gpu_ids.report.render.page import write_page

    found = _loaded(runs)
    if not found:
        raise InputError("no run was given. Name a run folder.")
    folder = out or ("comparison" if found[1:] else found[0].folder)
    if folder is None:
        raise InputError("this run has no folder yet. Give out=.")
    return write_page(found, as_path("--out", folder), ranking_if_any(found, metric))


def rank(*runs: Run | PathLike, metric: str | None = None) -> Ranking:
    """Rank the methods that runs on different data sets share, and test the differences.

    Parameters
    ----------
    *runs : Run or path
        Those on the same flows count as one data set.
    metric : str
        A column of their summaries, such as ``accuracy``, ``mcc`` or ``roc_auc``. By default it is
        ``f1``; or where all have the same ``max_fpr``, the recall at that rate.

    Returns
    -------
    Ranking

    Examples
    --------
    >>> import gpu_ids, pandas as pd
    >>> labels = ["benign"] * 50 + ["dos"] * 50
    >>> sets = [pd.DataFrame({"bytes": range(n, n + 100), "label": labels}) for n in (0, 7)]
    >>> runs = [gpu_ids.bench(flows, select=[], models=["majority", "knn"]) for flows in sets]
    >>> gpu_ids.rank(*runs).conclusion[:45]
    '2 data sets are too few to conclude anything:'
    """
    return rank_methods(by_data_set(_loaded(runs)), metric)


def _loaded(runs: Sequence[Run | PathLike]) -> list[Run]:
    return [run if isinstance(run, Run) else load_run(run) for run in runs]
