"""How far the usual figures of one configuration may be from their means: 95% intervals."""

import math

import numpy as np
import pandas as pd

from gpu_ids.evaluation.intervals import t_half_width
from gpu_ids.evaluation.metrics import METRICS, Calls
from gpu_ids.results.facts import Facts

FIGURES = ("accuracy", "precision", "recall", "f1", "attack_recall", "fpr")
RESAMPLES = 200


def half_widths(facts: Facts, fits: pd.DataFrame, confusion: np.ndarray | None) -> dict[str, float]:
    """``fits`` are its rows of the results, and ``confusion`` its counts if they were stored.

    Over folds it is Nadeau and Bengio's corrected t. On one split it adds the spread between
    seeds and a bootstrap of the test's distinct rows. It is NaN where there is too little to tell.

    Fits that agree show no spread, yet new flows could differ. So no half-width is below
    1 − 0.025^(1/n), the exact bound for no event in the n rows that the figure is a share of.
    """
    passes = min(len(fits), facts.study.repeats or 1)
    attacks, benign = ((fits[a] + fits[b]).sum() / passes for a, b in (("tp", "fn"), ("fp", "tn")))
    rows = dict.fromkeys(FIGURES, attacks) | {"fpr": benign, "accuracy": attacks + benign}
    return {
        name: float(np.maximum(width, 1 - 0.025 ** (1 / max(rows[name], 1))))
        for name, width in _spreads(facts, fits, confusion).items()
    }


def _spreads(facts: Facts, fits: pd.DataFrame, confusion: np.ndarray | None) -> dict[str, float]:
    study = facts.study
    if not study.single_split:
        cases = len(facts.folds) // ((study.repeats or 1) if study.leaves_out else 1)
        by_case = fits.groupby(fits.fold % cases)[list(FIGURES)].mean()
        overlap = fits.n_test.sum() / fits.n_train.sum()
        widths = {
            name: t_half_width(by_case[name].dropna().to_numpy(), overlap) for name in FIGURES
        }
        return {name: math.nan if math.isinf(w) else w for name, w in widths.items()}
    if confusion is None and study.multiclass:
        return dict.fromkeys(FIGURES, math.nan)
    counts = (
        fits[["tn", "fp", "fn", "tp"]].sum().to_numpy(float) if confusion is None else confusion
    )
    side = math.isqrt(counts.size)
    draws = np.random.default_rng(0).multinomial(
        facts.folds[0].distinct_test_rows, counts.ravel() / counts.sum(), RESAMPLES
    )
    calls = [
        Calls(d.reshape(side, side), np.empty(0), np.empty(0), study.multiclass) for d in draws
    ]
    return {
        name: math.hypot(
            1.96 * pd.Series(map(METRICS[name], calls)).std(),
            t_half_width(fits[name].to_numpy(), 0) if len(fits) > 1 else 0,
        )
        for name in FIGURES
    }
