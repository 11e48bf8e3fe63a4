"""The ``binary-classifiers`` recipe: which of three classifiers best detects DoS flows?"""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from gpu_ids.data.dataset import Dataset
from gpu_ids.data.names import column_key
from gpu_ids.errors import InputError, join_truncated
from gpu_ids.recipes import steps
from gpu_ids.recipes.base import Claim, Item, Measured, Recipe, Setup, holds
from gpu_ids.selection.uncorrelated import correlations

TRAINING_ROWS, TEST_ROWS = 5000, 950
FEATURE = "MIN_IP_PKT_LEN"
"""The feature that the paper selected, and chose its priors for."""
AUC_TOLERANCE = 0.02
"""Areas under the ROC curve that differ by less than this count as the same."""
_MOST_CORRELATED = "correlation:k=1"
_MODELS = {
    "bayes-logistic": "bayes-logistic",
    "bayes-gaussian": "bayes-gaussian:attack_mean=20,attack_sd=20,benign_mean=52,benign_sd=2",
    "knn": "knn:k=3",
}


def _items(data: Dataset) -> list[Item]:
    selections = {"": _MOST_CORRELATED}
    if column_key(FEATURE) in map(column_key, data.X):
        selections[f" on {FEATURE}"] = f"list:{FEATURE}"
    return [
        Item(name + suffix, selection, model)
        for suffix, selection in selections.items()
        for name, model in _MODELS.items()
    ]


def _first_rows(data: Dataset) -> Dataset:
    """Return the first benign and DoS flows, with only their numeric columns."""
    names = [str(name) for name in data.labels.unique()]
    dos = [name for name in names if re.match(r"(?i)dos(?![a-z])", name)]
    if not dos:
        raise InputError(
            f"{data.name}: binary-classifiers needs the class DoS, and the labels are "
            f"{join_truncated(names, 8)}. Give NetFlow records that have it."
        )
    rows = np.flatnonzero((data.y == 0) | data.labels.isin(dos))[: TRAINING_ROWS + TEST_ROWS]
    codes = data.X.columns.difference(steps.numeric(data).columns)
    return steps.without(data, codes, "a code, not an amount").rows(rows)


def _as_published(data: Dataset, test: Dataset | None, seed: int) -> Setup:
    data = _first_rows(data)
    rows = np.arange(len(data.y))
    train, later = map(
        data.rows, np.split(rows, [len(rows) * TRAINING_ROWS // (TRAINING_ROWS + TEST_ROWS)])
    )
    for part, which in ((train, "first"), (later, "next")):
        if part.y.all() or not part.y.any():
            raise InputError(
                f"{data.name}: the {which} {len(part.y):,} benign and DoS rows lack the class "
                f"{'benign' if part.y.all() else 'DoS'}. Shuffle the file."
            )
    return Setup(train, {"repeats": 1, "scaling": "none", "as_published": True}, later)


def _leak_free(data: Dataset, test: Dataset | None, seed: int) -> Setup:
    return Setup(_first_rows(data), {"folds": 6, "scaling": "none"})


def _tables(variants: Mapping[str, Measured]) -> dict[str, pd.DataFrame]:
    """Build the correlation matrix, and the posterior of each Bayesian model's parameters."""
    setup = variants["as_published"].setup
    parts = [part.X.assign(ATTACK=part.y) for part in (setup.data, setup.test) if part]
    rows = pd.concat(parts).pipe(lambda frame: frame.fillna(frame.median()).fillna(0))
    matrix = pd.DataFrame(correlations(rows.to_numpy(np.float64)), rows.columns, rows.columns)
    shown = matrix.ATTACK.abs().nlargest(12).index
    posterior = [
        (variant, details["selection"], name, *figures)
        for variant, measured in variants.items()
        for details in measured.run.details["models"]
        if details["selection"] != "all"
        for name, figures in details.get("posterior", {}).items()
    ]
    columns = ["run", "selection", "parameter", "mean", "low", "high"]
    return {
        "correlations": matrix.loc[shown, shown].reset_index(names="feature"),
        "posterior": pd.DataFrame(posterior, columns=columns),
    }


def _is_most_correlated(measured: Measured) -> tuple[bool | None, str]:
    results = measured.run.results
    chosen = results.features[results.selection == _MOST_CORRELATED].dropna().mode()
    if chosen.empty:
        return None, "no feature was chosen"
    if f"knn on {FEATURE}" not in measured.figures.index:
        return None, f"there is no such column; it is {chosen[0]}"
    return column_key(chosen[0]) == column_key(FEATURE), f"it is {chosen[0]}"


def _areas(measured: Measured) -> tuple[list[float], str]:
    """Return the three models' ROC AUCs, and a sentence that gives them.

    They are on the paper's feature if the data has it, since its Gaussians fit no other.
    """
    areas = measured.figures.roc_auc[-3:]
    evidence = ", ".join(f"{name} {area:.3f}" for name, area in zip(_MODELS, areas, strict=True))
    if FEATURE in areas.index[0]:
        evidence += f", on {FEATURE}"
    return areas.tolist(), evidence


def _the_bayesians_agree(measured: Measured) -> tuple[bool | None, str]:
    (logistic, gaussian, _), evidence = _areas(measured)
    return holds(abs(logistic - gaussian) < AUC_TOLERANCE, logistic, gaussian), evidence


def _knn_is_last(measured: Measured) -> tuple[bool | None, str]:
    areas, evidence = _areas(measured)
    return holds(areas[2] < min(areas[:2]), areas), evidence


RECIPE = Recipe(
    name="binary-classifiers",
    paper="Gu, Identifying network connection: Benign vs. DoS Attack",
    data="a NetFlow v2 file that it does not name",
    counts=[],
    items=_items,
    metrics=("roc_auc", "accuracy", "recall", "fpr"),
    as_published=_as_published,
    leak_free=_leak_free,
    departures=(
        "The feature is chosen on the training and the test rows together.",
        "The split follows the file, so copies of training rows are tested.",
    ),
    claims=(
        Claim(f"{FEATURE} is the feature most correlated with the label", _is_most_correlated),
        Claim("The logistic and the Gaussian model have the same AUC", _the_bayesians_agree),
        Claim("KNN's AUC is below both", _knn_is_last),
    ),
    tables=_tables,
)
