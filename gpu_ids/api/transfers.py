"""``transfer``: check whether a subset of the features holds from one data set to another."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from gpu_ids.api.keywords import check_keywords, with_keywords
from gpu_ids.api.runs import Run, load_run
from gpu_ids.api.studies import bench
from gpu_ids.candidates import Lineup
from gpu_ids.candidates.lineup import Given
from gpu_ids.data.dataset import Dataset
from gpu_ids.data.io.sources import PathLike
from gpu_ids.data.names import without_endings
from gpu_ids.errors import InputError
from gpu_ids.inputs import Flows, Inputs
from gpu_ids.lite.train.training_data import training_data
from gpu_ids.options import as_path
from gpu_ids.reading_options import READING_OPTIONS
from gpu_ids.results.advice import REDUCE
from gpu_ids.results.run import RunRecord
from gpu_ids.results.transfer import Transfer, transfer_row
from gpu_ids.selection.baselines import Listed
from gpu_ids.study.progress import Progress
from gpu_ids.study_options import RECIPE_OPTIONS, Study

DEFAULT_SELECT = "stepwise:k=10"
DEFAULT_MODEL = "random-forest"
_FROM_THE_RUN = ("scaling", "balance", "balance_by", "benign_only")
"""The options of a run that decide how its model is trained."""


@with_keywords(reading_before="out", study_options=RECIPE_OPTIONS)
def transfer(
    data_sets: Mapping[str, Dataset | Flows] | Iterable[Dataset | Flows] | PathLike,
    *,
    run: Run | PathLike | None = None,
    select: Given | None = None,
    model: Given | None = None,
    backend: str = "auto",
    out: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Transfer:
    """Train on each data set and test on each, with all features and with a subset.

    A data set is tested against itself by cross-validation.

    Parameters
    ----------
    data_sets : list, or dict by name
        Labelled flows with the same columns: each a ``Dataset``, or what ``load`` takes.
    run : Run or path
        Check this run's recommended features and model. Its flows are trained on too, but are never
        tested on, since the features were chosen from them.
    select, model : spec or estimator
        One of each. Without a run, the defaults are ``stepwise:k=10`` and ``random-forest``.
    backend : str
        ``auto``, ``rapids``, ``cuda``, ``cpu`` or ``sklearn``.
    {reading options}
    out : path
        A folder for ``transfer.csv`` and ``tables/transfer.tex``.
    progress : function
        It is called with the number of pairs done, the total and a description.
    {study options}

    Returns
    -------
    Transfer

    Examples
    --------
    >>> import gpu_ids, pandas as pd
    >>> labels = ["benign"] * 50 + ["dos"] * 50
    >>> flows = pd.DataFrame({"bytes": range(100), "flags": [0, 1] * 50, "label": labels})
    >>> sets = {"A": flows, "B": flows.assign(bytes=flows.bytes + 7)}
    >>> gpu_ids.transfer(sets, select="list:bytes", model="knn").table.train.tolist()
    ['A', 'A', 'B', 'B']
    """
    check_keywords(transfer, options)
    folder = None if out is None else as_path("--out", out)
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    record = run if run is None or isinstance(run, RunRecord) else load_run(run)
    if record:
        select = _recommended_list(record) if select is None else select
        model = _recommended_model(record) if model is None else model
        options = _training_options(record.facts.study) | options
    select = DEFAULT_SELECT if select is None else select
    model = DEFAULT_MODEL if model is None else model
    lineup = Lineup.of(select, model)
    if len(lineup.selections) != 2 or len(lineup.models) != 1:
        raise InputError("transfer takes one selection, other than all, and one model.")

    draw = Study(**options).draw
    options.pop("sample", None)
    run_reading = asdict(record.facts.data.options) if record else {}
    tested = _load_each(data_sets, run_reading | reading, draw)
    trained = tested
    notes = []
    if record:
        name = record.data_name + (" (the run)" if record.data_name in tested else "")
        try:
            trained = {name: training_data(record, None)} | tested
        except InputError:
            notes.append(
                "the run's own flows are gone or have changed, so only its list is checked"
            )
    if len(tested) < (1 if record else 2):
        raise InputError("transfer needs two data sets. Give another, or a run with --run.")

    pairs = list(product(trained, tested))
    rows = []
    for done, (train, test) in enumerate(pairs):
        if progress:
            progress(done, len(pairs), f"{train} → {test}")
        other = None if train == test else tested[test]
        study = bench(
            trained[train], test=other, select=select, models=model, backends=backend, **options
        )
        rows.append(transfer_row(train, test, study))
        notes += [f"{train} → {test}: {note}" for note in study.facts.notes if other]
    result = Transfer(
        pd.DataFrame(rows), study.facts.study.models[0], study.facts.study.select[1], notes
    )
    if folder:
        from gpu_ids.report.render.paper_files import write_transfer

        write_transfer(result, study.facts, folder)
    return result


def _recommended_list(run: RunRecord) -> dict[str, Listed]:
    advice = run.recommendation
    if not (advice and advice.outcome == REDUCE and run.is_list_of_features(str(advice.selection))):
        raise InputError("the run recommends no list of features. Give one with --select.")
    return {f"the run's {len(advice.features)} features": Listed(tuple(advice.features))}


def _recommended_model(run: RunRecord) -> str:
    advice = run.recommendation
    described = run.facts.models[advice.model] if advice and advice.model else None
    if not (described and described.is_ours):
        raise InputError("the run recommends no built-in model. Give one with --model.")
    return str(described.spec)


def _training_options(study: Study) -> dict[str, Any]:
    """The options with which a run's model is trained again, and its margins if it had its own."""
    names = list(_FROM_THE_RUN)
    if study.benign_only:  # only there does the budget set the model's own threshold
        names.append("max_fpr")
    if study.margins_given:
        names += ["margin", "fpr_margin"]
    return {name: getattr(study, name) for name in names}


def _load_each(
    given: Any, reading: dict[str, Any], draw: tuple[int, int] | None
) -> dict[str, Dataset]:
    """Read each data set, and key it by the user's name for it, or else by its file's."""
    if isinstance(given, Mapping):
        named = list(given.items())
    elif isinstance(given, list | tuple):
        named = [(None, each) for each in given]
    else:
        named = [(None, given)]
    loaded: dict[str, Dataset] = {}
    for name, flows in named:
        keywords = {} if isinstance(flows, Dataset) else reading
        data = Inputs.from_keywords(flows, None, keywords).load(draw)[0]
        if name is None:
            is_path = isinstance(flows, str | Path)
            name = without_endings(Path(flows if is_path else data.name).name)
        if name in loaded:
            name = f"{name} ({len(loaded) + 1})"
        loaded[str(name)] = data
    return loaded
