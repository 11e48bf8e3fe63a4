"""Build a run's recommendation around the configuration that ``judge.choice`` picks."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.data.layouts.needs import unneeded_groups
from gpu_ids.evaluation.selections import most_typical_first
from gpu_ids.judge import choice
from gpu_ids.judge.bounds import rule_of_three
from gpu_ids.judge.classes import FEWEST_FOR_SCORES, MOSTLY_MISSED_BELOW
from gpu_ids.pipeline.table import Table
from gpu_ids.results.advice import (
    KEEP_ALL,
    NO_DETECTOR,
    ONE_FIT,
    REDUCE,
    UNGROUPED,
    Cheaper,
    Loss,
    Recommendation,
    Saving,
    Savings,
)
from gpu_ids.results.cells import KEY
from gpu_ids.results.files import split_list
from gpu_ids.results.run import RunRecord
from gpu_ids.study_options import BASELINE


def recommend(run: RunRecord, table: Table | None = None) -> list[Recommendation]:
    """A recommendation for each backend with a result on all features, with scikit-learn's last.

    The ``table`` of flows is needed only to say what the features need and cost.
    """
    facts = run.facts
    rows = choice.with_skill(run.summary, facts.study).dropna(subset="skill")
    # Each fit of a random subset has features of its own, so there is no list to advise.
    rows = rows[[not facts.selections[label].is_random for label in rows.selection]]
    found = [
        with_cautions(run, _for_backend(run, rows[rows.backend == backend]))
        for backend in facts.study.leading_backends
        if len(rows) and ((rows.backend == backend) & (rows.selection == BASELINE)).any()
    ]
    return [with_features(advice, advice.features, table) for advice in found] if table else found


def with_features(advice: Recommendation, features: list[str], table: Table) -> Recommendation:
    """The recommendation with that list of features, and what a sensor must collect and pay."""
    if not features:
        return advice
    needs = defaultdict(list)
    if table.needs:
        for name in features:
            needs[table.needs.get(name, UNGROUPED)].append(name)
    advice = replace(
        advice, features=features, needs=dict(needs), frees=unneeded_groups(features, table.needs)
    )
    if not table.costs:
        return advice
    cost = table.costs.of(map(table.names.index, features))
    return replace(advice, cost=cost, cost_full=table.costs.of(range(len(table.names))))


def with_cautions(run: RunRecord, advice: Recommendation) -> Recommendation:
    """The recommendation with its caveats: weakness, audit findings, missed and tiny classes."""
    is_weak = advice.recall is not None and choice.is_weak(
        advice.recall, advice.fpr or 0, run.facts.study
    )
    findings = [
        found.message
        for found in run.facts.audit.findings
        if found.severity == "serious" or (found.check == "shift" and (is_weak or not advice.model))
    ]
    classes = _rows_of(run.per_class, advice.backend, BASELINE, advice.model)
    classes = classes[classes.level == "class"].sort_values("rows", ascending=False, kind="stable")
    recalls = dict(zip(classes["class"], classes.judged_recall.fillna(classes.recall), strict=True))
    missed = {name: recall for name, recall in recalls.items() if recall < MOSTLY_MISSED_BELOW}
    too_few = [
        name
        for name in classes["class"][classes.distinct_rows < FEWEST_FOR_SCORES]
        if name not in missed
    ]
    return replace(advice, weak=is_weak, findings=findings, mostly_missed=missed, too_few=too_few)


def typical_features(cells: pd.DataFrame, row: pd.Series) -> list[str]:
    """The features of the configuration's most typical fit: the one most like its other fits."""
    fits = _rows_of(cells, *row[KEY])
    lists = [tuple(split_list(cell)) for cell in fits.features[fits.status == "ok"]]
    return list(most_typical_first(lists)[0])


def _for_backend(run: RunRecord, rows: pd.DataFrame) -> Recommendation:
    """The recommendation from one backend's rows of the summary."""
    study = run.facts.study
    full = rows[rows.selection == BASELINE].set_index("model", drop=False)
    useful_model = choice.best_model(rows, study)
    best = full.loc[[useful_model or full.skill.idxmax()]].iloc[0]
    ranked = choice.ranked_subsets(rows, best.model)
    best_subsets = dict(ranked.drop_duplicates("model")[["model", "selection"]].to_numpy())
    if ranked.usable.any():
        outcome = REDUCE
        chosen = ranked.iloc[0]
    else:
        outcome = KEEP_ALL if useful_model else NO_DETECTOR
        chosen = best
    searched = run.search[run.search.model == chosen.model]
    sizes = [*ranked.n_features[ranked.model == chosen.model], *searched.n_features]
    common: dict[str, Any] = {
        "backend": best.backend,
        "outcome": outcome,
        "features_from": ONE_FIT,
        "sizes_tried": sorted({round(k) for k in sizes if k < full.n_features[chosen.model]}),
        "findings": [],
        "best_model": best.model,
        "best_subsets": best_subsets,
    }
    if outcome == NO_DETECTOR:
        common |= dict.fromkeys(("model", "selection", "recall", "fpr", "lost", "saved"))
        return Recommendation(**common, features=[], ranks_well=choice.ranks_well(full, study))
    is_reduced = outcome == REDUCE
    baseline = full.loc[[chosen.model]].iloc[0]
    if is_reduced:
        best_subsets[chosen.model] = chosen.selection
    return Recommendation(
        **common,
        model=chosen.model,
        selection=chosen.selection,
        features=_features(run, chosen),
        recall=chosen.working_recall,
        fpr=chosen.working_fpr,
        lost=_loss(chosen) if is_reduced else None,
        saved=_savings(run, chosen, baseline) if is_reduced else None,
        cheaper=_cheaper(run, ranked, chosen),
        precision=_precision(run, chosen),
        export_max_fpr=_export_budget(run),
    )


def _rows_of(frame: pd.DataFrame, backend: str, selection: str, model: str | None) -> pd.DataFrame:
    return frame[
        (frame.backend == backend) & (frame.selection == selection) & (frame.model == model)
    ]


def _features(run: RunRecord, row: pd.Series) -> list[str]:
    """The list that the search checked, if it found this row; or else the most typical fit's."""
    search = run.facts.search
    if search and search.features:
        found = [search.backend, search.selection, search.model]
        if found == list(row[KEY]):
            return search.features
    cells = run.results if row.selection in run.facts.selections else run.untimed
    return typical_features(cells, row)


def _cheaper(run: RunRecord, subsets: pd.DataFrame, chosen: pd.Series) -> Cheaper | None:
    """A ``close`` subset that saves more than the chosen one, from the study or its search."""
    search = run.facts.search
    candidates = [subsets]
    if search and search.within_margins_from and search.backend == chosen.backend:
        candidates.append(run.search[run.search.n_features >= search.within_margins_from])
    found = choice.cheaper_choice(pd.concat(candidates, ignore_index=True), chosen)
    if found is None:
        return None
    is_from_summary = pd.notna(found.folds_ok)  # the search's rows lack that column
    return Cheaper(
        selection=found.selection,
        features=typical_features(run.results if is_from_summary else run.untimed, found),
        false_alarms=found.false_alarms,
        misses=found.misses,
        false_alarms_full=found.false_alarms_full,
        misses_full=found.misses_full,
        class_shortfall=None if pd.isna(found.class_shortfall) else found.class_shortfall,
        cost=None if pd.isna(found.cost) else found.cost,
    )


def _precision(run: RunRecord, row: pd.Series) -> float | None:
    """The precision to expect at the user's share of attacks, by Bayes' rule.

    If no false alarm was seen, their rate is taken at its 95% upper bound.
    """
    if not (share := run.facts.study.attack_share):
        return None
    fpr = row.working_fpr or rule_of_three(round(row.tested_benign))
    return row.working_recall * share / (row.working_recall * share + fpr * (1 - share))


def _export_budget(run: RunRecord) -> float | None:
    """The lowest budget that the training flows can show, if the study's own is below it.

    Either budget puts the threshold above every benign score.
    """
    budget = run.facts.study.max_fpr
    benign = run.facts.training_benign
    if not (budget and benign):
        return None
    lowest = min(rule_of_three(benign), 0.9)
    if budget >= lowest:
        return None
    step = 10 ** (math.floor(math.log10(lowest)) - 1)  # round up to two significant digits
    return round(math.ceil(lowest / step) * step, 12)


def _loss(row: pd.Series) -> Loss:
    if pd.notna(row.delta_matched_recall):
        change, at_fpr, threshold = "delta_matched_recall", row.matched_fpr, row.threshold
    else:  # no comparison at equal false-positive rates is stored, so use the one at 0.5
        change, at_fpr, threshold = "delta_recall", None, "kept"
    # A loss is a negated change. Subtracting from 0 avoids -0.0.
    return Loss(
        recall=0 - row[change],
        at_least=0 - row[f"{change}_high"],
        at_most=0 - row[f"{change}_low"],
        at_fpr=at_fpr,
        verdict=row.verdict,
        threshold=threshold,
    )


def _savings(run: RunRecord, reduced: pd.Series, full: pd.Series) -> Savings:
    return Savings(
        training=_stage_saving(reduced, full, "train", "fit_s"),
        scoring=_stage_saving(reduced, full, "score", "predict_s"),
        one_flow=_one_flow_saving(run, reduced, full),
        select_s=reduced.select_s,
        disturbed=int(np.nan_to_num(reduced.disturbed)),
    )


def _stage_saving(reduced: pd.Series, full: pd.Series, stage: str, old_column: str) -> Saving:
    """The saving in one stage. An old run has only ``old_column``, which leaves out encoding."""
    column = f"{stage}_s" if pd.notna(reduced[f"{stage}_s"]) else old_column
    low = reduced.get(f"{stage}_saved_low")
    high = reduced.get(f"{stage}_saved_high")
    return Saving(
        full_s=full[column],
        reduced_s=reduced[column],
        share=1 - reduced[column] / full[column],
        low=None if pd.isna(low) else low,
        high=None if pd.isna(high) else high,
    )


def _one_flow_saving(run: RunRecord, reduced: pd.Series, full: pd.Series) -> Saving | None:
    latencies = {
        tuple(entry[key] for key in KEY): entry["batches"][0]["median_s"]
        for entry in run.details.get("models", ())
        if entry.get("batches")
    }
    full_s = latencies.get(tuple(full[KEY]))
    reduced_s = latencies.get(tuple(reduced[KEY]))
    if not (full_s and reduced_s):
        return None
    return Saving(full_s, reduced_s, 1 - reduced_s / full_s)
