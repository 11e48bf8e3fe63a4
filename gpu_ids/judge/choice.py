"""Which model and subset to recommend, from a study's stored verdicts. No time enters into it."""

import numpy as np
import pandas as pd

from gpu_ids.judge.comparison import NO_THRESHOLD
from gpu_ids.judge.verdict import CLOSE, GOOD
from gpu_ids.study_options import BASELINE, Study

USEFUL_AUC = 0.6
USEFUL_SKILL = 0.1
"""The least recall, less the false-positive rate, of a detector that is recommended at all."""
SURE = 3
"""Standard errors by which that must pass 0, since the best of many configurations is taken."""
WEAK_RECALL, WEAK_FPR = 0.7, 0.05
"""A detector with less recall than the first, or more false positives than the second, is weak."""
RANKS_WELL_AUC = 0.8
"""With this ROC AUC, a model that is useless at 0.5 may be useful at another threshold."""


def with_skill(summary: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The rows with a result, and the rates at which each would work once it is exported.

    Where those were not measured, they are read off the test's curve at the budget, or are the
    model's own. ``skill`` is the recall less the false-positive rate, and ``tested_attacks`` and
    ``tested_benign`` count the rows in one pass over the test rows.
    """
    rows = summary[summary.folds_ok > 0]
    recall, fpr = rows.attack_recall, rows.fpr
    if study.max_fpr:
        recall = rows.matched_recall.fillna(recall)
        fpr = fpr.where(rows.matched_recall.isna(), rows.matched_fpr)
    recall, fpr = rows.deployed_recall.fillna(recall), rows.deployed_fpr.fillna(fpr)
    passes = 1 if study.single_split else (rows.folds_ok / (study.repeats or 1)).clip(1)
    return rows.assign(
        working_recall=recall,
        working_fpr=fpr,
        skill=recall - fpr,
        tested_attacks=(rows.tp + rows.fn) * passes,
        tested_benign=(rows.fp + rows.tn) * passes,
    )


def best_model(summary: pd.DataFrame, study: Study) -> str | None:
    """One backend's best model on all features; None, if none is usefully above chance.

    Skills within one standard error of the highest are a tie, which goes to the fewest errors.
    """
    rows = with_skill(summary, study)
    full = rows[(rows.selection == BASELINE) & _is_useful(rows)]
    if full.empty:
        return None
    misses = (1 - full.working_recall) * full.tested_attacks
    false_alarms = full.working_fpr * full.tested_benign
    # Each count is taken as Poisson, with one added so that no error is not certainty.
    error = np.sqrt(
        (misses + 1) / full.tested_attacks**2 + (false_alarms + 1) / full.tested_benign**2
    )
    tied = full.skill + error >= full.skill.max()
    return str(full.model[(misses + false_alarms)[tied].idxmin()])


def is_weak(recall: float, fpr: float, study: Study) -> bool:
    return bool(recall < WEAK_RECALL or fpr > max(WEAK_FPR, study.max_fpr or 0))


def ranks_well(baselines: pd.DataFrame, study: Study) -> str | None:
    """A model whose scores rank the flows well, so that it may be worth a try under a budget."""
    good = baselines[baselines.roc_auc >= RANKS_WELL_AUC]
    return str(good.model.iloc[good.roc_auc.argmax()]) if len(good) and not study.max_fpr else None


def ranked_subsets(rows: pd.DataFrame, best: str) -> pd.DataFrame:
    """One backend's subsets, from ``with_skill``, in order of preference.

    Those marked ``usable`` may be recommended. They come first, from the cheapest and smallest;
    the others follow from the closest.
    """
    full = rows[rows.selection == BASELINE].set_index("model")
    subsets = rows[(rows.selection != BASELINE) & rows.delta_recall.notna()]
    is_good = subsets.verdict.isin(GOOD)
    # One that still needs every column, as PCA does, has to be better to be worth using.
    saves = subsets.n_features < subsets.model.map(full.n_features).astype(float)
    usable = (
        is_good
        & subsets.lost_attacks.isna()
        & (subsets.threshold != NO_THRESHOLD)
        & subsets.deployed_shortfall.isna()
        & (saves | (subsets.verdict == "better"))
        & ((subsets.model == best) | subsets.verdict_against_best.isin(GOOD))
        & _is_useful(subsets)
    )
    return subsets.assign(
        usable=usable,
        doubtful=~is_good,
        whole=~saves,
        distance=subsets.verdict.map({CLOSE: 1, "unclear": 2, "worse": 3}).fillna(0),
        price=subsets.cost.astype(float).where(is_good, 0).fillna(0),
        size=subsets.n_features.where(is_good, 0),
    ).sort_values(
        ["usable", "whole", "doubtful", "distance", "price", "size", "skill"],
        ascending=[False, True, True, True, True, True, False],
        kind="stable",
    )


def cheaper_choice(candidates: pd.DataFrame, chosen: pd.Series) -> pd.Series | None:
    """The cheapest, then smallest, ``close`` subset under the chosen model, if it saves more."""
    close = candidates[(candidates.verdict == CLOSE) & (candidates.model == chosen.model)]
    close = close.assign(price=close.cost.astype(float).fillna(0))
    if close.empty:
        return None
    cheapest = close.sort_values(["price", "n_features", "misses"], kind="stable").iloc[0]
    chosen_price = 0 if pd.isna(chosen.cost) else chosen.cost
    saves_more = (cheapest.price, cheapest.n_features) < (chosen_price, chosen.n_features)
    return cheapest if saves_more else None


def _is_useful(rows: pd.DataFrame) -> pd.Series:
    attacks, benign = rows.tested_attacks, rows.tested_benign
    flagged = (rows.working_recall * attacks + rows.working_fpr * benign) / (attacks + benign)
    error = np.sqrt(flagged * (1 - flagged) * (1 / attacks + 1 / benign))
    return (rows.skill >= USEFUL_SKILL) & (rows.skill > SURE * error) & ~(rows.roc_auc < USEFUL_AUC)
