"""Run a study of your own, or a paper's."""

from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from typing import Any

from gpu_ids.api.keywords import as_settings, as_study, taking
from gpu_ids.api.runs import write_report
from gpu_ids.candidates import Given, Lineup
from gpu_ids.data.costs import read_prices
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.io.sources import PathLike
from gpu_ids.data.labels.class_map import read_class_map
from gpu_ids.execution.phases import Phases
from gpu_ids.inputs import Flows, Inputs, Names, as_choices
from gpu_ids.options import TEXT
from gpu_ids.recipes import get_recipe
from gpu_ids.recipes.rerun import rerun
from gpu_ids.results.run import Run
from gpu_ids.store.folder import write_facts
from gpu_ids.study.progress import Progress
from gpu_ids.study.runner import Runner, with_phases
from gpu_ids.study_options import (
    BENIGN_MODELS,
    BENIGN_SELECT,
    DEFAULT_MODELS,
    DEFAULT_SELECT,
    OPTIONS,
    RECIPE_OPTIONS,
    Study,
)


@taking(OPTIONS)
def bench(
    data: Dataset | Flows | None = None,
    *,
    select: Given | None = None,
    models: Given | None = None,
    backends: Names = ("auto",),
    test: Dataset | Flows | None = None,
    label: str | None = None,
    benign: Names = (),
    keep: Names = (),
    drop: Names = (),
    attack: Names = (),
    nominal: Names = (),
    columns: Names = (),
    label_from_name: bool = False,
    out: PathLike | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    isolate: bool = False,
    progress: Progress | None = None,
    executor: Executor | None = None,
    **options: Any,
) -> Run:
    """Compare each selection with all features, under each model, on each backend.

    Parameters
    ----------
    data : path, list of paths, DataFrame or Dataset
        The labelled flows. Without them, synthetic flows are used.
    select, models : spec or estimator; a list of them; or a dict of them by label
        A spec is text such as ``"forest:k=10"``. An estimator is any scikit-learn classifier,
        selector, transformer or ``Pipeline``. It is cloned and seeded for each fit. Without
        ``select``, three selections of ten run, then a search for the fewest that are as good.
    backends : name or list of names
        ``auto``, ``rapids``, ``cuda``, ``cpu`` or ``sklearn``.
    test : as ``data``
        Test on these flows, instead of cross-validating.
    label, benign, keep, drop, attack, nominal, columns, label_from_name
        As for ``load``.
    {options}
    out : path
        Write each cell to this folder as it finishes, and then the report.
    resume : bool
        Finish the run that ``out`` holds.
    scheduler : str
        The address of a Dask cluster to run on; ``local`` starts one.
    isolate : bool
        Run the cells in a second process, as the command does, so that a crash costs one cell.
    progress : function
        Called with the cells done, the cells in all and a description.
    executor : concurrent.futures.Executor
        Runs the cells, as many at once as it has workers.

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
    options["classes"], class_map = read_class_map(options.get("classes"))
    options["costs"], price_list = read_prices(options.get("costs"))
    study = as_study(bench, backends, options)
    study = replace(study, search=select is None, class_map=class_map, price_list=price_list)
    study, lineup = _lined_up(study, select, models)
    inputs = Inputs(data, test, as_choices(locals()))
    settings = as_settings(out, resume, progress, scheduler, isolate, executor)
    with closing(Runner(study, settings)) as runner:
        return _reported(runner.run(study, lineup, inputs, settings))


@taking(RECIPE_OPTIONS)
def reproduce(
    recipe: str,
    data: Dataset | Flows | None = None,
    *,
    test: Dataset | Flows | None = None,
    backend: str = "auto",
    label: str | None = None,
    benign: Names = (),
    keep: Names = (),
    drop: Names = (),
    attack: Names = (),
    nominal: Names = (),
    columns: Names = (),
    label_from_name: bool = False,
    out: PathLike | None = None,
    resume: bool = False,
    scheduler: str | None = None,
    isolate: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Run:
    """Rerun a paper, as it was published and without leaks.

    Parameters
    ----------
    recipe : str
        Its name in ``gpu-ids list``.
    label, benign, keep, drop, attack, nominal, columns, label_from_name
        As for ``load``.
    data, test, out, resume, scheduler, isolate, progress
        As for ``bench``. Only ``stacking`` takes a ``test``.
    backend : str
        ``auto``, ``rapids``, ``cuda``, ``cpu`` or ``sklearn``.
    {options}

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
    study, inputs = (
        as_study(reproduce, backend, options),
        Inputs(data, test, as_choices(locals())),
    )
    settings = as_settings(out, resume, progress, scheduler, isolate)
    return _reported(rerun(get_recipe(TEXT.check("recipe", recipe)), study, inputs, settings))


def _lined_up(study: Study, select: Given | None, models: Given | None) -> tuple[Study, Lineup]:
    usual = (
        (BENIGN_SELECT, BENIGN_MODELS) if study.benign_only else (DEFAULT_SELECT, DEFAULT_MODELS)
    )
    lineup = Lineup.of(
        usual[0] if select is None else select, usual[1] if models is None else models
    )
    if study.benign_only:
        lineup.check_benign_only()
    if study.against:
        lineup, label = lineup.with_reference(study.against)
        study = replace(study, against=label)
    return study, lineup


def _reported(run: Run) -> Run:
    if not (folder := run.folder):
        return run
    phases = Phases()
    write_report(run)
    phases.end("report")
    run = with_phases(run, phases)
    write_facts(run.facts, folder)
    return run
