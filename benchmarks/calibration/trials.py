"""Each trial runs many studies, and says how many of them were wrong."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

import gpu_ids
from benchmarks.calibration.flows import Fit, fit_both, population, sample, true_loss
from gpu_ids.judge.verdict import WITHIN_MARGINS
from gpu_ids.study.search import sizes_below

FOREST = "random-forest:trees=20"
TRUTH_SEEDS = range(10_000, 10_600)
"""Other samples than the studies', so that the margin owes nothing to them."""


class LastTwo(ClassifierMixin, BaseEstimator):
    """A forest on the last two columns: with all features one view, with a subset the other."""

    def __init__(self, random_state: Any = None) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "LastTwo":
        self.forest_ = gpu_ids.make_model(FOREST, backend="cpu", seed=self.random_state)
        self.classes_ = self.forest_.fit(np.asarray(X)[:, -2:], y).classes_
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.forest_.predict_proba(np.asarray(X)[:, -2:])

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def study(flows: str, seed: int, **options: Any) -> gpu_ids.Run:
    rows = sample(flows, seed)[0]
    return gpu_ids.bench(rows, backends="cpu", scaling="none", seed=seed, **options)


def at_the_margin(flows: str, runs: int, select: str, model: str, **options: Any) -> str:
    """The margin is set to what the selection truly loses, on average over samples."""
    share = 1 - options.get("holdout", 0.2)
    fits = [_fits(flows, seed, share, select, model, [None])[0] for seed in TRUTH_SEEDS]
    margin = true_loss(fits, options.get("max_fpr"))
    studies = [
        study(flows, s, select=select, models=model, margin=margin, **options) for s in range(runs)
    ]
    good = [run for run in studies if run.summary.verdict[1] in WITHIN_MARGINS]
    worse = sum(run.summary.verdict[1] == "worse" for run in studies)
    said = f"true loss {margin:.2%}: {len(good) / runs:.1%} passed, {worse / runs:.1%} worse"
    if select.startswith("list") or len(good) <= 0.05 * runs:
        return said
    # On some samples a selector finds better features than it does on most, and is then as good.
    wrong = sum(_loss_of_its_lists(flows, run, share, model) >= margin for run in good)
    return f"{said}; {wrong / runs:.1%} passed on features that truly lose as much"


def no_difference(flows: str, runs: int, **options: Any) -> str:
    found = _verdicts(flows, runs, select="list:x0,x1", models=LastTwo(), **options)
    return ", ".join(
        f"{found[name] / runs:.1%} {name}" for name in ("better", "as-good", "close", "worse")
    )


def search_at_the_margin(flows: str, runs: int, size: int, **options: Any) -> str:
    """Wrong, if it finds any size as good that truly loses as much as that one."""
    features = population(flows).shape[1] - 1
    sizes = sorted({size, *(k for k in sizes_below(features) if k <= 12)})
    fits = [_fits(flows, seed, 0.8, "stepwise:k=1", FOREST, sizes) for seed in TRUTH_SEEDS]
    losses = dict(zip(sizes, map(true_loss, zip(*fits, strict=True)), strict=True))
    largest_bad = max(k for k, loss in losses.items() if loss >= losses[size])
    studies = (study(flows, s, models=FOREST, margin=losses[size], **options) for s in range(runs))
    wrong = sum(
        (run.facts.search.within_margins_from or features) <= largest_bad for run in studies
    )
    return f"true loss {losses[size]:.2%} with {size} features: {wrong / runs:.1%} passed"


def on_fresh_rows(flows: str, runs: int) -> str:
    """Each recommended list, fitted three times to its sample and tested on the other rows."""
    losses, sizes, errors = [], [], []
    for seed in range(runs):
        advice = study(flows, seed, models=FOREST).recommendation
        if advice.outcome == "reduce":
            rows, fresh = sample(flows, seed)
            fits = [fit_both(rows, fresh, [advice.features], FOREST, s)[0] for s in range(3)]
            losses.append(true_loss(fits))
            sizes.append(len(advice.features))
            wrong = [
                [np.sum((each > 0.5) != attack) for each in scores] for attack, *scores in fits
            ]
            errors.append(np.mean(wrong, axis=0))
    broken = sum(loss > 0.01 for loss in losses)
    poorer = sum(reduced > 1.25 * full + 5 for reduced, full in errors)
    return (
        f"{len(losses)} lists of {np.median(sizes):.0f} features (median); {broken} lose more than "
        f"the margin; the worst loses {max(losses):.2%}; {poorer} make over 1.25× the errors plus 5"
    )


def outcomes(flows: str, runs: int) -> str:
    studies = (study(flows, s, models=[FOREST, "kmeans"], repeats=1) for s in range(runs))
    found = Counter(run.recommendation.outcome for run in studies)
    return ", ".join(f"{count / runs:.1%} {name}" for name, count in found.items())


def _loss_of_its_lists(flows: str, run: gpu_ids.Run, share: float, model: str) -> float:
    lists, fits = [cell.split(";") for cell in run.results.features[1::2]], []
    for seed in TRUTH_SEEDS[:100]:
        rows, fresh = sample(flows, seed)
        train = rows[: int(share * len(rows))]
        fits += fit_both(train, fresh, [lists[seed % len(lists)]], model, seed)
    return true_loss(fits, run.facts.study.max_fpr)


def _verdicts(flows: str, runs: int, **options: Any) -> Counter[str]:
    return Counter(study(flows, seed, **options).summary.verdict[1] for seed in range(runs))


def _fits(
    flows: str, seed: int, share: float, select: str, model: str, sizes: list[Any]
) -> list[Fit]:
    """On as many rows as one of the study's fits has: the selection, or its best so many."""
    rows, fresh = sample(flows, seed)
    train = rows[: int(share * len(rows))]
    X = train.drop(columns="label")
    X = X.loc[:, X.min() < X.max()]
    classes = train.label if select.startswith("stepwise") else train.label != "benign"
    selector = gpu_ids.make_selector(select, backend="cpu", seed=seed).fit(X, classes)
    ranked = list(pd.Series(selector.scores_, X.columns).sort_values(ascending=False).index)
    lists = [ranked[:k] if k else list(X.columns[selector.support_]) for k in sizes]
    return fit_both(train, fresh, lists, model, seed)
