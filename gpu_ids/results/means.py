"""Two-sided 95% intervals for one configuration's own mean figures, as a paper's table needs."""

import math

import numpy as np
import pandas as pd

from gpu_ids.evaluation.intervals import t_half_width
from gpu_ids.evaluation.metrics import METRICS, Confusion
from gpu_ids.results.facts import Facts

FIGURES = ("accuracy", "precision", "recall", "f1", "attack_recall", "fpr")
RESAMPLES = 200


def half_widths(facts: Facts, fits: pd.DataFrame, confusion: np.ndarray | None) -> dict[str, float]:
    """The half-width of the interval of each of ``FIGURES``; NaN if there is too little to tell.

    ``fits`` are the configuration's rows of the results, and ``confusion`` is its confusion matrix
    if that was stored. Over folds, the interval is Nadeau and Bengio's corrected resampled t. On
    one split, it combines the spread between seeds with a bootstrap of the distinct test rows.

    Fits that agree show no spread, yet new flows could differ. So no half-width is below 1 −
    0.025^(1/n), the exact bound for no event in the n rows that the figure is a share of.
    """
    passes = min(len(fits), facts.study.repeats or 1)
    attacks = (fits.tp + fits.fn).sum() / passes
    benign = (fits.fp + fits.tn).sum() / passes
    rows = dict.fromkeys(FIGURES, attacks) | {"fpr": benign, "accuracy": attacks + benign}
    return {
        name: float(np.maximum(width, 1 - 0.025 ** (1 / max(rows[name], 1))))
        for name, width in _spreads(facts, fits, confusion).items()
    }


def _spreads(facts: Facts, fits: pd.DataFrame, confusion: np.ndarray | None) -> dict[str, float]:
    study = facts.study
    if not study.single_split:
        # Repeats of one left-out file or attack are averaged, since they are no new evidence.
        distinct_folds = len(facts.folds) // ((study.repeats or 1) if study.leaves_out else 1)
        by_fold = fits.groupby(fits.fold % distinct_folds)[list(FIGURES)].mean()
        test_to_train = fits.n_test.sum() / fits.n_train.sum()
        widths = {
            name: t_half_width(by_fold[name].dropna().to_numpy(), test_to_train) for name in FIGURES
        }
        return {name: math.nan if math.isinf(w) else w for name, w in widths.items()}
    if confusion is None and study.multiclass:
        return dict.fromkeys(FIGURES, math.nan)
    counts = (
        fits[["tn", "fp", "fn", "tp"]].sum().to_numpy(float) if confusion is None else confusion
    )
    classes = math.isqrt(counts.size)
    draws = np.random.default_rng(0).multinomial(
        facts.folds[0].distinct_test_rows, counts.ravel() / counts.sum(), RESAMPLES
    )
    resampled = [
        Confusion(d.reshape(classes, classes), np.empty(0), np.empty(0), study.multiclass)
        for d in draws
    ]
    return {
        name: math.hypot(
            1.96 * pd.Series(map(METRICS[name], resampled)).std(),
            t_half_width(fits[name].to_numpy(), 0) if len(fits) > 1 else 0,
        )
        for name in FIGURES
    }
