"""Gather a study's outcomes so far into a ``Run``: its tables, facts and recommendation."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.judge.choice import best_model
from gpu_ids.judge.verdict import GOOD
from gpu_ids.results.cells import Cell, Configuration, results_frame
from gpu_ids.results.facts import Facts, SearchFacts
from gpu_ids.results.recommendation import recommend
from gpu_ids.results.run import RunRecord
from gpu_ids.results.summary import SEARCH_COLUMNS, Summariser
from gpu_ids.study import record
from gpu_ids.study.details import gather_details
from gpu_ids.study.keys import Key, Kind, Subject
from gpu_ids.study.plan import Plan
from gpu_ids.study.search import Search
from gpu_ids.study.workbench import Workbench
from gpu_ids.study_options import BASELINE


def timed_keys(plan: Plan, search: Search | None) -> list[Key]:
    """The keys of the cells of ``results.csv``, in the order in which they ran.

    A model's cells are timed back to back. So if the search found a size, its model's cells are
    those that were fitted again beside it; and so is the baseline of a model that was held back.
    """
    found = search.found if search else None
    if found and found.label in plan.study.select:  # --against has brought that size in already
        found = None
    keys = []
    for fold in plan.first_round:
        for subject in plan.subjects:
            is_searched = bool(found and found.model == subject.model)
            is_refitted = is_searched
            if subject.model == plan.held_back_model:
                is_refitted = subject.selection == BASELINE
            keys.append(subject.key(fold, Kind.REFIT if is_refitted else Kind.FIT))
            is_last = subject.selection == plan.study.selections_for(subject.model)[-1]
            if found and is_searched and is_last:
                keys.append(found._replace(backend=subject.backend).key(fold, Kind.REFIT))
    return keys


def best_model_on(work: Workbench, backend: str) -> str | None:
    """The backend's best model on all features, if any is useful."""
    keys = [
        key for key in work.plan.first_keys if key.selection == BASELINE and key.backend == backend
    ]
    summary, _ = _summarise(work, keys, {})
    return best_model(summary, work.plan.study)


def build_run(work: Workbench, search: Search | None, state: str, out: Path | None) -> RunRecord:
    """The run as it stands. ``state`` is ``finished`` or ``interrupted``."""
    plan = work.plan
    # An interrupted run may have only the first fit of a cell that was to be fitted again.
    keys = [
        key if key in plan.outcomes else key._replace(kind=Kind.FIT)
        for key in timed_keys(plan, search)
    ]
    cells = plan.cells(keys)
    # A fit on a fixed list of columns is only a check or a random draw, and is not stored.
    untimed = plan.cells(
        key for key in sorted(plan.outcomes) if not (plan.is_timed(key) or key.columns)
    )
    best_models = {backend: best_model_on(work, backend) for backend in plan.study.backends}
    summary, per_class = _summarise(work, keys, best_models)
    facts = _facts(work, search, state, cells, untimed)
    run = RunRecord(
        results=results_frame(cells, facts.synthetic),
        summary=summary.assign(synthetic=facts.synthetic),
        per_class=per_class.assign(synthetic=facts.synthetic),
        facts=facts,
        search=_search_table(work, search).assign(synthetic=facts.synthetic),
        untimed=results_frame(untimed, facts.synthetic),
        folder=out,
        details=gather_details(plan, keys, cells),
    )
    return replace(run, facts=replace(facts, recommendations=recommend(run, plan.table)))


def _summarise(
    work: Workbench, keys: list[Key], best_models: dict[str, str | None]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The summary and the per-class table of those cells, given each backend's best model."""
    plan = work.plan
    subjects = {key.subject.configuration: key.subject for key in keys}

    def further_columns(configuration: Configuration) -> dict[str, Any]:
        subject = subjects[configuration]
        return _deployment_columns(work, subject, best_models.get(subject.backend))

    folds = {model: plan.first_folds_for(model) for model in plan.study.models}
    summariser = Summariser(plan.study, plan.facts.selections, plan.table, folds, work.comparer)
    return summariser.summarise(
        plan.cells(keys),
        lambda configuration: work.comparison(subjects[configuration]),
        further_columns,
    )


def _deployment_columns(work: Workbench, subject: Subject, best: str | None) -> dict[str, Any]:
    """The columns that say whether a subset still passes once deployed.

    A subset under another model than the ``best`` is also compared with the best model on all
    features. Otherwise the loss from the model and the loss from the subset could add up.
    """
    columns: dict[str, Any] = {}
    if deployed := work.deployed.get(subject):
        columns |= {"deployed_recall": deployed.recall, "deployed_fpr": deployed.fpr}
    found = work.comparison(subject)
    if subject.selection == BASELINE or not (found and found.verdict.name in GOOD):
        return columns
    shortfall = work.deployed_shortfall(subject, subject.baseline)
    if best and best != subject.model:
        best_baseline = subject.baseline._replace(model=best)
        if against_best := work.comparison(subject, best_baseline):
            columns["verdict_against_best"] = against_best.verdict.name
        shortfall = shortfall or work.deployed_shortfall(subject, best_baseline)
    return columns | {"deployed_shortfall": shortfall or np.nan}


def _search_table(work: Workbench, search: Search | None) -> pd.DataFrame:
    """The table ``search.csv``, with a row for each size that was tried."""
    rows = []
    if search:
        for size, found in search.tried.items():
            subject = search.subject(size)
            cells = work.plan.cells(map(subject.key, work.plan.first_round))
            means = pd.DataFrame(
                [cell.row for cell in cells], columns=["attack_recall", "fpr", "cost"]
            ).mean()
            row = subject.configuration._asdict() | {"n_features": size} | means.to_dict()
            rows.append(row | found.row | _deployment_columns(work, subject, None))
    return pd.DataFrame(rows, columns=SEARCH_COLUMNS)


def _facts(
    work: Workbench, search: Search | None, state: str, cells: list[Cell], untimed: list[Cell]
) -> Facts:
    """The facts from the start of the run, with what has been learned since."""
    plan = work.plan
    done = {key: outcome.value for key, outcome in plan.outcomes.items() if outcome.value}
    notes = [*plan.facts.notes, *(note for cell in cells for note in cell.notes)]
    notes += [
        f"{key.model} on {key.subject.label} {outcome.status} in an untimed fit, which was then "
        f"done without: {outcome.reason}"
        for key, outcome in sorted(plan.outcomes.items())
        if key.model and not plan.is_timed(key) and outcome.status != "ok"
    ]
    selections = dict(plan.facts.selections)
    if search and search.found:
        selections.setdefault(search.found.label, plan.selection(search.found).description)
    return replace(
        plan.facts,
        state=state,
        ended=record.now(),
        selections=selections,
        cleaning=[
            record.cleaning(plan.table, fold, backend, done[key])
            for fold in plan.folds.first
            for backend in plan.study.backends
            if (key := Key(Kind.CLEAN, fold.number, backend)) in done
        ],
        notes=list(dict.fromkeys(notes)),
        compile_s=sum(value.compile_s for value in done.values()),
        upload_s=sum(outcome.upload_s for outcome in plan.outcomes.values()),
        most_rounds=work.comparer.check_after[-1],
        untimed_cells=len(untimed),
        search=_search_facts(plan, search) if search else None,
    )


def _search_facts(plan: Plan, search: Search) -> SearchFacts:
    return SearchFacts(
        backend=search.backend,
        model=search.model,
        sizes=list(search.tried),
        as_good_from=min(search.as_good, default=None),
        worse_at=search.worse_at,
        selection=search.found.label if search.found else None,
        within_margins_from=min(search.within_margins, default=None),
        features=[plan.table.names[j] for j in search.columns],
    )
