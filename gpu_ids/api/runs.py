"""The public ``Run`` class, and the functions that open, report and rank finished runs."""

from collections.abc import Sequence
from copy import copy
from dataclasses import fields
from functools import partial
from pathlib import Path

from gpu_ids.data.io.sources import PathLike
from gpu_ids.errors import InputError
from gpu_ids.options import as_path
from gpu_ids.results.advice import Recommendation
from gpu_ids.results.ranking import Ranking, by_data_set, rank_methods, ranking_if_any
from gpu_ids.results.run import RunRecord
from gpu_ids.store.folder import read_run

# The report is imported inside the functions that need it, because matplotlib is slow to import.


class Run(RunRecord):
    """The results of a study, as ``bench``, ``reproduce`` and ``load_run`` return them.

    A *cell* is one backend, selection and model, fitted and tested on one fold.

    Attributes
    ----------
    results : DataFrame
        ``results.csv``: a row for each cell.
    summary : DataFrame
        ``summary.csv``: a row for each backend, selection and model, with its verdict.
    per_class : DataFrame
        ``per_class.csv``: recall on each attack class and family, with all features and with fewer.
    facts : Facts
        ``run.json`` as a dataclass. ``info`` holds the same as a dict.
    search : DataFrame
        ``search.csv``: a row for each number of features that the search tried.
    untimed : DataFrame
        ``untimed.csv``: a row for each cell of the search and of the extra rounds.
    folder : Path or None
        The folder that the study was written to as it ran, if any.
    details : dict
        ``details.json``: curves, confusion matrices, latencies and the selectors' scores.
    tables : dict of DataFrame
        A reproduced paper's ``comparison``, ``claims`` and further tables, a CSV file each.
    as_published : Run or None
        A reproduced paper's run with the paper's own procedure. This run is then the leak-free one.

    Examples
    --------
    >>> import gpu_ids
    >>> run = gpu_ids.bench(select="info-gain:k=10", models="knn", sample=500)
    >>> run.summary.selection.tolist(), run.recommendation.model
    (['all', 'info-gain:k=10'], 'knn')
    """

    as_published: "Run | None"

    @property
    def recommendation(self) -> Recommendation | None:
        """The recommended model and features, or None if no model has a result on all features.

        This is ``recommendation.json``. It has the ``outcome``, the ``model``, ``selection`` and
        ``features`` to use, and what is ``lost`` and ``saved`` by using them. A notebook shows it
        as the sentences that end the command's output.
        """
        advice = super().recommendation
        if advice is None:
            return None
        shown = copy(advice)
        object.__setattr__(shown, "_repr_html_", partial(_answer_as_html, self))
        return shown

    def save(self, folder: PathLike) -> Path:
        """Write the files and the report to a folder that holds no run yet, and return its path."""
        from gpu_ids.report.render.page import save_with_page

        return save_with_page(self, Path(folder).expanduser())

    def _repr_html_(self) -> str:
        from gpu_ids.report.render.page import notebook_view

        return notebook_view(self)


def _answer_as_html(run: RunRecord) -> str:
    from gpu_ids.report.render.page import notebook_view

    return notebook_view(run, with_tables=False)


def as_public_run(record: RunRecord) -> Run:
    """Return the same results as a ``Run``, which can be saved and shown in a notebook."""
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    if record.as_published:
        values["as_published"] = as_public_run(record.as_published)
    return Run(**values)


def load_run(folder: PathLike) -> Run:
    """Open a run folder. No estimator that it names is imported, so none of its code runs.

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
    return as_public_run(read_run(as_path("a run folder", folder)))


def write_report(
    *runs: Run | PathLike,
    out: PathLike | None = None,
    metric: str | None = None,
    rank: str | None = None,
) -> Path:
    """Write ``report.html``, its figures and its tables.

    Parameters
    ----------
    *runs : Run or path
        Several runs are compared on one page. If their data sets differ, their methods are ranked.
    out : path
        The folder to write to: by default the run's own, or ``comparison`` for several runs.
    metric : str
        The metric to rank by, as in ``rank``, and to chart against the number of features.
    rank : str
        What to rank: ``selector``, ``model``, or by default each ``method``.

    Returns
    -------
    Path
        The path of ``report.html``.

    Examples
    --------
    >>> import gpu_ids
    >>> run = gpu_ids.bench(select=[], models="knn", sample=500)
    >>> gpu_ids.write_report(run, out="page").name
    'report.html'
    """
    from gpu_ids.report.render.page import write_page

    records = _load_all(runs)
    if not records:
        raise InputError("no run was given. Name a run folder.")
    default_folder = "comparison" if len(records) > 1 else records[0].folder
    folder = out or default_folder
    if folder is None:
        raise InputError("this run has no folder yet. Give out=.")
    return write_page(
        records, as_path("--out", folder), ranking_if_any(records, metric, rank), metric
    )


def rank(*runs: Run | PathLike, metric: str | None = None, by: str = "method") -> Ranking:
    """Rank the methods that runs on different data sets share, and test the differences.

    Parameters
    ----------
    *runs : Run or path
        Runs on the same flows count as one data set.
    metric : str
        A column of their summaries, such as ``accuracy``, ``mcc`` or ``roc_auc``. By default it is
        ``f1``, or the recall at ``max_fpr`` if all the runs have the same ``max_fpr``.
    by : str
        ``selector`` compares the selectors under the same models and at the same sizes. ``model``
        compares the models on the same selections. ``method`` ranks every combination.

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
    return rank_methods(by_data_set(_load_all(runs)), metric, by)


def _load_all(runs: Sequence[Run | PathLike]) -> list[RunRecord]:
    return [run if isinstance(run, RunRecord) else load_run(run) for run in runs]
