"""Choose the model and subset to recommend, from a study's summary. Times play no part.

A detector's *skill* is its recall minus its false-positive rate, also known as Youden's J.
"""

import numpy as np
import pandas as pd

from gpu_ids.judge.comparison import NO_THRESHOLD
from gpu_ids.judge.verdict import CLOSE, GOOD
from gpu_ids.study_options import BASELINE, Study

USEFUL_AUC = 0.6
"""The least ROC AUC of a detector that is recommended at all."""
USEFUL_SKILL = 0.1
"""The least skill of a detector that is recommended at all."""
USEFUL_STANDARD_ERRORS = 3
"""Skill must exceed 0 by this many standard errors, since the best of many is being picked."""
WEAK_RECALL = 0.7
"""A detector with less recall than this is reported as weak."""
WEAK_FPR = 0.05
"""A detector with a higher false-positive rate than this is reported as weak."""
RANKS_WELL_AUC = 0.8
"""A model with this ROC AUC may be useful at another threshold, even if it is useless at 0.5."""


def with_skill(summary: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The summary's rows that have a result, with the rates to expect from each once exported.

    ``working_recall`` and ``working_fpr`` are the rates measured as deployed, if there are any;
    otherwise those on the test's ROC curve at the budget; otherwise the model's own. ``skill`` is
    their difference. ``tested_attacks`` and ``tested_benign`` count the rows in one pass over the
    test rows.
    """
    rows = summary[summary.folds_ok > 0]
    recall, fpr = rows.attack_recall, rows.fpr
    if study.max_fpr:
        recall = rows.matched_recall.fillna(recall)
        fpr = fpr.where(rows.matched_recall.isna(), rows.matched_fpr)
    recall, fpr = rows.deployed_recall.fillna(recall), rows.deployed_fpr.fillna(fpr)
    # The summary's counts are means over the fits, and one pass takes every fold once.
    fits_a_pass = 1 if study.single_split else (rows.folds_ok / (study.repeats or 1)).clip(1)
    return rows.assign(
        working_recall=recall,
        working_fpr=fpr,
        skill=recall - fpr,
        tested_attacks=(rows.tp + rows.fn) * fits_a_pass,
        tested_benign=(rows.fp + rows.tn) * fits_a_pass,
    )


def best_model(summary: pd.DataFrame, study: Study) -> str | None:
    """One backend's best model on all features; None, if none is usefully above chance.

    Skills within one standard error of the highest are a tie, which goes to the fewest errors. A
    model that was tested on a sample must lead the others by two, since luck could put it ahead.
    """
    rows = with_skill(summary, study)
    full = rows[(rows.selection == BASELINE) & _is_useful(rows)]
    if full.empty:
        return None
    misses = (1 - full.working_recall) * full.tested_attacks
    false_alarms = full.working_fpr * full.tested_benign
    # Each count is taken as Poisson, with one added so that a count of 0 is not certain.
    step = 1 / full.tested_share.astype(float).fillna(1)
    variance = (misses + step) / full.tested_attacks**2
    variance += (false_alarms + step) / full.tested_benign**2
    standard_error = np.sqrt(step * variance)
    is_whole = step == 1
    is_eligible = is_whole | ~(full.skill - 2 * standard_error <= full.skill[is_whole].max())
    tied = is_eligible & (full.skill + standard_error >= full.skill[is_eligible].max())
    return str(full.model[(misses + false_alarms)[tied].idxmin()])


def is_weak(recall: float, fpr: float, study: Study) -> bool:
    """Whether a detector misses too much, or raises too many false alarms, to be called good."""
    return bool(recall < WEAK_RECALL or fpr > max(WEAK_FPR, study.max_fpr or 0))


def ranks_well(baselines: pd.DataFrame, study: Study) -> str | None:
    """A model with a high ROC AUC, which is worth trying with ``--max-fpr`` if that was not set."""
    good = baselines[baselines.roc_auc >= RANKS_WELL_AUC]
    if good.empty or study.max_fpr:
        return None
    return str(good.model.iloc[good.roc_auc.argmax()])


def ranked_subsets(rows: pd.DataFrame, best: str) -> pd.DataFrame:
    """One backend's subsets in order of preference. ``rows`` come from ``with_skill``.

    Rows marked ``usable`` may be recommended, and come first: the cheapest, then the smallest. The
    others follow, starting with the nearest to passing. ``best`` is the best model on all features.
    """
    full = rows[rows.selection == BASELINE].set_index("model")
    subsets = rows[(rows.selection != BASELINE) & rows.delta_recall.notna()]
    is_good = subsets.verdict.isin(GOOD)
    # A selection that still needs every column, as PCA does, is worth using only if it is better.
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
        saves_nothing=~saves,
        distance=subsets.verdict.map({CLOSE: 1, "unclear": 2, "worse": 3}).fillna(0),
        price=subsets.cost.astype(float).where(is_good, 0).fillna(0),
        size=subsets.n_features.where(is_good, 0),
    ).sort_values(
        ["usable", "saves_nothing", "doubtful", "distance", "price", "size", "skill"],
        ascending=[False, True, True, True, True, True, False],
        kind="stable",
    )


def cheaper_choice(candidates: pd.DataFrame, chosen: pd.Series) -> pd.Series | None:
    """The cheapest, then smallest, ``close`` subset under the chosen model, if it saves more."""
    close = candidates[(candidates.verdict == CLOSE) & (candidates.model == chosen.model)]
    if close.empty:
        return None
    close = close.assign(price=close.cost.astype(float).fillna(0))
    cheapest = close.sort_values(["price", "n_features", "misses"], kind="stable").iloc[0]
    chosen_price = 0 if pd.isna(chosen.cost) else chosen.cost
    saves_more = (cheapest.price, cheapest.n_features) < (chosen_price, chosen.n_features)
    return cheapest if saves_more else None


def _is_useful(rows: pd.DataFrame) -> pd.Series:
    """Whether each detector is well above chance, by a pooled two-proportion z test on its
    skill."""
    attacks, benign = rows.tested_attacks, rows.tested_benign
    flagged = (rows.working_recall * attacks + rows.working_fpr * benign) / (attacks + benign)
    standard_error = np.sqrt(flagged * (1 - flagged) * (1 / attacks + 1 / benign))
    is_significant = rows.skill > USEFUL_STANDARD_ERRORS * standard_error
    ranks_badly = rows.roc_auc < USEFUL_AUC  # false where the AUC is undefined
    return (rows.skill >= USEFUL_SKILL) & is_significant & ~ranks_badly
