"""Gather what a study has found so far into a ``Run``."""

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
from gpu_ids.results.run import Run
from gpu_ids.results.summary import SEARCH_COLUMNS, Summariser
from gpu_ids.study import record
from gpu_ids.study.details import gather
from gpu_ids.study.keys import Key, Kind, Subject
from gpu_ids.study.plan import Plan
from gpu_ids.study.search import Search
from gpu_ids.study.workbench import Workbench
from gpu_ids.study_options import BASELINE


def timed_keys(plan: Plan, search: Search | None) -> list[Key]:
    """The cells of ``results.csv``, in order. Selections vary fastest, as they ran."""
    found = search.found if search else None
    if found and found.label in plan.study.select:  # --against has brought that size in already
        found = None
    keys = []
    for fold in plan.first_round:
        for baseline in (subject for subject in plan.subjects if subject.selection == BASELINE):
            subjects = [subject for subject in plan.subjects if subject.baseline == baseline]
            kind = Kind.FIT
            if found and found.model == baseline.model:
                subjects.append(found._replace(backend=baseline.backend))
                kind = Kind.REFIT
            keys += [subject.key(fold, kind) for subject in subjects]
    return keys


def best_model_on(work: Workbench, backend: str) -> str | None:
    """The backend's best model on all features, if any is useful."""
    keys = (key for key in timed_keys(work.plan, None) if key.selection == BASELINE)
    summary, _ = _summarise(work, [key for key in keys if key.backend == backend], {})
    return best_model(summary, work.plan.study)


def build_run(work: Workbench, search: Search | None, state: str, out: Path | None) -> Run:
    plan, keys = work.plan, timed_keys(work.plan, search)
    cells = plan.cells(keys)
    untimed = plan.cells(
        key for key in sorted(plan.outcomes) if not (plan.is_timed(key) or key.columns)
    )
    best_models = {backend: best_model_on(work, backend) for backend in plan.study.backends}
    facts = _facts(work, search, state, cells, untimed)
    results, untimed_results = (results_frame(each, facts.synthetic) for each in (cells, untimed))
    summary, per_class, curve = (
        frame.assign(synthetic=facts.synthetic)
        for frame in (*_summarise(work, keys, best_models), _search_curve(work, search))
    )
    run = Run(
        results, summary, per_class, facts, curve, untimed_results, out, gather(plan, keys, cells)
    )
    return replace(run, facts=replace(facts, recommendations=recommend(run, plan.table)))


def _summarise(
    work: Workbench, keys: list[Key], best_models: dict[str, str | None]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    plan = work.plan
    subjects = {key.subject.configuration: key.subject for key in keys}

    def further_columns(configuration: Configuration) -> dict[str, Any]:
        subject = subjects[configuration]
        return _as_deployed(work, subject, best_models.get(subject.backend))

    return Summariser(
        plan.study, plan.facts.selections, plan.table, plan.folds.first, work.comparer
    ).summarise(
        plan.cells(keys),
        lambda configuration: work.comparison(subjects[configuration]),
        further_columns,
    )


def _as_deployed(work: Workbench, subject: Subject, best: str | None) -> dict[str, Any]:
    """The summary's columns that say whether a subset holds once deployed, and beside the best
    model. Another model's subset must be as good as that one, or two margins would add up."""
    columns: dict[str, Any] = {}
    if deployed := work.deployed.get(subject):
        columns |= {"deployed_recall": deployed.recall, "deployed_fpr": deployed.fpr}
    found = work.comparison(subject)
    if subject.selection == BASELINE or not (found and found.verdict.name in GOOD):
        return columns
    shortfall = work.deployed_shortfall(subject, subject.baseline)
    if best and best != subject.model:
        best_baseline = subject.baseline._replace(model=best)
        if rival := work.comparison(subject, best_baseline):
            columns["verdict_against_best"] = rival.verdict.name
        shortfall = shortfall or work.deployed_shortfall(subject, best_baseline)
    return columns | {"deployed_shortfall": shortfall or np.nan}


def _search_curve(work: Workbench, search: Search | None) -> pd.DataFrame:
    rows = []
    if search:
        for size, found in search.tried.items():
            subject = search.subject(size)
            cells = work.plan.cells(map(subject.key, work.plan.first_round))
            means = pd.DataFrame(
                [cell.row for cell in cells], columns=["attack_recall", "fpr", "cost"]
            ).mean()
            row = subject.configuration._asdict() | {"n_features": size} | means.to_dict()
            rows.append(row | found.row | _as_deployed(work, subject, None))
    return pd.DataFrame(rows, columns=SEARCH_COLUMNS)


def _facts(
    work: Workbench, search: Search | None, state: str, cells: list[Cell], untimed: list[Cell]
) -> Facts:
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
        most_rounds=work.comparer.rounds[-1],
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
