"""``bench`` and ``reproduce``: check the arguments, run a study and write its report."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from gpu_ids.api.keywords import check_keywords, with_keywords
from gpu_ids.api.runs import Run, as_public_run, write_report
from gpu_ids.candidates import Given, Lineup
from gpu_ids.data.costs import read_prices
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.io.sources import PathLike
from gpu_ids.data.labels.class_map import read_class_map
from gpu_ids.errors import InputError
from gpu_ids.execution.phases import Phases
from gpu_ids.inputs import Flows, Inputs, Names
from gpu_ids.options import SWITCH, TEXT, as_path
from gpu_ids.reading_options import READING_OPTIONS
from gpu_ids.recipes import get_recipe
from gpu_ids.recipes.rerun import rerun
from gpu_ids.results.run import RunRecord
from gpu_ids.store.folder import write_facts
from gpu_ids.study.progress import Progress
from gpu_ids.study.runner import Interrupted, Runner, Settings, with_phases
from gpu_ids.study_options import (
    BENIGN_MODELS,
    BENIGN_SELECT,
    DEFAULT_MODELS,
    DEFAULT_SELECT,
    OPTIONS,
    RECIPE_OPTIONS,
    Study,
)


@with_keywords(reading_before="out", study_options=OPTIONS)
def bench(
    data: Dataset | Flows | None = None,
    *,
    select: Given | None = None,
    models: Given | None = None,
    backends: Names = ("auto",),
    test: Dataset | Flows | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    isolate: bool = False,
    progress: Progress | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Run:
    """Compare feature subsets with all features, for each model and backend.

    The unit of work is a *cell*: one backend, selection and model, fitted and tested on one fold.

    Parameters
    ----------
    data : path, list of paths, DataFrame or Dataset
        The labelled flows. Without them, synthetic flows are used.
    select, models : spec or estimator; a list of them; or a dict of them by label
        A spec is text such as ``"forest:k=10"``. An estimator is any scikit-learn classifier,
        selector, transformer or ``Pipeline``. It is cloned and seeded for each fit. Without
        ``select``, three selectors each choose ten features, and then a search looks for the
        fewest features that detect as well as all.
    backends : name or list of names
        ``auto``, ``rapids``, ``cuda``, ``cpu`` or ``sklearn``.
    test : as ``data``
        Test on these flows, instead of cross-validating.
    {reading options}
    {study options}
    out : path
        Write each cell to this folder as it finishes, and then the report.
    resume : bool
        Finish the run that ``out`` holds.
    scheduler : str
        The address of a Dask cluster to run on; ``local`` starts one.
    isolate : bool
        Run the cells in a second process, as the command does, so that a crash costs one cell.
    progress : function
        It is called with the number of cells done, the total and a description.
    executor : concurrent.futures.Executor
        An executor to run the cells on. It is given cores / ``threads`` cells at once, and
        ``threads`` then defaults to 1.

    Returns
    -------
    Run
        Its ``summary`` has a verdict for each selection and model, and its ``recommendation`` says
        which model and features to use.

    Examples
    --------
    >>> import gpu_ids
    >>> from sklearn.ensemble import ExtraTreesClassifier
    >>> models = {"mine": ExtraTreesClassifier(20), "forest": "random-forest"}
    >>> run = gpu_ids.bench(select="info-gain:k=10", models=models, sample=1000)
    >>> run.summary.model.tolist()
    ['mine', 'mine', 'forest', 'forest']
    """
    check_keywords(bench, options)
    options["classes"], class_map = read_class_map(options.get("classes"))
    options["costs"], price_list = read_prices(options.get("costs"))
    study = _make_study(backends, options)
    study = replace(study, search=select is None, class_map=class_map, price_list=price_list)
    study, lineup = _make_lineup(study, select, models)
    inputs = Inputs.from_keywords(data, test, options)
    settings = _make_settings(out, resume, progress, scheduler, isolate, executor)
    with closing(Runner(study, settings)) as runner, _public_run_if_interrupted():
        return _finish(runner.run(study, lineup, inputs, settings))


@with_keywords(reading_before="out", study_options=RECIPE_OPTIONS)
def reproduce(
    recipe: str,
    data: Dataset | Flows | None = None,
    *,
    test: Dataset | Flows | None = None,
    backend: str = "auto",
    out: PathLike | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    isolate: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Run:
    """Rerun a paper's study twice: with the published procedure, and without its data leaks.

    Parameters
    ----------
    recipe : str
        The name of the paper's recipe, as ``gpu-ids list`` shows it.
    {reading options}
    data, test, out, resume, scheduler, isolate, progress
        These mean the same as in ``bench``. Only ``stacking`` takes a ``test``.
    backend : str
        ``auto``, ``rapids``, ``cuda``, ``cpu`` or ``sklearn``.
    {study options}

    Returns
    -------
    Run
        The leak-free run, with ``as_published`` beside it, and ``tables["comparison"]`` and
        ``tables["claims"]``.

    Examples
    --------
    >>> import gpu_ids
    >>> run = gpu_ids.reproduce("binary-classifiers", sample=400)
    >>> list(run.tables["comparison"])
    ['item', 'metric', 'published', 'as_published', 'leak_free']
    """
    check_keywords(reproduce, options)
    study = _make_study(backend, options)
    inputs = Inputs.from_keywords(data, test, options)
    settings = _make_settings(out, resume, progress, scheduler, isolate)
    paper = get_recipe(TEXT.check("recipe", recipe))
    with _public_run_if_interrupted():
        return _finish(rerun(paper, study, inputs, settings))


def _make_study(backends: Any, options: dict[str, Any]) -> Study:
    study_options = {name: value for name, value in options.items() if name not in READING_OPTIONS}
    margins_given = "margin" in options or "fpr_margin" in options
    return Study(backends=backends, margins_given=margins_given, **study_options)


def _make_settings(
    out: Any, resume: Any, progress: Any, scheduler: Any, isolate: Any, executor: Any = None
) -> Settings:
    """Check the arguments that say where and how a study runs."""
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function, not {progress!r}.")
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}.")
    return Settings(
        out=None if out is None else as_path("--out", out),
        resume=SWITCH.check("--resume", resume),
        progress=progress,
        scheduler=None if scheduler is None else TEXT.check("--scheduler", scheduler),
        isolate=SWITCH.check("isolate", isolate),
        executor=executor,
    )


def _make_lineup(study: Study, select: Given | None, models: Given | None) -> tuple[Study, Lineup]:
    """Resolve the selections and models to compare, using the defaults where none are given.

    The study is returned too, because its ``against`` option becomes the label of a selection.
    """
    if select is None:
        select = BENIGN_SELECT if study.benign_only else DEFAULT_SELECT
    if models is None:
        models = BENIGN_MODELS if study.benign_only else DEFAULT_MODELS
    lineup = Lineup.of(select, models)
    if study.benign_only:
        lineup.check_benign_only()
    if study.against:
        lineup, label = lineup.with_reference(study.against)
        study = replace(study, against=label)
    return study, lineup


def _finish(record: RunRecord) -> Run:
    """Write the report if the run has a folder, and record how long that took."""
    folder = record.folder
    if folder:
        phases = Phases()
        write_report(as_public_run(record))
        phases.end("report")
        record = with_phases(record, phases)
        write_facts(record.facts, folder)
    return as_public_run(record)


@contextmanager
def _public_run_if_interrupted() -> Iterator[None]:
    """Make the partial results that Ctrl-C leaves a ``Run`` too, so that they can be saved."""
    try:
        yield
    except Interrupted as interruption:
        interruption.run = as_public_run(interruption.run)
        raise
