"""Which model and subset to use. No time enters into it, so a seed decides it on any machine."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from gpu_ids.candidates import Description
from gpu_ids.study_options import BASELINE, Study

GOOD = ("as-good", "better")


@dataclass(frozen=True)
class Recommendation:
    backend: str
    model: str
    selection: str
    """``all``, where no subset is shown to be as good."""
    best_subsets: dict[str, str]
    """For each model that has one, its best subset, or the closest if none is good."""


def recommend(
    summary: pd.DataFrame, study: Study, selections: Mapping[str, Description]
) -> list[Recommendation]:
    """For each backend, with scikit-learn's last.

    Of the models that detect within the margins of the best, the smallest subset that is as good as
    all features and loses no attack. A random subset is no advice, since each fit has its own.
    """
    rows = summary.assign(skill=summary.attack_recall - summary.fpr).dropna(subset="skill")
    rows = rows[~rows.selection.isin([name for name, each in selections.items() if each.is_random])]
    return [
        _for_backend(backend, rows[rows.backend == backend], study)
        for backend in sorted(study.backends, key="sklearn".__eq__)
        if ((rows.backend == backend) & (rows.selection == BASELINE)).any()
    ]


def _for_backend(backend: str, rows: pd.DataFrame, study: Study) -> Recommendation:
    full = rows[rows.selection == BASELINE].set_index("model")
    best = full.loc[[full.skill.idxmax()]].iloc[0]
    is_close = (full.attack_recall >= best.attack_recall - study.margin) & (
        full.fpr <= best.fpr + study.fpr_margin
    )
    subsets = rows[(rows.selection != BASELINE) & rows.delta_recall.notna()]
    is_better = subsets.verdict == "better"
    # One that still needs every column, as PCA does, has to be better to be worth using.
    is_useful = is_better | (subsets.n_features < subsets.model.map(full.n_features).astype(float))
    is_good = subsets.verdict.isin(GOOD)
    ranked = subsets.assign(
        doubtful=~is_good,
        worse=subsets.verdict == "worse",
        loses=is_good & subsets.lost_attacks.notna(),
        useless=~is_useful,
        size=subsets.n_features.where(is_good, 0),
        weakness=-subsets.skill,
        # A subset may also lift a weaker model above the best.
        competes=subsets.model.isin(full.index[is_close])
        | (is_better & (subsets.skill > best.skill)),
    ).sort_values(["doubtful", "worse", "loses", "useless", "size", "weakness"], kind="stable")
    best_subsets = dict(ranked.drop_duplicates("model")[["model", "selection"]].to_numpy())
    usable = ranked[ranked.competes & ~(ranked.doubtful | ranked.loses | ranked.useless)]
    if usable.empty:
        return Recommendation(backend, str(best.name), BASELINE, best_subsets)
    model, selection = usable.model.iloc[0], usable.selection.iloc[0]
    return Recommendation(backend, model, selection, best_subsets | {model: selection})
