"""Runs in folders, and their reports."""

from pathlib import Path

from gpu_ids.api.keywords import as_path
from gpu_ids.data.sources import PathLike
from gpu_ids.errors import InputError
from gpu_ids.results.folder import read_run
from gpu_ids.results.run import Run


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


def write_report(*runs: Run | PathLike, out: PathLike | None = None) -> Path:
    """Write ``report.html``, its figures and its tables.

    Parameters
    ----------
    *runs : Run or path
        Several are shown side by side.
    out : path
        The folder to write to: by default the one run's, or for several ``comparison``.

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
    from gpu_ids.report.page import write_page

    found = [run if isinstance(run, Run) else load_run(run) for run in runs]
    if not found:
        raise InputError("no run was given. Name a run folder.")
    folder = out or ("comparison" if found[1:] else found[0].folder)
    if folder is None:
        raise InputError("this run has no folder yet. Give out=.")
    return write_page(found, as_path("--out", folder))
