"""The ``lite-forest`` recipe: does a random forest on ten features beat one on all of them?"""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from gpu_ids.data.dataset import Dataset
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, join_truncated
from gpu_ids.evaluation.splits import stratified_sample
from gpu_ids.recipes import steps
from gpu_ids.recipes.base import Claim, Item, Measured, Recipe, Setup, holds

FEWEST_ROWS = 20_000
"""The paper samples to save time, so the leak-free run samples no further than this."""
_FULL = "uncorrelated:max=0.8"
_MODELS = ("logistic", "decision-tree", "knn", "random-forest", "svm", "naive-bayes")
_LITE = {"top 10 by importance": "forest:k=10", "top 10 by SHAP": "shap:k=10"}
ITEMS = [
    *(Item(model, _FULL, model) for model in _MODELS),
    *(
        Item(f"random-forest, {ranking}", f"{_FULL}+{spec}", "random-forest")
        for ranking, spec in _LITE.items()
    ),
]


def _usable_columns(data: Dataset) -> Dataset:
    """Drop the protocol and the nominal columns, as the paper does."""
    numbers = steps.numeric(data)
    codes = [name for name in data.X if name not in numbers or column_key(name) == "protocol"]
    return steps.without(data, codes, "a protocol or a category")


def _as_published(data: Dataset, test: Dataset | None, seed: int) -> Setup:
    """Drop mostly empty columns and rows with a negative value, and sample a tenth."""
    data = _usable_columns(data)
    data = steps.without(data, data.X.columns[data.X.isna().mean() > 0.5], "mostly missing")
    negative = data.X < 0
    kept = np.flatnonzero(~negative.any(axis=1))
    for label, kind in enumerate(("benign flows", "attacks")):
        if (left := np.count_nonzero(data.y[kept] == label)) < 10:
            columns = negative[data.y == label].sum().nlargest(2).loc[lambda rows: rows > 0].index
            negatives = f" once rows with a negative value ({join_truncated(columns)}) go"
            cause = negatives if len(columns) else ""
            raise InputError(
                f"{data.name}: lite-forest needs 10 {kind}, and has {left}{cause}. Add flows."
            )
    drawn = kept[stratified_sample(data.y[kept], max(20, round(len(kept) / 10)), seed)]
    options = {"holdout": 0.4, "repeats": 1, "scaling": "none", "as_published": True}
    return Setup(data.rows(drawn), options)


def _leak_free(data: Dataset, test: Dataset | None, seed: int) -> Setup:
    data = _usable_columns(data).sample(max(FEWEST_ROWS, round(len(data.y) / 10)), seed)
    return Setup(data, {"holdout": 0.4, "repeats": 3})


def _tables(variants: Mapping[str, Measured]) -> dict[str, pd.DataFrame]:
    """Build the table of each feature's importance and SHAP score in both runs."""
    scores = {
        f"{name}_{variant}": pd.Series(details["scores"])
        for variant, measured in variants.items()
        for details in measured.run.details["selections"]
        for name, spec in zip(("importance", "shap"), _LITE.values(), strict=True)
        if details["selection"].endswith(spec)
    }
    table = pd.DataFrame(scores).loc[lambda frame: frame.any(axis=1)]
    return {
        "importances": table.sort_values(list(table), ascending=False).reset_index(names="feature")
    }


def _forest_is_best(measured: Measured) -> tuple[bool | None, str]:
    accuracy = measured.figures.accuracy[list(_MODELS)]
    forest = accuracy["random-forest"]
    rivals = accuracy.drop("random-forest").fillna(0)
    evidence = f"accuracy {forest:.4f}, against {rivals.max():.4f} for {rivals.idxmax()}"
    return holds(forest >= rivals.max(), accuracy), evidence


def _fewer_errors(ranking: str, measured: Measured) -> tuple[bool | None, str]:
    full = measured.figures.loc["random-forest"]
    lite = measured.figures.loc[f"random-forest, {ranking}"]
    evidence = (
        f"false positives {full.fp:,.1f} → {lite.fp:,.1f}, "
        f"false negatives {full.fn:,.1f} → {lite.fn:,.1f}"
    ).replace(".0", "")
    return holds(lite.fp < full.fp and lite.fn < full.fn, full.fp, lite.fp), evidence


def _saves_time(measured: Measured) -> tuple[bool | None, str]:
    seconds = measured.figures.total_s
    full = seconds["random-forest"]
    lite = seconds[[item.name for item in ITEMS[-2:]]].mean()
    return holds(lite < full, full, lite), f"{full * 1000:,.0f} ms → {lite * 1000:,.0f} ms"


RECIPE = Recipe(
    name="lite-forest",
    paper="Gupta et al., Machine Learning with Dimensionality Reduction for DDoS Attack Detection",
    data="the combined DDoS set",
    counts=[(12_794_627, None)],
    items=lambda data: ITEMS,
    metrics=("accuracy", "precision", "recall", "f1", "roc_auc", "tp", "fp", "tn", "fn"),
    as_published=_as_published,
    leak_free=_leak_free,
    departures=(
        "Rows with a negative value are dropped, from the test too; that includes every -1.",
        "Filling and selection see every sampled row, and identical rows may fall on both sides.",
        "Nothing is scaled, and there is one fit.",
    ),
    claims=(
        Claim("On all features, the forest is the best of the six models", _forest_is_best),
        *(
            Claim(f"The {ranking} give fewer errors of both kinds", partial(_fewer_errors, ranking))
            for ranking in _LITE
        ),
        Claim("Ten features take less time", _saves_time),
    ),
    tables=_tables,
)
