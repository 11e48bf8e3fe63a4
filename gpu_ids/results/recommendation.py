"""Which model and features to use. No time enters into it, so a seed decides it on any machine."""

from typing import Any

import numpy as np
import pandas as pd

from gpu_ids.evaluation.classes import LOST
from gpu_ids.evaluation.verdict import GOOD
from gpu_ids.results.advice import (
    KEEP_ALL,
    NO_DETECTOR,
    ONE_FIT,
    REDUCE,
    Loss,
    Recommendation,
    Saving,
    Savings,
)
from gpu_ids.results.cells import KEY
from gpu_ids.results.files import split_list
from gpu_ids.results.run import Run
from gpu_ids.study_options import BASELINE, Study

USEFUL_AUC = 0.6
USEFUL_SKILL = 0.1
"""Recall less the false-positive rate."""
SURE = 3
"""Standard errors by which that must pass 0, since the best of many configurations is taken."""


def with_skill(summary: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The rows with a result, and where each works: at its own threshold, or at the budget."""
    rows = summary[summary.folds_ok > 0]
    at_budget = rows.matched_recall, rows.matched_fpr
    recall, fpr = at_budget if study.max_fpr else (rows.attack_recall, rows.fpr)
    return rows.assign(working_recall=recall, working_fpr=fpr, skill=recall - fpr)


def best_model(summary: pd.DataFrame, study: Study) -> str | None:
    """Of one backend's, on all features; None, if none is usefully above chance."""
    rows = with_skill(summary, study)
    full = rows[(rows.selection == BASELINE) & _is_useful(rows, study)]
    return str(full.model[full.skill.idxmax()]) if len(full) else None


def recommend(run: Run) -> list[Recommendation]:
    """For each backend that has a result on all features, with scikit-learn's last."""
    facts = run.facts
    rows = with_skill(run.summary, facts.study).dropna(subset="skill")
    # Each fit of a random subset has features of its own, so there is no list to advise.
    rows = rows[[not facts.selections[label].is_random for label in rows.selection]]
    return [
        _for_backend(run, rows[rows.backend == backend])
        for backend in facts.study.leading_backends
        if len(rows) and ((rows.backend == backend) & (rows.selection == BASELINE)).any()
    ]


def _is_useful(rows: pd.DataFrame, study: Study) -> pd.Series:
    passes = np.where(study.single_split, 1, (rows.folds_ok / (study.repeats or 1)).clip(1))
    attacks, benign = (rows.tp + rows.fn) * passes, (rows.fp + rows.tn) * passes
    flagged = (rows.working_recall * attacks + rows.working_fpr * benign) / (attacks + benign)
    error = np.sqrt(flagged * (1 - flagged) * (1 / attacks + 1 / benign))
    return (rows.skill >= USEFUL_SKILL) & (rows.skill > SURE * error) & ~(rows.roc_auc < USEFUL_AUC)


def _for_backend(run: Run, rows: pd.DataFrame) -> Recommendation:
    study, full = run.facts.study, rows[rows.selection == BASELINE].set_index("model", drop=False)
    useful = best_model(rows, study)
    best = full.loc[[useful or full.skill.idxmax()]].iloc[0]
    ranked = _ranked(rows[(rows.selection != BASELINE) & rows.delta_recall.notna()], full)
    best_subsets = dict(ranked.drop_duplicates("model")[["model", "selection"]].to_numpy())
    usable = ranked[ranked.usable & _is_useful(ranked, study)]
    rivals = (row for _, row in usable.iterrows() if _rivals(run, row, best))
    chosen = next(rivals, best if useful else None)
    outcome = NO_DETECTOR if chosen is None else KEEP_ALL if chosen is best else REDUCE
    findings = [
        found.message
        for found in run.facts.audit.findings
        if found.severity == "serious" or (outcome == NO_DETECTOR and found.check == "shift")
    ]
    model = best.model if chosen is None else chosen.model
    sizes = [
        *ranked.n_features[ranked.model == model],
        *run.search.n_features[run.search.model == model],
    ]
    common: dict[str, Any] = {
        "backend": best.backend,
        "outcome": outcome,
        "features_from": ONE_FIT,
        "sizes_tried": sorted({round(k) for k in sizes if k < full.n_features[model]}),
        "findings": findings,
        "best_model": best.model,
        "best_subsets": best_subsets,
    }
    if chosen is None:
        common |= dict.fromkeys(("model", "selection", "recall", "fpr", "lost", "saved"))
        return Recommendation(**common, features=[])
    if outcome == REDUCE:
        best_subsets[model] = chosen.selection
    return Recommendation(
        **common,
        model=model,
        selection=chosen.selection,
        features=typical_features(run.results, chosen),
        recall=chosen.working_recall,
        fpr=chosen.working_fpr,
        lost=_loss(chosen) if outcome == REDUCE else None,
        saved=_savings(run, chosen, full.loc[[model]].iloc[0]) if outcome == REDUCE else None,
    )


def _ranked(subsets: pd.DataFrame, full: pd.DataFrame) -> pd.DataFrame:
    """The usable ones first, from the cheapest and smallest; then the others, from the closest."""
    is_good = subsets.verdict.isin(GOOD)
    # One that still needs every column, as PCA does, has to be better to be worth using.
    saves = subsets.n_features < subsets.model.map(full.n_features).astype(float)
    usable = is_good & subsets.lost_attacks.isna() & (subsets.threshold != "none")
    return subsets.assign(
        usable=usable & (saves | (subsets.verdict == "better")),
        doubtful=~is_good,
        whole=~saves,
        worse=subsets.verdict == "worse",
        price=subsets.cost.astype(float).where(is_good, 0).fillna(0),
        size=subsets.n_features.where(is_good, 0),
    ).sort_values(
        ["usable", "whole", "doubtful", "worse", "price", "size", "skill"],
        ascending=[False, True, True, True, True, True, False],
        kind="stable",
    )


def _rivals(run: Run, subset: pd.Series, best: pd.Series) -> bool:
    """Whether it may stand in for the best model on all features. Another model's subset must be
    within the margins of that one itself, or two margins would add up."""
    if subset.model == best.model:
        return True
    if subset.verdict == "better" and subset.skill > best.skill:
        return True
    study = run.facts.study
    ours, theirs = (
        _of(run.per_class, row).set_index(["level", "class"]).pipe(_class_recalls)
        for row in (subset, best)
    )
    return bool(
        subset.working_recall >= best.working_recall - study.margin
        and subset.working_fpr <= best.working_fpr + study.fpr_margin
        and not (theirs - ours >= LOST).any()
    )


def _class_recalls(classes: pd.DataFrame) -> pd.Series:
    return classes.judged_recall.fillna(classes.recall)


def _of(frame: pd.DataFrame, row: pd.Series) -> pd.DataFrame:
    return frame[(frame[KEY] == row[KEY]).all(axis=1)]


def typical_features(results: pd.DataFrame, row: pd.Series) -> list[str]:
    """The list of that row's most typical fit. A vote could keep two twins, or neither."""
    cells = _of(results, row)
    lists = [split_list(cell) for cell in cells.features[cells.status == "ok"]]
    sets = [set(each) for each in lists]
    return lists[int(np.argmin([sum(len(one ^ other) for other in sets) for one in sets]))]


def _loss(row: pd.Series) -> Loss:
    is_matched = pd.notna(row.delta_matched_recall)
    name = "delta_matched_recall" if is_matched else "delta_recall"
    lost, at_least, at_most = (0 - row[name + end] for end in ("", "_high", "_low"))
    at_fpr, threshold = (row.matched_fpr, row.threshold) if is_matched else (None, "kept")
    return Loss(lost, at_least, at_most, at_fpr, row.verdict, threshold)


def _savings(run: Run, reduced: pd.Series, full: pd.Series) -> Savings:
    def saving(before: float, after: float, name: str = "") -> Saving:
        ends = (reduced.get(name + end) for end in ("_low", "_high"))
        return Saving(before, after, 1 - after / before, *(None if pd.isna(e) else e for e in ends))

    def stage(name: str, without_preparing: str) -> Saving:
        column = f"{name}_s" if pd.notna(reduced[f"{name}_s"]) else without_preparing
        return saving(full[column], reduced[column], f"{name}_saved")

    latencies = {
        tuple(entry[key] for key in KEY): entry["batches"][0]["median_s"]
        for entry in run.details.get("models", ())
        if entry.get("batches")
    }
    before, after = (latencies.get(tuple(row[KEY])) for row in (full, reduced))
    one_flow = saving(before, after) if before and after else None
    stages = stage("train", "fit_s"), stage("score", "predict_s")
    return Savings(*stages, one_flow, reduced.select_s, int(np.nan_to_num(reduced.disturbed)))
