"""The product's main job: the errors that each selector's first k features make on fresh rows."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SequentialFeatureSelector

import gpu_ids
from benchmarks.real_flows import REAL_SETS, halves, load_real
from gpu_ids.pipeline.cleaning import clean
from gpu_ids.pipeline.table import build_table
from gpu_ids.selection import stepwise
from gpu_ids.threads import thread_count

OURS = "stepwise"
SIZES = (2, 4, 6, 8, 12)
SELECTORS = {
    OURS: "stepwise",
    "RFE": "rfe:k=1",  # eliminating down to one feature ranks them all
    "forest importance": "forest",
    "Boruta": f"boruta:k={SIZES[-1]}",
    "mRMR": f"mrmr:k={SIZES[-1]}",
}
SPLIT_SEEDS = (100, 101, 102)
Records = Iterator[dict[str, Any]]


def _prepared(data: gpu_ids.Dataset, train: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
    """The usable columns, filled from the training rows; each row's class; the nominal columns."""
    table = build_table(data, None)
    every = range(len(table.names))
    cleaning = clean(table.take(train, every), table.nominal.tolist())
    useful = cleaning.useful(every)
    X = table.filled(np.arange(len(data.y)), useful, [cleaning.columns[j] for j in useful])
    return X, table.labels, table.nominal[useful]


def errors_by_size(name: str, data: gpu_ids.Dataset, seed: int) -> Records:
    """Select and train on one half, and count a 100-tree forest's errors on the other."""
    train, test = halves(data, seed)
    X, classes, nominal = _prepared(data, train)
    is_attack = classes > 0

    def errors(columns: np.ndarray) -> int:
        kept = X[:, np.sort(columns)]
        forest = gpu_ids.make_model("random-forest", backend="cpu", seed=seed)
        called = forest.fit(kept[train], is_attack[train]).predict(kept[test])
        return int(np.count_nonzero(called != is_attack[test]))

    where = {"kind": "ranking", "data": name, "errors_with_all": errors(np.arange(X.shape[1]))}
    for selector, spec in SELECTORS.items():
        made = gpu_ids.make_selector(spec, backend="cpu", seed=seed, categorical_features=nominal)
        # Only ours can weigh the attacks by their class while it separates them from benign flows.
        labels = classes if selector == OURS else is_attack
        with warnings.catch_warnings(action="ignore"):
            order = np.argsort(-made.fit(X[train], labels[train]).scores_, kind="stable")
        for size in SIZES:
            yield where | {"selector": selector, "size": size, "errors": errors(order[:size])}


def ranking_times(data: gpu_ids.Dataset) -> Records:
    """One ranking, beside scikit-learn's forward selection with the screening's trees and folds."""
    rng = np.random.default_rng(0)
    X, classes, _ = _prepared(data, np.arange(len(data.y)))
    ours = gpu_ids.make_selector(OURS, backend="cpu")
    forest = RandomForestClassifier(stepwise.SCREENING_TREES, random_state=0)
    theirs = SequentialFeatureSelector(
        forest, n_features_to_select=stepwise.STEPS, cv=2, n_jobs=thread_count()
    )

    def seconds(selector: Any, X: np.ndarray, y: np.ndarray) -> float:
        started = time.perf_counter()
        selector.fit(X, y)
        return time.perf_counter() - started

    for rows in (len(X), stepwise.SCREENING_ROWS):
        drawn = rng.permutation(len(X))[:rows]
        yield {
            "kind": "ranking-time",
            "shape": X[drawn].shape,
            "seconds": median(seconds(ours, X[drawn], classes[drawn]) for _ in range(5)),
            "peer_seconds": seconds(theirs, X[drawn], classes[drawn] > 0),
        }


def records(shared: Path) -> Records:
    for name in REAL_SETS:
        data = load_real(name, shared)
        for seed in SPLIT_SEEDS:
            yield from errors_by_size(name, data, seed)
    yield from ranking_times(load_real("KDDTrain+", shared))
