"""Populations of flows, samples of them, and what is true of a subset there."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve
from sklearn.preprocessing import minmax_scale

import gpu_ids

FRESH_ROWS = 20_000
FPR_MARGIN = 0.005
REAL = {
    "nsl-kdd": ("nsl-kdd/KDDTrain+.txt", 8000),
    "cicids2017": ("cicids2017/all-days-12000.csv", 5000),
}
SIMULATED = {
    "simulated": [2.6, 2.2, 1.8, 1.4, 1.0, 0.6, 0, 0],
    "two views": [2.6, 2.6, 2.6, 2.6],
    "noise": [0.0] * 8,
}
"""How far each feature's mean moves for an attack, in standard deviations."""
Fit = tuple[np.ndarray, np.ndarray, np.ndarray]
"""On fresh rows: which are attacks, and the scores of the reduced and of the full detector."""


@cache
def population(name: str) -> pd.DataFrame:
    """Distinct rows, filled and scaled, so that a study and a bare model see the same values."""
    if name in SIMULATED:
        rng = np.random.default_rng(0)
        attack = rng.random(400_000) < 0.4
        flows = pd.DataFrame(rng.normal(np.outer(attack, SIMULATED[name]))).add_prefix("x")
        return flows.assign(label=np.where(attack, "attack", "benign"))
    data = gpu_ids.load(Path(os.environ["GPU_IDS_SHARED"], "data", REAL[name][0]))
    X = data.X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    X = X.fillna(X.median()).drop_duplicates()
    scaled = minmax_scale(np.sign(X) * np.log1p(X.abs()))
    flows = pd.DataFrame(scaled).T.drop_duplicates().T.add_prefix("x")
    return flows.assign(label=np.where(data.y[X.index], data.labels[X.index], "benign"))


def sample(name: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The flows of one study, and fresh ones."""
    flows, rows = population(name), REAL[name][1] if name in REAL else 8000
    order = np.random.default_rng(seed).permutation(len(flows))
    return flows.iloc[order[:rows]], flows.iloc[order[rows : rows + FRESH_ROWS]]


def fit_both(
    train: pd.DataFrame, fresh: pd.DataFrame, lists: Sequence[Sequence[str]], model: str, seed: int
) -> list[Fit]:
    """For each list of features."""

    varying = [name for name in list(train)[:-1] if np.ptp(train[name].to_numpy())]

    def scores(features: Sequence[str]) -> np.ndarray:
        columns = [name for name in varying if name in features]
        fitted = gpu_ids.make_model(model, backend="cpu", seed=seed)
        fitted.fit(train[columns], train.label != "benign")
        return fitted.predict_proba(fresh[columns])[:, 1]

    full = scores(varying)
    return [((fresh.label != "benign").to_numpy(), scores(each), full) for each in lists]


def true_loss(fits: Sequence[Fit], max_fpr: float | None = None) -> float:
    """Of recall, at the full detector's false-positive rate plus the margin, or at the budget."""
    attack, reduced, full = map(np.concatenate, zip(*fits, strict=True))

    def curve(scores: np.ndarray) -> Callable[[float], float]:
        rates, recalls, _ = roc_curve(attack, scores)
        return lambda rate: float(np.interp(rate, rates, recalls))

    if max_fpr:
        return curve(full)(max_fpr) - curve(reduced)(max_fpr)
    flagged = full > 0.5
    return flagged[attack].mean() - curve(reduced)(flagged[~attack].mean() + FPR_MARGIN)
