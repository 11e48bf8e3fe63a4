"""The ``ensemble-selection`` recipe: does a vote among five selectors beat each of them?"""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from gpu_ids.recipes.base import Claim, Item, Measured, Recipe, Setup, holds
from gpu_ids.selection.vote import VOTERS

NOMINATED = 20
"""The number of features that each selector nominates.

The paper does not say, but its table shows a selector that nominates at least 18.
"""
PUBLISHED = {"time_saved": 0.8438, "accuracy_gained": 0.1693}
_VOTES = {f"{n} votes": f"vote:k={NOMINATED},votes={n}" for n in (3, 4, 5)}
_SELECTIONS = {"all": "all", **{name: f"{name}:k={NOMINATED}" for name in VOTERS}, **_VOTES}
_MODELS = ("naive-bayes", "decision-tree", "xgboost")
ITEMS = [
    Item(f"{name} / {model}", selection, model)
    for name, selection in _SELECTIONS.items()
    for model in _MODELS
]


def _gains(measured: Measured) -> pd.DataFrame:
    """Return each vote's time saved and accuracy gained, averaged over the three models.

    Time is compared with all features, and accuracy with the mean of the single selectors.
    """
    by_selection = measured.figures.groupby(lambda item: item.partition(" / ")[0])
    means = by_selection[["accuracy", "total_s"]].agg(lambda column: column.mean(skipna=False))
    gains = {
        "time_saved": 1 - means.total_s / means.total_s["all"],
        "accuracy_gained": means.accuracy - means.accuracy[list(VOTERS)].mean(),
    }
    return pd.DataFrame(gains).loc[list(_VOTES)]


def _best_vote(measured: Measured) -> pd.Series:
    gains = _gains(measured)
    return gains.loc[gains.accuracy_gained.fillna(-1).idxmax()]


def _totals(variants: Mapping[str, Measured]) -> Iterator[tuple[Any, ...]]:
    """Yield the comparison's rows for the paper's two headline figures.

    The paper gives them for the vote that tested best. That vote is taken from the as-published run
    for both, since choosing it by the leak-free run's own test rows would be a leak.
    """
    gains = [_gains(measured) for measured in variants.values()]
    best = _best_vote(variants["as_published"]).name
    for vote in _VOTES:
        for metric, figure in PUBLISHED.items():
            ours = (gain.loc[vote, metric] for gain in gains)
            yield f"{vote} / all three models", metric, figure if vote == best else None, *ours


def _tables(variants: Mapping[str, Measured]) -> dict[str, pd.DataFrame]:
    """Build the table of which selector voted for which feature."""
    selections = variants["as_published"].run.details["selections"]
    ballots: dict[str, list[str]] = next(
        (details["ballots"] for details in selections if "ballots" in details), {}
    )
    table = pd.DataFrame({voter: pd.Series(1, names) for voter, names in ballots.items()})
    table = table.fillna(0).astype(int).assign(votes=lambda frame: frame.sum(axis=1))
    ordered = table.sort_values("votes", ascending=False, kind="stable")
    return {"votes": ordered.reset_index(names="feature")}


def _saves_time(measured: Measured) -> tuple[bool | None, str]:
    best = _best_vote(measured)
    evidence = f"{best.name} save {best.time_saved:.2%}"
    return holds(best.time_saved >= PUBLISHED["time_saved"], best.time_saved), evidence


def _gains_at_least(minimum: float, measured: Measured) -> tuple[bool | None, str]:
    best = _best_vote(measured)
    evidence = f"{best.name} gain {best.accuracy_gained * 100:+.2f} points"
    return holds(best.accuracy_gained > minimum, best.accuracy_gained), evidence


RECIPE = Recipe(
    name="ensemble-selection",
    paper="Huang et al. 2021, Network anomaly traffic detection based on ensemble feature "
    "selection",
    data="nine classes of CSE-CIC-IDS2018",
    counts=[(3_470_548, 2_691_778)],
    items=lambda data: ITEMS,
    metrics=("accuracy", "f1", "n_features", "time_saved"),
    as_published=lambda data, test, seed: Setup(
        data,
        {"holdout": 0.3, "repeats": 1, "multiclass": True, "scaling": "none", "as_published": True},
    ),
    leak_free=lambda data, test, seed: Setup(data, {"folds": 3, "multiclass": True}),
    departures=(
        "Filling and selection see every row, and identical rows may fall on both sides.",
        "Copies of columns stay, nothing is scaled, and there is one fit.",
    ),
    claims=(
        Claim(
            "The best vote is more accurate than the single selectors are on average",
            lambda measured: _gains_at_least(0, measured),
        ),
        Claim(
            "It is so by 16.93 points",
            lambda measured: _gains_at_least(PUBLISHED["accuracy_gained"], measured),
        ),
        Claim("It saves 84.38% of the time of all features", _saves_time),
    ),
    tables=_tables,
    totals=_totals,
)
